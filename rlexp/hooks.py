"""User code that watches a run, adds to its record, or stops it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, SupportsFloat

from rlexp.errors import InputError, did_you_mean
from rlexp.importing import find_callable, with_arguments
from rlexp.recipe import Recipe
from rlexp.recipe.kinds import calls

if TYPE_CHECKING:
    import numpy as np

    from rlexp.agent import Agent
    from rlexp.evaluation import Evaluation


class RunView(Protocol):
    """One seed's run as it stands. The same object is handed to every call, and is always up to date."""

    @property
    def recipe(self) -> Recipe: ...

    @property
    def seed(self) -> int: ...

    @property
    def path(self) -> Path:
        """The run folder."""

    @property
    def iteration(self) -> int:
        """Finished rollouts for PPO; finished steps of all envs for SAC and TD3."""

    @property
    def steps(self) -> int: ...

    @property
    def updates(self) -> int: ...

    @property
    def metrics(self) -> Mapping[str, float]:
        """The latest recorded value of each metric."""

    @property
    def agent(self) -> Agent:
        """A copy of the agent at this step, made on first use."""

    def log(self, metrics: Mapping[str, SupportsFloat]) -> None:
        """Adds a row to metrics.jsonl and to W&B."""

    def stop(self) -> None:
        """Finishes the run after this iteration, with its last evaluation and checkpoint."""


class Hook:
    """Override the methods that you need."""

    def on_start(self, run: RunView) -> None: ...

    def on_iteration_end(self, run: RunView) -> None: ...

    def on_evaluation(self, run: RunView, evaluation: Evaluation) -> None: ...

    def on_frames(self, run: RunView, frames: np.ndarray) -> np.ndarray | None:
        """The evaluation video, as uint8 [time, height, width, 3]. Change it in place, or return another."""
        return None

    def on_end(self, run: RunView) -> None:
        """After the last evaluation and checkpoint, or after a signal; not after an error."""


def collect_hooks(recipe: Recipe, given: Sequence[Hook]) -> list[Hook]:
    """The recipe's hooks, then the caller's."""
    folders = recipe.env.import_from
    named = [
        with_arguments(find_callable(name, "hooks", folders), kwargs, "hooks")()
        for name, kwargs in calls(recipe.hooks)
    ]
    events = [name for name in vars(Hook) if name.startswith("on_")]
    for hook in (hooks := [*named, *given]):
        if not isinstance(hook, Hook):
            raise InputError(f"hooks: {hook!r} should be an instance of a subclass of rlexp.Hook.")
        for name in (name for name in dir(type(hook)) if name.startswith("on_") and name not in events):
            raise InputError(
                f"hooks: {type(hook).__name__}.{name} would never be called. {did_you_mean(name, events)}"
            )
    return hooks


def listeners(hooks: Sequence[Hook], event: str) -> list[Hook]:
    return [hook for hook in hooks if getattr(type(hook), event) is not getattr(Hook, event)]
