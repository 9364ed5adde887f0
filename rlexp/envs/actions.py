"""The boundary between an env's own actions and the agent's: choices from 0, or points in [-1, 1]."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn

from rlexp.errors import InputError

UNBOUNDED = 1e30  # envs spell "no bound" as infinity or as the largest float32


@dataclass(frozen=True)
class Actions:
    """`low` and `high` have an entry per dimension, and include their ends."""

    shape: tuple[int, ...]
    dtype: str
    low: tuple[float, ...]
    high: tuple[float, ...]
    discrete: bool

    @classmethod
    def of(cls, space: spaces.Space, limit: float | None = None) -> Self:
        if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
            low = np.ravel(space.start).astype(int)
            high = low + np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec) - 1
        elif isinstance(space, spaces.MultiBinary):
            low, high = np.zeros(space.shape, int).ravel(), np.ones(space.shape, int).ravel()
        elif isinstance(space, spaces.Box):
            reach = limit or np.inf
            low, high = (bound.astype(np.float64).ravel() for bound in (space.low, space.high))
            low, high = np.where(low > -UNBOUNDED, low, -reach), np.where(high < UNBOUNDED, high, reach)
            if (low > high).any():
                raise InputError(f"env.action_limit={limit} leaves no action inside {space}.")
        else:
            raise InputError(
                f"The env's actions are {type(space).__name__}. They should be Box, Discrete, MultiDiscrete "
                "or MultiBinary; convert them in env.wrappers."
            )
        shape, discrete = tuple(map(int, space.shape or ())), not isinstance(space, spaces.Box)
        return cls(shape, str(space.dtype), tuple(low.tolist()), tuple(high.tolist()), discrete)

    @property
    def size(self) -> int:
        """The number of dimensions."""
        return len(self.low)

    @property
    def counts(self) -> list[int]:
        """The number of choices in each dimension of a discrete space."""
        return [int(high - low) + 1 for low, high in zip(self.low, self.high, strict=True)]

    @property
    def agent_shape(self) -> tuple[int, ...]:
        return () if self.discrete and self.size == 1 else (self.size,)

    @property
    def bounded(self) -> bool:
        return bool(np.isfinite([self.low, self.high]).all())


class ActionDecoder(nn.Module):
    center: Tensor
    radius: Tensor
    low: Tensor
    high: Tensor

    def __init__(self, actions: Actions) -> None:
        super().__init__()
        self.actions = actions
        self._dtype = np.dtype(actions.dtype)
        self._bounds = np.array(actions.low), np.array(actions.high)
        low, high = (torch.tensor(bound, dtype=torch.float64) for bound in self._bounds)
        bounded = low.isfinite() & high.isfinite()
        center = torch.where(bounded, (low + high) / 2, torch.zeros_like(low).clamp(low, high))
        radius = torch.where(bounded, (high - low) / 2, 1)
        for name, value in {"center": center, "radius": radius, "low": low, "high": high}.items():
            self.register_buffer(name, value.long() if actions.discrete else value.float(), persistent=False)

    def forward(self, action: Tensor) -> Tensor:
        if self.actions.discrete:
            return action + self.low
        return (self.center + self.radius * action).clamp(self.low, self.high)

    def to_numpy(self, decoded: Tensor) -> np.ndarray:
        """A fresh array of decoded actions, one per row, in the env's declared shape and type."""
        actions = decoded.numpy(force=True)
        if not self.actions.discrete:
            # Rounding to float32 can land just outside a float64 bound.
            actions = np.minimum(np.maximum(actions, self._bounds[0]), self._bounds[1])
            actions = actions if self._dtype.kind == "f" else actions.round()
        return actions.astype(self._dtype).reshape(-1, *self.actions.shape)

    def to_tensor(self, decoded: Tensor) -> Tensor:
        """The same for envs that take tensors, without leaving the device."""
        whole = decoded if self.actions.discrete or self._dtype.kind == "f" else decoded.round()
        return whole.to(getattr(torch, self.actions.dtype)).reshape(-1, *self.actions.shape)
