"""EnvPool's C++ envs, which step on its own threads."""

import ctypes
import sys
import warnings
from collections.abc import Mapping, Sequence
from contextlib import closing
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from rlexp.envs.observations import View
from rlexp.envs.simulators import Simulators
from rlexp.envs.source import EnvSource
from rlexp.envs.spaces import Spaces
from rlexp.errors import InputError, did_you_mean, require_extra
from rlexp.recipe import EnvSettings

SET_BY_RLEXP = {"num_envs", "batch_size", "seed", "env_seed"}


class PoolSource(EnvSource):
    backend = "envpool"

    def __init__(self, settings: EnvSettings) -> None:
        super().__init__(settings)
        self._refuse_gymnasium_settings()
        require_extra("envpool", "env.backend=envpool", "envpool")
        envpool = _envpool()
        if settings.id not in (known := envpool.list_all_envs()):
            raise InputError(f"EnvPool has no env {settings.id!r}. {did_you_mean(str(settings.id), known)}")
        valid = set(envpool.make_spec(settings.id).config._fields) - SET_BY_RLEXP
        for key in (key for key in settings.kwargs if key not in valid):
            raise InputError(f"{settings.id} takes no env.kwargs.{key}. {did_you_mean(key, valid)}")
        with closing(_make(settings, [0], render=False)) as pool:
            self.spaces = Spaces.of(pool.observation_space, pool.action_space, settings)
            self.time_limit = pool.config["max_episode_steps"]
            self.renders = "rgb_array" in pool.metadata["render_modes"]

    def simulators(self, count: int, render: bool = False) -> Simulators:
        return Pool(self.settings, self.spaces.views, count, render)


@cache
def _opengl_came_first() -> bool:
    """Unless it is loaded before EnvPool is, rendering MuJoCo ends the whole process."""
    try:
        ctypes.CDLL("libEGL.so.1", ctypes.RTLD_GLOBAL)
    except OSError:
        return False
    return "envpool" not in sys.modules


def _envpool() -> Any:
    _opengl_came_first()
    return import_module("envpool")


def _make(settings: EnvSettings, seeds: Sequence[int], render: bool) -> Any:
    envpool = _envpool()
    if (
        render
        and not _opengl_came_first()
        and "mujoco" in envpool.registration.registry.specs[settings.id][0]
    ):
        raise InputError("To film MuJoCo on EnvPool, install libegl1, and leave importing envpool to rlexp.")
    options = {"render_mode": "rgb_array"} if render else {}
    seeds = [seed % 2**31 for seed in seeds]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*precision lowered")  # of EnvPool's own spaces
        pool = envpool.make(
            settings.id, "gymnasium", num_envs=len(seeds), seed=seeds, **settings.kwargs | options
        )
        pool.observation_space, pool.action_space  # noqa: B018 (made on first use)
    return pool


class Pool(Simulators):
    def __init__(self, settings: EnvSettings, views: Sequence[View], count: int, render: bool) -> None:
        super().__init__(views, count)
        self._settings, self._render = settings, render
        self._pool: Any = None

    def reset(self, seeds: Sequence[int]) -> None:
        self.close()
        self._pool = _make(self._settings, seeds, self._render)  # a pool takes seeds only as it is made
        self._write(*self._pool.reset(), self.sheet.current)

    def step(self, actions: np.ndarray, rows: Sequence[int] | None = None) -> None:
        reached, current, rewards, terminations, dones = self.sheet
        chosen = None if rows is None else np.array(rows, np.int32)
        observations, reward, terminated, truncated, info = self._pool.step(actions, chosen)
        order, done = info["env_id"], terminated | truncated
        rewards[order, 0], terminations[order, 0], dones[order, 0] = reward, terminated, done
        self._write(observations, info, reached, current)
        # Left alone, EnvPool would spend the next step on the reset, and ignore that step's action.
        if rows is None and done.any():
            self._write(*self._pool.reset(order[done]), current)

    def render(self) -> np.ndarray:
        return self._pool.render()[0]

    def close(self) -> None:
        if self._pool is not None:
            self._pool.close()
            self._pool = None

    def _write(self, observations: Any, info: Mapping[str, Any], *sides: Mapping[str, np.ndarray]) -> None:
        for part, column, span in (place for view in self.views for place in view.places):
            for side in sides:
                side[column][info["env_id"], span] = part.pick(observations).reshape(-1, part.size)
