"""Envs small enough that the right answer is known."""

import os
import signal

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Text, Tuple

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
        if self.broken == "natively":
            os.kill(os.getpid(), signal.SIGKILL)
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
        "several": MultiDiscrete([2, 5], start=[3, -2]),
        "pair": Tuple([UNIT, UNIT]),
    }

    def __init__(self, actions="lopsided", offset=0.0):
        self.action_space, self.offset = self.SPACES[actions], offset
        self.observation_space = Box(-np.inf, np.inf, (1,), np.float64)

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


def picture(shape, cue, brightness=255):
    """A dot in the first corner or in the last."""
    image = np.zeros(shape, np.uint8)
    image.flat[-cue] = brightness
    return image


def image_kind(*shape, brightness=255):
    return Box(0, 255, shape, np.uint8), lambda cue: picture(shape, cue, brightness)


class Cue(gym.Env):
    """One step, which pays 1 for the action that an observed bit names, and otherwise 0."""

    KINDS = {  # noqa: RUF012
        "scalar": (Box(0, 1, ()), np.float32),
        "minute": (Box(-1, 1, (2, 2), np.float64), lambda cue: np.full((2, 2), 1e-7 * cue)),
        "vast": (Box(0, 2**40, (1,), np.int64), lambda cue: np.array([10**9 * (cue + 1)])),
        "flags": (Box(0, 1, (2,), bool), lambda cue: np.array([cue, 1], bool)),
        "discrete": (Discrete(5, start=-2), lambda cue: np.int64(-2 + 4 * cue)),
        "multi_discrete": (MultiDiscrete([2, 3], start=[7, 0]), lambda cue: np.array([7, 2 * cue])),
        "multi_binary": (MultiBinary([2, 2]), lambda cue: np.eye(2, dtype=np.int8) * cue),
        "tuple": (Tuple([Discrete(2), Discrete(3)]), lambda cue: (1, cue)),
        "nested": (
            Dict({"action": UNIT, "next": Dict({"a.b": Tuple([UNIT, Discrete(2)])}), "": UNIT}),
            lambda cue: {"action": [0.5], "next": {"a.b": ([0.1], cue)}, "": [0]},
        ),
        "rgb": image_kind(13, 9, 3),
        "planes": image_kind(2, 5, 5, brightness=1),
        "gray": image_kind(50, 61),
        "mixed": (
            Dict(camera=Box(0, 255, (4, 4, 3), np.uint8), speed=UNIT, gear=Discrete(3)),
            lambda cue: {"camera": picture((4, 4, 3), cue), "speed": [0.2], "gear": 1},
        ),
        "secret": (Dict(blind=UNIT, cue=UNIT), lambda cue: {"blind": [0], "cue": [cue]}),
        "wordy": (
            Dict(cue=UNIT, task=Dict(mission=Text(9))),
            lambda cue: {"cue": [cue], "task": {"mission": "go"}},
        ),
        "lying": (Box(0, 1, (3,)), lambda cue: np.zeros(2)),
    }

    def __init__(self, observations="scalar", continuous=False, pays_cue=False):
        self.observation_space, self.show = self.KINDS[observations]
        self.action_space, self.pays_cue = UNIT if continuous else Discrete(2), pays_cue

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue = int(self.np_random.integers(2))
        return self.show(self.cue), {}

    def step(self, action):
        right = bool(np.ravel(action)[0] > 0) == self.cue
        return self.show(0), np.float32(self.cue if self.pays_cue else right), np.True_, np.False_, {}


class Flash(gym.Env):
    """The cue shows only in the first picture, and the second action must name it."""

    observation_space, action_space = Box(0, 255, (4, 4, 1), np.uint8), Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue, self.asked = int(self.np_random.integers(2)), False
        return picture((4, 4, 1), self.cue), {}

    def step(self, action):
        over, self.asked = self.asked, True
        return np.zeros((4, 4, 1), np.uint8), float(over and action == self.cue), over, False, {}


class Poisoned(Constant):
    """From step `at`, gives NaN or infinity. With `unlucky`, only if that is its first seed."""

    def __init__(self, what="reward", at=1, unlucky=None):
        super().__init__()
        self.what, self.at, self.unlucky, self.steps, self.first_seed = what, at, unlucky, 0, None

    def reset(self, *, seed=None, options=None):
        self.first_seed = seed if self.first_seed is None else self.first_seed
        return super().reset(seed=seed)

    def step(self, action):
        assert np.isfinite(action).all()
        observation, reward, *rest = super().step(action)
        self.steps += 1
        if self.steps >= self.at and self.unlucky in (None, self.first_seed):
            spoiled = {"observation": (observation * np.inf, reward), "reward": (observation, np.nan)}
            observation, reward = spoiled.get(self.what, (observation, 1e30))
        return observation, reward, *rest


class Dying(Constant):
    def step(self, action):
        os.kill(os.getpid(), signal.SIGKILL)


for env in (Cue, Flash, Poisoned, Dying, Constant, Counting, Uneven, Faulty, Painted, Echo, Careless):
    gym.register(f"{env.__name__}-v0", env)
