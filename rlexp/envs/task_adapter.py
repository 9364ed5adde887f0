"""A user's task as a Gymnasium env, for evaluation and wrappers, and the checks that it can be traced."""

from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from gymnasium.envs.registration import EnvSpec
from torch import Tensor
from torch.fx.experimental.proxy_tensor import make_fx

from rlexp.envs.actions import ActionDecoder, Actions
from rlexp.envs.task import Task
from rlexp.errors import InputError
from rlexp.seeding import seeded

TRIAL_ENVS = 7


class TaskEnv(gym.Env):
    def __init__(self, task: Task, render_mode: str | None = None) -> None:
        self.task, self.render_mode, self.action_space = task, render_mode, task.action_space
        self.metadata = {"render_modes": ["rgb_array"] * (type(task).render is not Task.render)}
        self._actions = Actions.of(task.action_space)
        self.state = task.start(torch.zeros(1, len(task.axes)))
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, self._observe().shape)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self.state = self.task.start(torch.tensor(self.np_random.uniform(-1, 1, self.state.shape)).float())
        return self._observe(), {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        dtype = torch.long if self._actions.discrete else torch.float32
        batch = torch.tensor(action, dtype=dtype).reshape(1, *self._actions.agent_shape)
        self.state, reward, terminated = self.task.step(self.state, batch)
        return self._observe(), float(reward), bool(terminated), False, {}

    def render(self) -> Any:
        return self.task.render(self.state[0])

    def _observe(self) -> np.ndarray:
        return self.task.observe(self.state)[0].numpy()


def task_spec(task: Task) -> EnvSpec:
    return EnvSpec("Task-v0", partial(TaskEnv, task), max_episode_steps=task.time_limit)


def check_task(task: Task) -> None:
    """A graph would silently freeze NumPy arithmetic or a counter on `self`, so a trial looks for them."""
    name = type(task).__name__
    for attribute in ("axes", "action_space", "time_limit"):
        if not hasattr(task, attribute):
            raise InputError(f"{name} needs the attribute `{attribute}`.")
    actions = Actions.of(task.action_space)
    decoder, states = ActionDecoder(actions), (TRIAL_ENVS, len(task.axes))

    def inputs() -> tuple[Tensor, Tensor]:
        uniform = torch.rand(TRIAL_ENVS, actions.size)
        chosen = (uniform * torch.tensor(actions.counts)).long() if actions.discrete else uniform * 2 - 1
        return torch.rand(states) * 2 - 1, decoder(chosen.reshape(-1, *actions.agent_shape))

    def play(uniform: Tensor, action: Tensor) -> tuple[Tensor, ...]:
        first = task.start(uniform.clone())
        state, reward, terminated = task.step(first.clone(), action.clone())
        return first, state, reward, terminated, task.observe(state)

    before = dict(vars(task))
    *results, observation = play(*inputs())
    expected = {
        "start's state": (states, torch.float32),
        "step's state": (states, torch.float32),
        "step's reward": (states[:1], torch.float32),
        "step's termination": (states[:1], torch.bool),
        "observe's result": ((TRIAL_ENVS, observation.shape[-1]), torch.float32),
    }
    for (what, (shape, dtype)), result in zip(expected.items(), [*results, observation], strict=True):
        found = (tuple(result.shape), result.dtype) if isinstance(result, Tensor) else type(result).__name__
        if found != (shape, dtype):
            raise InputError(
                f"{name}: for {TRIAL_ENVS} envs, {what} should be {(shape, dtype)}, not {found}."
            )
    for attribute in (key for key, value in vars(task).items() if before.get(key) is not value):
        raise InputError(f"{name} changes self.{attribute} as it steps. Keep all that changes in the state.")

    try:
        graph = make_fx(play)(*inputs())
    except RuntimeError as error:
        raise InputError(
            f"{name} cannot be traced. Use torch.where in place of `if`, `.item()` or a mask as an index. "
            f"({str(error).splitlines()[0]})"
        ) from None
    trial = inputs()
    with seeded(0, "trial"):
        traced = graph(*trial)
    with seeded(0, "trial"):
        eager = play(*trial)
    if not all(torch.allclose(*pair, equal_nan=True) for pair in zip(traced, eager, strict=True)):
        raise InputError(f"{name} computes or draws something outside torch, which a graph would freeze.")
