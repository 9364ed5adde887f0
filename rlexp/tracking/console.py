"""A progress bar on a terminal, and plain lines in a pipe."""

import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta

import rich.console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

PLAIN_LINES = 20
REFRESH_SECONDS = 0.25


def say(message: str) -> None:
    print(message, flush=True)


def warn(message: str) -> None:
    print(f"Warning: {message}", file=sys.stderr, flush=True)


class Display:
    def __init__(self, total_steps: int) -> None:
        self._total = total_steps
        self._return: float | None = None
        self._lines = 0
        self._refreshed = 0.0
        self._bar: Progress | None = None

    @contextmanager
    def showing(self) -> Iterator[None]:
        if not sys.stdout.isatty():
            yield
            return
        columns = (
            BarColumn(bar_width=None),
            TaskProgressColumn(),
            TextColumn("{task.description}", markup=False),
        )
        console = rich.console.Console(soft_wrap=True)
        with Progress(*columns, console=console, auto_refresh=False) as self._bar:
            self._bar.add_task("", total=self._total)
            yield

    def note(self, step: int, metrics: Mapping[str, float]) -> None:
        self._return = metrics.get("train/return", self._return)
        if "eval/return" in metrics:
            mean, spread = metrics["eval/return"], metrics["eval/return_std"]
            say(f"step {step:,}: evaluation return {mean:,.1f} (standard deviation {spread:,.1f})")

    def due(self, step: int) -> bool:
        if self._bar is None:
            return step * PLAIN_LINES // self._total > self._lines
        return step == self._total or time.monotonic() - self._refreshed > REFRESH_SECONDS

    def show(self, step: int, steps_per_second: float) -> None:
        latest = "-" if self._return is None else f"{self._return:,.1f}"
        left = timedelta(seconds=round((self._total - step) / steps_per_second))
        status = f"return {latest}, {steps_per_second:,.0f} steps/s, {left} left"
        if self._bar is None:
            self._lines = step * PLAIN_LINES // self._total
            say(f"step {step:,} of {self._total:,}: {status}")
        else:
            self._refreshed = time.monotonic()
            self._bar.update(self._bar.task_ids[0], completed=step, description=status, refresh=True)
