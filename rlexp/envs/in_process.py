"""Gymnasium envs, stepped one after another. Worker processes import this, so it does without torch."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec, load_env_creator

from rlexp.envs.headless import forward_mujoco_warnings, prepare_mujoco_scene
from rlexp.envs.journal import Entry, Journal
from rlexp.envs.observations import View
from rlexp.envs.simulators import Simulators


@dataclass(frozen=True)
class EnvMaker:
    """Makes one wrapped env. It can be sent to another process."""

    spec: EnvSpec
    kwargs: Mapping[str, Any]
    wrappers: Sequence[Callable[[gym.Env], gym.Env]]

    def creator(self) -> Callable[..., Any]:
        entry = self.spec.entry_point
        return entry if callable(entry) else load_env_creator(str(entry))

    def __call__(self, render: bool = False) -> gym.Env:
        self.creator()  # imports the simulator, if it is MuJoCo, before it can warn
        forward_mujoco_warnings()
        mode: dict[str, Any] = {"render_mode": "rgb_array"} if render else {}
        env = gym.make(self.spec, **{"disable_env_checker": True, **self.kwargs, **mode})
        if env.render_mode == "rgb_array":
            prepare_mujoco_scene(env)
        for wrap in self.wrappers:
            env = wrap(env)
        return env


class InProcess(Simulators):
    def __init__(self, make: Callable[[], gym.Env], views: Sequence[View], count: int) -> None:
        super().__init__(views, count)
        with ExitStack() as opened:
            self.envs = [opened.enter_context(closing(make())) for _ in range(count)]
            self._opened = opened.pop_all()
        self.frames_per_second = self.envs[0].metadata.get("render_fps")
        self._journal = Journal(count)

    def reset(self, seeds: Sequence[int]) -> None:
        for row, seed in enumerate(seeds):
            self._reset(row, seed)

    def step(self, actions: np.ndarray, rows: Sequence[int] | None = None) -> None:
        reached, current, rewards, terminations, dones = self.sheet
        ended = []
        if rows is None:
            self._journal.note(actions)
        for row, action in zip(range(self.count) if rows is None else rows, actions, strict=True):
            observation, rewards[row], terminated, truncated, _ = self.envs[row].step(action)
            self._write(observation, reached, row)
            terminations[row], dones[row] = terminated, terminated or truncated
            if rows is None and (terminated or truncated):
                ended.append(row)
        for name, column in reached.items():
            current[name][:] = column
        for row in ended:
            self._reset(row, None)

    def snapshot(self) -> list[Entry]:
        return self._journal.entries()

    def restore(self, entries: list[dict[str, Any]]) -> None:
        for row, observation in enumerate(self._journal.replay(self.envs, entries)):
            self._write(observation, self.sheet.current, row)

    def render(self) -> np.ndarray:
        return np.array(self.envs[0].render(), dtype=np.uint8, order="C")

    def close(self) -> None:
        self._opened.close()

    def _reset(self, row: int, seed: int | None) -> None:
        self._journal.begin(row, self.envs[row], seed)
        self._write(self.envs[row].reset(seed=seed)[0], self.sheet.current, row)

    def _write(self, observation: Any, columns: Mapping[str, np.ndarray], row: int) -> None:
        for view in self.views:
            view.write(observation, columns, row)
