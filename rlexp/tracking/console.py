"""A progress bar on a terminal, and plain lines in a pipe."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

import rich.console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

PLAIN_LINES = 20
REFRESH_SECONDS = 0.25


def spell(score: float) -> str:
    """A return to one decimal, or to three digits where rewards are small."""
    return f"{score:,.1f}" if abs(score) >= 10 or score == round(score, 1) else f"{score:.3g}"


def say(message: str) -> None:
    print(f"{message}\n", end="", flush=True)  # one write, because W&B's thread also speaks


def warn(message: str) -> None:
    print(f"Warning: {message}", file=sys.stderr, flush=True)


class Display:
    def __init__(self, total_steps: int, step: int) -> None:
        self._total = total_steps
        self._lines = step * PLAIN_LINES // total_steps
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

    def due(self, step: int) -> bool:
        if self._bar is None:
            return step * PLAIN_LINES // self._total > self._lines
        return step == self._total or time.monotonic() - self._refreshed > REFRESH_SECONDS

    def show(self, step: int, steps_per_second: float, mean_return: float | None, agents: int) -> None:
        latest = "-" if mean_return is None else spell(mean_return)
        left = timedelta(seconds=round((self._total - step) / steps_per_second))
        status = f"return {latest}, {steps_per_second * agents:,.0f} steps/s, {left} left"
        if self._bar is None:
            self._lines = step * PLAIN_LINES // self._total
            say(f"step {step:,} of {self._total:,}: {status}")
        else:
            self._refreshed = time.monotonic()
            self._bar.update(self._bar.task_ids[0], completed=step, description=status, refresh=True)
