"""Envs that cost next to nothing, so that a timing is rlexp's own."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Still(gym.Env):
    """Always shows the same observation: an image `side` pixels across, or a Dict of `keys` vectors."""

    def __init__(self, side: int = 0, keys: int = 1, actions: int = 2) -> None:
        vectors = spaces.Dict({f"part{key}": spaces.Box(-1, 1, (8,)) for key in range(keys)})
        self.observation_space = spaces.Box(0, 255, (side, side, 3), np.uint8) if side else vectors
        self.action_space = spaces.Box(-1, 1, (actions,))
        self._view = self.observation_space.sample()

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self._view, {}

    def step(self, action):
        return self._view, -abs(float(action[0])), False, False, {}


gym.register("Still-v0", Still, max_episode_steps=200)
