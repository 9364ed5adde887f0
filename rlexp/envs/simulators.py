"""Batches of simulators that step outside the graph, and the tables in which they leave each step.

Worker processes import this, so it does without torch.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from rlexp.envs.journal import Entry
from rlexp.envs.observations import View

Tables = Mapping[str, Any]  # by dtype, a row per env: one table means one transfer a step


class Sheet(NamedTuple):
    """Named views of the tables. `current` is what to act on: `reached`, or a new episode's start."""

    reached: dict[str, Any]
    current: dict[str, Any]
    reward: Any
    terminated: Any
    done: Any


def blank_tables(views: Sequence[View], count: int) -> dict[str, np.ndarray]:
    widths = {"float32": 3}
    for dtype, width in (column for view in views for column in view.columns.values()):
        widths[dtype] = widths.get(dtype, 0) + 2 * width
    return {dtype: np.zeros((count, width), dtype) for dtype, width in widths.items()}


def sheet_of(views: Sequence[View], tables: Tables) -> Sheet:
    used = dict.fromkeys(tables, 0)

    def take(dtype: str, width: int) -> Any:
        used[dtype] += width
        return tables[dtype][:, used[dtype] - width : used[dtype]]

    reached, current = (
        {name: take(*column) for view in views for name, column in view.columns.items()} for _ in range(2)
    )
    return Sheet(reached, current, take("float32", 1), take("float32", 1), take("float32", 1))


class Simulators(ABC):
    """`tables` are NumPy arrays, or tensors where `on_host` is false; actions are of the same kind."""

    on_host = True
    frames_per_second: float | None = None

    def __init__(self, views: Sequence[View], count: int) -> None:
        self.views, self.count = views, count
        self.use_tables(blank_tables(views, count))

    def use_tables(self, tables: Tables) -> None:
        self.tables, self.sheet = tables, sheet_of(self.views, tables)

    @abstractmethod
    def reset(self, seeds: Sequence[int]) -> None:
        """Starts an episode in the first row for the first seed, and so on. Fills `current`."""

    @abstractmethod
    def step(self, actions: Any, rows: Sequence[int] | None = None) -> None:
        """Steps every env and restarts those that end. Given `rows`, only those matter, and none restarts."""

    @abstractmethod
    def close(self) -> None: ...

    def snapshot(self) -> list[Entry]:
        """What `restore` needs for each env, or None where there is no way back."""
        return [None] * self.count

    def restore(self, entries: list[dict[str, Any]]) -> None:
        """Fills `current`."""
        raise NotImplementedError

    def render(self) -> np.ndarray:
        """The first env, as uint8 [height, width, 3]."""
        raise NotImplementedError
