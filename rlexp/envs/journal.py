"""Enough of each env's current episode to play it again: how it began, and the actions since.

Gymnasium has no way to save an env, and pickling a MuJoCo env silently drops its state.
"""

import json
from typing import Any

import gymnasium as gym
import numpy as np

MAX_STEPS = 100_000  # a longer episode is not kept
TRIM_EVERY = 1024
Entry = dict[str, Any] | None


class Journal:
    def __init__(self, count: int) -> None:
        self._origins: list[Any] = [None] * count  # a seed, or the generator's state before the reset
        self._starts = np.zeros(count, int)
        self._actions: list[np.ndarray] = []

    def begin(self, row: int, env: gym.Env, seed: int | None) -> None:
        """Call this just before the env's reset."""
        self._origins[row] = _generator_state(env) if seed is None else seed
        self._starts[row] = len(self._actions)

    def note(self, actions: np.ndarray) -> None:
        self._actions.append(actions.copy())  # an env may change its action in place
        if len(self._actions) % TRIM_EVERY == 0:
            needed = self._starts[self._starts >= max(len(self._actions) - MAX_STEPS, 0)]
            stale = needed.min(initial=len(self._actions))
            del self._actions[:stale]
            self._starts -= stale

    def entries(self) -> list[Entry]:
        actions = np.array(self._actions)
        return [
            None
            if start < 0 or origin is None
            else {"origin": json.dumps(origin), "actions": actions[start:, row] if len(actions) else actions}
            for row, (origin, start) in enumerate(zip(self._origins, self._starts, strict=True))
        ]

    def replay(self, envs: list[gym.Env], entries: list[dict[str, Any]]) -> list[Any]:
        """Brings each env to where its entry ends, takes the entries over, and returns the observations."""
        longest = max((entry["actions"] for entry in entries), key=len)
        table, observations = np.zeros((len(longest), len(envs), *longest.shape[1:]), longest.dtype), []
        for row, (env, entry) in enumerate(zip(envs, entries, strict=True)):
            self._origins[row] = origin = json.loads(entry["origin"])
            self._starts[row] = len(longest) - len(entry["actions"])
            if isinstance(origin, dict):
                env.unwrapped.np_random.bit_generator.state = origin
            observation, _ = env.reset(seed=None if isinstance(origin, dict) else origin)
            for step, action in enumerate(entry["actions"], self._starts[row]):
                table[step, row] = action
                observation = env.step(action)[0]
            observations.append(observation)
        self._actions = list(table)
        return observations


def _generator_state(env: gym.Env) -> Any:
    generator = getattr(env.unwrapped.np_random, "bit_generator", None)
    return generator.state if isinstance(generator, np.random.PCG64) else None
