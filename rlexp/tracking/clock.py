"""Measures training speed."""

import time
from collections.abc import Iterator
from contextlib import contextmanager


class Clock:
    """Steps per second since the last `restart`, leaving out the time spent `paused`."""

    def __init__(self, step: int) -> None:
        self.restart(step)

    def restart(self, step: int) -> None:
        self._first_step, self._since = step, time.perf_counter()

    @contextmanager
    def paused(self) -> Iterator[None]:
        began = time.perf_counter()
        yield
        self._since += time.perf_counter() - began

    def rate(self, step: int) -> float:
        return (step - self._first_step) / (time.perf_counter() - self._since)
