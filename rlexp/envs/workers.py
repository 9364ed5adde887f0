"""Gymnasium envs, shared out among worker processes."""

import random
import signal
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from functools import partial
from itertools import pairwise
from typing import Any

import gymnasium as gym
import numpy as np

from rlexp.child import Child
from rlexp.envs.in_process import InProcess
from rlexp.envs.journal import Entry
from rlexp.envs.observations import View
from rlexp.envs.simulators import Simulators


class Workers(Simulators):
    def __init__(self, make: Callable[[], gym.Env], views: Sequence[View], count: int, workers: int) -> None:
        super().__init__(views, count)
        self._children: list[tuple[Child, slice]] = []
        with ExitStack() as opened:
            for first, end in pairwise(count * index // workers for index in range(workers + 1)):
                start = partial(_Share, make, views, end - first, random.getrandbits(32))
                child = opened.enter_context(closing(Child(f"envs {first} to {end - 1}", start)))
                self._children.append((child, slice(first, end)))
            self._opened = opened.pop_all()

    def reset(self, seeds: Sequence[int]) -> None:
        self._call("reset", seeds)

    def step(self, actions: np.ndarray, rows: Sequence[int] | None = None) -> None:
        assert rows is None, "evaluation stays in one process"
        self._call("step", actions)

    def snapshot(self) -> list[Entry]:
        return [entry for share in self._call("snapshot") for entry in share]

    def restore(self, entries: list[dict[str, Any]]) -> None:
        self._call("restore", entries)

    def close(self) -> None:
        self._opened.close()

    def _call(self, method: str, *by_row: Any) -> list[Any]:
        for child, rows in self._children:
            child.send((method, [argument[rows] for argument in by_row]))
        answers = []
        for child, rows in self._children:
            answer, tables = child.receive()
            answers.append(answer)
            for dtype, table in tables.items():
                self.tables[dtype][rows] = np.frombuffer(table, dtype).reshape(rows.stop - rows.start, -1)
        return answers


class _Share:
    """What one worker runs."""

    def __init__(self, make: Callable[[], gym.Env], views: Sequence[View], count: int, seed: int) -> None:
        # A scheduler signals every process of a job, and the trainer needs its envs to save a checkpoint.
        for number in (signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2):
            signal.signal(number, lambda number, frame: None)
        random.seed(seed)  # for envs that draw from the global generators
        np.random.seed(seed)
        self._simulators = InProcess(make, views, count)
        self.close = self._simulators.close

    def __call__(self, request: tuple[str, Any]) -> tuple[Any, dict[str, bytes]]:
        method, arguments = request
        answer = getattr(self._simulators, method)(*arguments)
        return answer, {dtype: table.tobytes() for dtype, table in self._simulators.tables.items()}
