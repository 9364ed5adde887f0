"""`rlexp sweep`."""

import json
import os
import re
from collections.abc import Sequence
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any

from rlexp.compare.command import compare_runs, show
from rlexp.compare.results import read_results
from rlexp.compare.statistics import iqm
from rlexp.errors import InputError, TrainingError
from rlexp.recipe import Recipe, load_recipe
from rlexp.recipe.syntax import to_yaml
from rlexp.runs.folder import RunFolder, refuse_if_taken, replacing
from rlexp.sweep.jobs import Trial, batched, run_job
from rlexp.sweep.launchers import LAUNCHERS
from rlexp.sweep.plan import Plan, Point, Range, locate, read_plan
from rlexp.sweep.study import run_study
from rlexp.tracking.console import say, spell, warn


def run_sweep(
    file: str | os.PathLike[str], *, launcher: str = "local", out: str | os.PathLike[str] | None = None
) -> dict[str, Any]:
    """Trains what is missing in `out`, by default runs/<file's name>. Returns the content of sweep.json."""
    if launcher not in LAUNCHERS:
        raise InputError(f"--launcher={launcher!r}: should be one of {', '.join(LAUNCHERS)}.")
    path = locate(os.fspath(file))
    sweep = _Sweep(
        read_plan(path), path.stem, Path(out or Path("runs", path.stem)).expanduser().resolve(), launcher
    )
    sweep.check()
    if not (sweep.folder / "sweep.yaml").exists():
        refuse_if_taken(sweep.folder)
    try:
        sweep.write("sweep.yaml", to_yaml(sweep.plan.model_dump(mode="json", exclude_defaults=True)))
    except OSError as error:
        raise InputError(f"Cannot write to {sweep.folder}: {error.strerror}.") from None
    with RunFolder(sweep.folder).locked():
        if sweep.plan.optuna:
            run_study(sweep.plan.optuna, sweep.score)
        else:
            sweep.score(sweep.plan.points())
        return sweep.conclude()


class _Sweep:
    def __init__(self, plan: Plan, name: str, folder: Path, launcher: str) -> None:
        self.plan, self.name, self.folder, self.launcher = plan, name, folder, launcher
        self.trials: dict[Path, tuple[Trial, Point]] = {}
        self.errors: dict[Path, str] = {}

    def check(self) -> None:
        """Loads every trial's recipe, or for a study each setting's extremes, before anything trains."""
        space = self.plan.optuna.space if self.plan.optuna else {}
        ends = {
            key: [each.tidy(each.low), each.tidy(each.high)] if isinstance(each, Range) else each
            for key, each in space.items()
        }
        first = {key: values[0] for key, values in ends.items()}
        for point in [
            first | {key: value} for key, values in ends.items() for value in values
        ] or self.plan.points():
            self._recipe(point)

    def score(self, points: Sequence[Point]) -> list[float | None]:
        trials = [self._trial(self._recipe(point), "trials") for point in points]
        self.trials |= {trial.path: (trial, point) for trial, point in zip(trials, points, strict=True)}
        self._train(trials)
        return [_score(trial) for trial in trials]

    def conclude(self) -> dict[str, Any]:
        scores = {path: _score(trial) for path, (trial, _) in self.trials.items()}
        if started := [path for path in self.trials if RunFolder(path).recipe.exists()]:
            show(compare_runs(started, out=self.folder))
        if not (scored := {path: score for path, score in scores.items() if score is not None}):
            raise TrainingError(f"No trial finished on all its seeds. See {self.folder / 'logs'}.")
        best, point = self.trials[max(scored, key=scored.__getitem__)]
        self.write("best.yaml", best.recipe.to_yaml())

        # The winner's own score is flattered by having been picked for it.
        fresh = self._trial(
            best.recipe.model_copy(update={"seed": best.recipe.seed + best.recipe.seeds}), "confirmation"
        )
        self._train([fresh])
        confirmed = _score(fresh)
        result = {
            "best": {
                "settings": point,
                "run": str(best.path),
                "iqm": scored[best.path],
                "fresh_run": str(fresh.path),
                "fresh_iqm": confirmed,
            },
            "trials": [
                {"settings": point, "run": str(path), "iqm": scores[path], "error": self.errors.get(path)}
                for path, (_, point) in self.trials.items()
            ],
        }
        self.write("sweep.json", json.dumps(result, indent=2) + "\n")
        again = "failed" if confirmed is None else f"scored {spell(confirmed)}"
        say(f"Best: {_label(point)}, with an IQM of {spell(scored[best.path])}.")
        say(f"On {best.recipe.seeds} fresh seeds it {again}.")
        if len(scored) < len(scores):
            say(f"{len(scores) - len(scored)} of {len(scores)} trials had a seed fail, and could not win.")
        say(f"Recipe: {self.folder / 'best.yaml'}\nComparison: {self.folder / 'compare.html'}")
        return result

    def write(self, name: str, text: str) -> None:
        with replacing(self.folder / name) as file:
            file.write_text(text, encoding="utf-8")

    def _recipe(self, point: Point) -> Recipe:
        labels = {"seeds": self.plan.seeds, "name": f"{self.name} {_label(point)}"[:120]}
        recipe = load_recipe(self.plan.recipe, self.plan.overrides | point | labels)
        if not recipe.eval.episodes:
            raise InputError("eval.episodes=0: a sweep ranks its trials by their evaluation.")
        return recipe

    def _trial(self, recipe: Recipe, kind: str) -> Trial:
        """Its folder is named for its recipe, so an edited sweep reuses the trials that still apply."""
        digest = sha256(
            recipe.model_dump_json(exclude={"name": True, "env": {"import_from"}}).encode()
        ).hexdigest()
        label = re.sub(r"[^\w.=+-]+", "_", recipe.name.removeprefix(self.name).strip(), flags=re.ASCII)[:80]
        return Trial(recipe, self.folder / kind / f"{label}-{digest[:8]}")

    def _train(self, trials: Sequence[Trial]) -> None:
        missing = {trial.path: trial for trial in trials if not trial.finished}
        jobs = batched(list(missing.values()), self.plan.batch)
        say(f"{len(missing)} of {len(trials)} trials to train, in {len(jobs)} jobs.")
        logs = [self.folder / "logs" / f"{job[0].path.name}.log" for job in jobs]
        work = [partial(run_job, job, log) for job, log in zip(jobs, logs, strict=True)]
        for index, error in LAUNCHERS[self.launcher](work, self.plan, self.folder) if jobs else ():
            for trial in jobs[index]:
                if trial.finished:
                    say(f"Finished: {trial.recipe.name}")
                else:
                    self.errors[trial.path] = error or "Every seed failed."
                    warn(f"{trial.recipe.name} failed: {self.errors[trial.path]} Its log is {logs[index]}")


def _score(trial: Trial) -> float | None:
    results = read_results([trial.path]) if trial.finished else []
    return (
        float(iqm([result.score for result in results]))
        if results and not any(result.problem for result in results)
        else None
    )


def _label(point: Point) -> str:
    return " ".join(
        f"{key}={json.dumps(value, separators=(',', ':'))}".replace('"', "") for key, value in point.items()
    )
