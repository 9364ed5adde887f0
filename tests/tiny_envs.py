"""Envs small enough that the right answer is known."""

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary

UNIT = Box(-1, 1, (1,))


class Constant(gym.Env):
    """One observation and one reward for `length` steps, ended by the time limit or by termination."""

    observation_space, action_space = UNIT, UNIT

    def __init__(self, length=5, terminates=False, reward=1.0):
        self.length, self.terminates, self.reward = length, terminates, float(reward)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.age = 0
        return self.observe(), {}

    def step(self, action):
        self.age += 1
        over = self.age == self.length
        return self.observe(), self.reward, over and self.terminates, over and not self.terminates, {}

    def observe(self):
        return np.full(1, 0.3, np.float32)


class Counting(Constant):
    """Observes its age, always in the same array."""

    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.array = np.zeros(1, np.float32)

    def observe(self):
        self.array[0] = self.age
        return self.array


class Uneven(Counting):
    """Lasts 2 steps from an even seed and 100 from an odd one."""

    def reset(self, *, seed=None, options=None):
        self.length = 100 if seed and seed % 2 else 2
        return super().reset(seed=seed)


class Faulty(Constant):
    def step(self, action):
        raise OSError("the simulator fell over")


class Painted(Counting):
    """Renders odd-sized frames that brighten with age, or fails to."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 20}  # noqa: RUF012

    def __init__(self, render_mode=None, broken=False, **kwargs):
        super().__init__(**kwargs)
        self.render_mode, self.broken = render_mode, broken

    def render(self):
        if self.broken:
            raise RuntimeError("no GL context")
        return np.full((31, 45, 3), 5 * self.age, np.uint8)


class Echo(gym.Env):
    """One step: a cue of `offset` plus or minus 1 says which end of the action range pays."""

    SPACES = {  # noqa: RUF012
        "lopsided": Box(np.float32([-1, 0]), np.float32([1, 100])),
        "float64": Box(-0.1, 0.1, (2, 2), np.float64),
        "shifted": Discrete(3, start=-1),
        "infinite": Box(-np.inf, np.inf, (1,)),
        "huge": Box(-np.finfo(np.float32).max, np.finfo(np.float32).max, (1,)),
        "binary": MultiBinary(2),
    }

    def __init__(self, actions="lopsided", offset=0.0, nested=False):
        self.action_space, self.offset = self.SPACES[actions], offset
        self.observation_space = Dict(cue=UNIT) if nested else Box(-np.inf, np.inf, (1,), np.float64)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue = self.np_random.choice([-1.0, 1.0])
        return np.array([self.offset + self.cue]), {}

    def step(self, action):
        space = self.action_space
        assert space.contains(action) and action.dtype == space.dtype, action
        if isinstance(space, Box) and np.abs(space.high).max() < 1e30:
            action = 2 * (action - space.low) / (space.high - space.low) - 1
        return np.array([self.offset]), np.mean(action) * self.cue, True, False, {}


class Careless(Constant):
    """Draws from NumPy's global generator instead of its own."""

    def observe(self):
        return np.random.rand(1).astype(np.float32)


for env in (Constant, Counting, Uneven, Faulty, Painted, Echo, Careless):
    gym.register(f"{env.__name__}-v0", env)
