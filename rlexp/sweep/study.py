"""Optuna's suggestions, a round at a time."""

from collections.abc import Callable, Sequence
from typing import Any

from rlexp.errors import require_extra
from rlexp.sweep.plan import Point, Range, Study


def run_study(settings: Study, score: Callable[[Sequence[Point]], Sequence[float | None]]) -> None:
    """The sampler is seeded, so a second run asks for the same trials, and finds them done."""
    require_extra("optuna", "An Optuna sweep", "optuna")
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(
        seed=settings.seed % 2**32, constant_liar=True, n_startup_trials=settings.round
    )
    study = optuna.create_study(direction="maximize", sampler=sampler)
    for done in range(0, settings.trials, settings.round):
        trials = [study.ask() for _ in range(min(settings.round, settings.trials - done))]
        points = [
            {key: _suggest(trial, key, each) for key, each in settings.space.items()} for trial in trials
        ]
        for trial, value in zip(trials, score(points), strict=True):
            # The sampler would ignore a trial marked as failed, and try the same region again.
            study.tell(trial, -float("inf") if value is None else value)


def _suggest(trial: Any, key: str, options: Range | list[Any]) -> Any:
    if isinstance(options, Range):
        return options.tidy(trial.suggest_float(key, options.low, options.high, log=options.log))
    return options[trial.suggest_categorical(key, range(len(options)))]  # Optuna's choices cannot be lists
