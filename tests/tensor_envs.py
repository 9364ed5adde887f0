"""A user's tensor task and a user's TorchRL env, with known best returns."""

import gymnasium as gym
import numpy as np
import torch
from tensordict import TensorDict
from torchrl import data as specs
from torchrl.envs import EnvBase, GymEnv, StepCounter

import rlexp


class Point(rlexp.Task):
    """Pays minus the squared distance of a move from the way to the goal."""

    axes = (rlexp.Axis("x", "m", -1, 1), rlexp.Axis("y", "m", -1, 1))
    action_space = gym.spaces.Box(-2, 2, (2,))
    time_limit = 3
    goal = torch.tensor([0.5, -0.5])

    def __init__(self, fault=None):
        self.fault, self.calls = fault, 0

    def start(self, uniform):
        return uniform

    def step(self, state, action):
        reward = -(state + action - self.goal).square().sum(-1)
        state *= -1
        match self.fault:
            case "numpy":
                reward = torch.from_numpy(np.tanh(reward.numpy()))
            case "branch" if (reward < 0).any():
                reward = 2 * reward
            case "counter":
                self.calls += 1
            case "column":
                reward = reward[:, None]
        return state, reward, torch.zeros(len(state), dtype=torch.bool)


class Signal(EnvBase):
    """Episodes of `length` steps, each of which pays 1 for the one-hot action that the cue names."""

    def __init__(self, num_envs, device, length=3):
        super().__init__(device=device, batch_size=[num_envs])
        self.length, batch = length, (num_envs,)
        sensors = specs.Composite(
            cue=specs.Categorical(2, batch), age=specs.Unbounded((*batch, 1)), shape=batch
        )
        self.observation_spec = specs.Composite(sensors=sensors, shape=batch)
        self.state_spec = self.observation_spec.clone()
        self.action_spec = specs.OneHot(2, (*batch, 2))
        self.reward_spec = specs.Unbounded((*batch, 1))

    def _sensors(self, age):
        cue = torch.randint(2, self.batch_size, generator=self.generator).to(self.device)
        return TensorDict(sensors={"cue": cue, "age": age}, batch_size=self.batch_size)

    def _reset(self, tensordict):
        return self._sensors(torch.zeros(*self.batch_size, 1, device=self.device))

    def _step(self, tensordict):
        age = tensordict["sensors", "age"] + 1
        reward = tensordict["action"].gather(1, tensordict["sensors", "cue"][:, None]).float()
        return self._sensors(age).update({"reward": reward, "done": age >= self.length})

    def _set_seed(self, seed):
        self.generator = torch.Generator().manual_seed(seed)


def single():
    """Not a batch, and with a key that is no observation."""
    return GymEnv("tests.tiny_envs:Counting-v0", length=3).append_transform(StepCounter())


def three():
    return Signal(3, "cpu")
