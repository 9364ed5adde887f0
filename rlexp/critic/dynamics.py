"""Envs that can be put into any state, which is what a map over physical state needs."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor

from rlexp.agent import Agent
from rlexp.envs.gymnasium_source import GymnasiumSource
from rlexp.envs.simulators import blank_tables, sheet_of
from rlexp.envs.task import Axis, Task


class Dynamics(ABC):
    """States are [n, len(axes)], and actions are the model's."""

    batched: bool

    def __init__(self, agent: Agent) -> None:
        self.agent, self.axes = agent, agent.env_source.axes

    @abstractmethod
    def observe(self, states: Tensor) -> dict[str, Tensor]: ...

    @abstractmethod
    def step(self, states: Tensor, actions: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The next states, the rewards and termination."""


class TaskDynamics(Dynamics):
    batched = True

    def __init__(self, agent: Agent, task: Task) -> None:
        super().__init__(agent)
        self.task = task

    def observe(self, states: Tensor) -> dict[str, Tensor]:
        return {"observation": self.task.observe(states)}

    def step(self, states: Tensor, actions: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return self.task.step(states.clone(), self.agent.decoder(actions))


class HostDynamics(Dynamics):
    """One Gymnasium env stands in for every state in turn."""

    batched = False

    def __init__(self, agent: Agent, env: gym.Env, source: GymnasiumSource) -> None:
        super().__init__(agent)
        self.env, self.source = env, source
        env.reset(seed=0)

    def observe(self, states: Tensor) -> dict[str, Tensor]:
        views = self.agent.spaces.views
        columns = sheet_of(views, blank_tables(views, len(states))).current
        for row, state in enumerate(states.double().numpy()):
            observation = self.source.set_state(self.env, state.copy())
            for view in views:
                view.write(observation, columns, row)
        return {key: torch.from_numpy(column) for key, column in columns.items()}

    def step(self, states: Tensor, actions: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        reached, rewards, ended = (
            states.double().numpy(),
            np.zeros((len(states), 1)),
            np.zeros(len(states), bool),
        )
        for row, action in enumerate(self.agent.env_actions(actions)):
            self.source.set_state(self.env, reached[row].copy())
            outcome: tuple[Any, ...] = self.env.step(action)
            reached[row], rewards[row], ended[row] = self.source.get_state(self.env), outcome[1], outcome[2]
            if outcome[2] or outcome[3]:
                self.env.reset()
        return (
            torch.from_numpy(reached).float(),
            torch.from_numpy(rewards[:, 0]).float(),
            torch.from_numpy(ended),
        )


@contextmanager
def dynamics_of(agent: Agent) -> Iterator[Dynamics]:
    """For an agent whose env has `axes`."""
    source = agent.env_source
    if source.task:
        yield TaskDynamics(agent, source.task)
        return
    assert isinstance(source, GymnasiumSource)
    with closing(source.make()) as env:
        yield HostDynamics(agent, env.unwrapped, source)


def wrapped(states: Any, axes: Sequence[Axis]) -> Any:
    """Brings the periodic coordinates of an array or a tensor into their ranges, in place."""
    for dim, axis in enumerate(axes):
        if axis.periodic:
            states[..., dim] = (states[..., dim] - axis.low) % (axis.high - axis.low) + axis.low
    return states
