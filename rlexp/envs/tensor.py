"""A batch of a task's envs, as a TorchRL env."""

from collections.abc import Callable

import torch
from tensordict import TensorDict
from torch import Tensor
from torchrl.data import Unbounded

from rlexp.envs.base import BatchedEnv
from rlexp.envs.spaces import Spaces
from rlexp.envs.task import Task


def _on_own_device(method: Callable[..., TensorDict]) -> Callable[..., TensorDict]:
    """So that a task written on a CPU, with a bare `torch.zeros(n)`, also runs on a GPU."""

    def wrapped(env: BatchedEnv, tensordict: TensorDict | None) -> TensorDict:
        with env.device:
            return method(env, tensordict)

    return wrapped


class TensorEnv(BatchedEnv):
    def __init__(
        self, task: Task, time_limit: int, spaces: Spaces, num_envs: int, device: torch.device
    ) -> None:
        super().__init__(spaces, num_envs, device)
        self.task = task.to(device)
        self.time_limit = time_limit
        self.observation_spec = self.observation_spec.clone().update(
            {
                "state": Unbounded((num_envs, len(task.axes))),
                "age": Unbounded((num_envs, 1), dtype=torch.long),
            }
        )

    @_on_own_device
    def _reset(self, tensordict: TensorDict | None) -> TensorDict:
        return self._at(
            self._first_states(), torch.zeros(self.num_envs, 1, dtype=torch.long, device=self.device)
        )

    @_on_own_device
    def _step(self, tensordict: TensorDict) -> TensorDict:
        # A copy, because a user's task may change its argument in place.
        state, reward, terminated = self.task.step(
            tensordict["state"].clone(), self.decoder(tensordict["action"])
        )
        age, terminated = tensordict["age"] + 1, terminated[:, None]
        done = terminated | (age >= self.time_limit)
        return self._at(state, age, reward=reward[:, None], terminated=terminated, done=done)

    @_on_own_device
    def restart(self, outcome: TensorDict) -> TensorDict:
        done = outcome["done"]
        return self._at(torch.where(done, self._first_states(), outcome["state"]), outcome["age"] * ~done)

    def _first_states(self) -> Tensor:
        return self.task.start(torch.rand(self.num_envs, len(self.task.axes), device=self.device) * 2 - 1)

    def _at(self, state: Tensor, age: Tensor, **more: Tensor) -> TensorDict:
        return self.pack(observation=self.task.observe(state), state=state, age=age, **more)
