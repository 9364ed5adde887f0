"""The boundary between an env's own spaces and the flat float32 tensors that agents learn on."""

from dataclasses import asdict, dataclass
from math import prod
from typing import Any, Self

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor, nn

from rlexp.errors import InputError

UNBOUNDED = 1e30  # envs spell "no bound" as infinity or as the largest float32


@dataclass(frozen=True)
class Spaces:
    """An env's spaces as plain data, which a weights-only checkpoint can hold."""

    observation_shape: tuple[int, ...]
    action_shape: tuple[int, ...]
    action_dtype: str
    action_low: tuple[float, ...]
    action_high: tuple[float, ...]
    discrete: bool

    @classmethod
    def of(cls, env: gym.Env, action_limit: float | None = None) -> Self:
        observations, actions = env.observation_space, env.action_space
        if not isinstance(observations, gym.spaces.Box):
            raise InputError(
                f"The env's observations are {type(observations).__name__}, and only Box is supported. "
                "Register it wrapped in gymnasium.wrappers.FlattenObservation."
            )
        if isinstance(actions, gym.spaces.Discrete):
            low, high = np.array([actions.start]), np.array([actions.start + actions.n - 1])
        elif isinstance(actions, gym.spaces.Box):
            limit = action_limit or np.inf
            low, high = (bound.astype(np.float64).ravel() for bound in (actions.low, actions.high))
            low, high = np.where(low > -UNBOUNDED, low, -limit), np.where(high < UNBOUNDED, high, limit)
            if (low > high).any():
                raise InputError(f"env.action_limit={action_limit} leaves no action inside {actions}.")
        else:
            raise InputError(
                f"The env's actions are {type(actions).__name__}, and only Box and Discrete are supported."
            )
        return cls(
            observation_shape=tuple(map(int, observations.shape)),
            action_shape=tuple(map(int, actions.shape or ())),
            action_dtype=str(actions.dtype),
            action_low=tuple(low.tolist()),
            action_high=tuple(high.tolist()),
            discrete=isinstance(actions, gym.spaces.Discrete),
        )

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def observation_size(self) -> int:
        return prod(self.observation_shape)

    @property
    def action_size(self) -> int:
        """The number of choices, or of continuous dimensions."""
        return int(self.action_high[0] - self.action_low[0]) + 1 if self.discrete else len(self.action_low)

    @property
    def bounded(self) -> bool:
        return bool(np.isfinite([self.action_low, self.action_high]).all())


class ActionDecoder(nn.Module):
    """Maps the agent's action, a choice from 0 or a point in [-1, 1], to the env's own."""

    center: Tensor
    radius: Tensor
    low: Tensor
    high: Tensor

    def __init__(self, spaces: Spaces) -> None:
        super().__init__()
        self.spaces = spaces
        self._dtype = np.dtype(spaces.action_dtype)
        self._bounds = np.array(spaces.action_low), np.array(spaces.action_high)
        low, high = (torch.tensor(bound, dtype=torch.float64) for bound in self._bounds)
        bounded = low.isfinite() & high.isfinite()
        center = torch.where(bounded, (low + high) / 2, torch.zeros_like(low).clamp(low, high))
        radius = torch.where(bounded, (high - low) / 2, 1)
        for name, value in {"center": center, "radius": radius, "low": low, "high": high}.items():
            self.register_buffer(name, value.float(), persistent=False)

    def forward(self, action: Tensor) -> Tensor:
        if self.spaces.discrete:
            return action + int(self.spaces.action_low[0])
        return (self.center + self.radius * action).clamp(self.low, self.high)

    def to_numpy(self, decoded: Tensor) -> np.ndarray:
        """A fresh array of decoded actions, one per row, in the env's declared shape and type."""
        actions = decoded.numpy(force=True)
        if not self.spaces.discrete:
            # Rounding to float32 can land just outside a float64 bound.
            actions = np.minimum(np.maximum(actions, self._bounds[0]), self._bounds[1])
            actions = actions if self._dtype.kind == "f" else actions.round()
        return actions.astype(self._dtype).reshape(-1, *self.spaces.action_shape)
