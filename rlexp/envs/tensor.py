"""Envs whose whole step is tensor arithmetic, and so becomes part of the training graph."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import torch
from tensordict import TensorDict
from torch import Tensor
from torchrl.data import Unbounded

from rlexp.envs.base import BatchedEnv
from rlexp.envs.spaces import Spaces


@dataclass(frozen=True)
class Axis:
    """One physical coordinate, and the range that a value map shows of it."""

    name: str
    unit: str
    low: float
    high: float

    @property
    def label(self) -> str:
        return f"{self.name} ({self.unit})" if self.unit else self.name


class Task(ABC):
    """The equations of one env, over states of shape [envs, len(axes)]."""

    axes: tuple[Axis, ...]
    map_dims: tuple[int, int] = (0, 1)

    @abstractmethod
    def start(self, uniform: Tensor) -> Tensor:
        """First states, from noise of the same shape that is uniform in [-1, 1)."""

    @abstractmethod
    def step(self, state: Tensor, action: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The next state, the reward [envs] and termination [envs], for actions in the env's units."""

    def observe(self, state: Tensor) -> Tensor:
        return state


def wrap_angle(angle: Tensor) -> Tensor:
    return (angle + torch.pi) % (2 * torch.pi) - torch.pi


class TensorEnv(BatchedEnv):
    def __init__(
        self, task: Task, time_limit: int, spaces: Spaces, num_envs: int, device: torch.device
    ) -> None:
        super().__init__(spaces, num_envs, device)
        self.task = task
        self.time_limit = time_limit
        self.observation_spec = self.observation_spec.clone().update(
            {
                "state": Unbounded((num_envs, len(task.axes))),
                "age": Unbounded((num_envs, 1), dtype=torch.long),
            }
        )

    def _reset(self, tensordict: TensorDict | None) -> TensorDict:
        return self._at(
            self._first_states(), torch.zeros(self.num_envs, 1, dtype=torch.long, device=self.device)
        )

    def _step(self, tensordict: TensorDict) -> TensorDict:
        state, reward, terminated = self.task.step(tensordict["state"], self.decoder(tensordict["action"]))
        age, terminated = tensordict["age"] + 1, terminated[:, None]
        done = terminated | (age >= self.time_limit)
        return self._at(state, age, reward=reward[:, None], terminated=terminated, done=done)

    def restart(self, outcome: TensorDict) -> TensorDict:
        done = outcome["done"]
        return self._at(torch.where(done, self._first_states(), outcome["state"]), outcome["age"] * ~done)

    def _first_states(self) -> Tensor:
        return self.task.start(torch.rand(self.num_envs, len(self.task.axes), device=self.device) * 2 - 1)

    def _at(self, state: Tensor, age: Tensor, **more: Tensor) -> TensorDict:
        return self.pack(observation=self.task.observe(state), state=state, age=age, **more)
