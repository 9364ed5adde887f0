"""An env written as tensor arithmetic, whose step becomes part of the training graph."""

from abc import ABC, abstractmethod
from copy import copy
from dataclasses import dataclass
from typing import Self

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor


@dataclass(frozen=True)
class Axis:
    """One physical coordinate, and the range that a value map shows of it."""

    name: str
    unit: str
    low: float
    high: float
    periodic: bool = False  # as an angle is

    @property
    def label(self) -> str:
        return f"{self.name} ({self.unit})" if self.unit else self.name


class Task(ABC):
    """The equations of one env, over states of shape [envs, len(axes)]. All that changes is in the state.

    The shipped tasks take `action_space` and `time_limit` from the Gymnasium env that they replace.
    """

    axes: tuple[Axis, ...]
    action_space: gym.Space
    time_limit: int
    map_dims: tuple[int, int] = (0, 1)

    @abstractmethod
    def start(self, uniform: Tensor) -> Tensor:
        """First states, from noise of the same shape that is uniform in [-1, 1)."""

    @abstractmethod
    def step(self, state: Tensor, action: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The next state, the reward [envs] and termination [envs].

        Actions are in the env's units: [envs] for Discrete, and otherwise flattened to [envs, size].
        """

    def observe(self, state: Tensor) -> Tensor:
        """Observations of shape [envs, size]."""
        return state

    def render(self, state: Tensor) -> np.ndarray:
        """Optional: one state as a uint8 picture [height, width, 3]."""
        raise NotImplementedError

    def to(self, device: torch.device) -> Self:
        """A copy whose tensor attributes are on `device`."""
        moved = copy(self)
        for name in dir(self):
            if isinstance(constant := getattr(self, name), Tensor) and constant.device != device:
                setattr(moved, name, constant.to(device))
        return moved


def wrap_angle(angle: Tensor) -> Tensor:
    return (angle + torch.pi) % (2 * torch.pi) - torch.pi
