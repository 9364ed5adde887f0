"""Reads each seed's result from run folders or from a W&B project."""

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rlexp.errors import InputError
from rlexp.recipe import Recipe
from rlexp.recipe.loading import resolve
from rlexp.runs.folder import RunFolder

WANDB_PREFIX = "wandb:"
CURVES = ("eval/return", "train/return", "critic/bias", "time/elapsed")


@dataclass(frozen=True)
class Result:
    """One seed of one run. `problem` says why it has no final score."""

    run: str
    recipe: Recipe | None
    seed: int | None
    problem: str | None
    curves: Mapping[str, Mapping[int, float]] = field(default_factory=dict)  # by metric, then by step
    arrays: Path | None = None

    @property
    def score(self) -> float:
        returns = self.curves["eval/return"]
        return returns[max(returns)]


def read_results(sources: Iterable[str | os.PathLike[str]]) -> list[Result]:
    results, seen = [], set()
    for source in [os.fspath(source) for source in sources]:
        if source.startswith(WANDB_PREFIX):
            results += _from_wandb(source.removeprefix(WANDB_PREFIX))
            continue
        if not (folders := list(_run_folders(Path(os.path.expanduser(source))))):  # noqa: PTH111
            raise InputError(
                f"There is no run folder at or under {source}. For W&B, write wandb:ENTITY/PROJECT."
            )
        for folder in (folder for folder in folders if folder.resolve() not in seen):
            seen.add(folder.resolve())
            results += _from_folder(folder)
    return results


def _run_folders(top: Path) -> Iterator[Path]:
    for folder, inner, files in os.walk(top):
        inner.sort()
        if "recipe.yaml" in files or "summary.json" in files:
            inner.clear()
            yield Path(folder)
        elif "sweep.yaml" in files and "confirmation" in inner:
            inner.remove("confirmation")  # or the winner alone would have twice the seeds


def _from_folder(path: Path) -> list[Result]:
    try:
        folder = RunFolder.open(path)
        recipe, summary = folder.read_recipe(), folder.read_summary()
    except InputError as error:
        return [Result(str(path), None, None, f"unreadable: {error}")]
    rows: dict[int, list[Mapping[str, Any]]] = defaultdict(list)
    for line in folder.metrics.read_bytes().splitlines() if folder.metrics.exists() else ():
        with suppress(ValueError):  # a killed run may end in half a row
            row = json.loads(line)
            rows[row["seed"]].append(row)

    status, failures = (
        summary.get("status", "running"),
        {each["seed"]: each.get("failure") for each in summary.get("seeds", ())},
    )
    results = []
    for seed in range(recipe.seed, recipe.seed + recipe.seeds):
        problem = f"failed: {failures[seed]}" if failures.get(seed) else _problem(status)
        arrays = folder.pictures_of(seed, recipe.seed).media / "critic.npz"
        results.append(
            _result(str(path), recipe, seed, problem, rows[seed], arrays if arrays.exists() else None)
        )
    return results


def _from_wandb(project: str) -> list[Result]:
    import wandb

    from rlexp.tracking.wandb import configured_mode

    if problem := configured_mode()[1]:
        raise InputError(
            f"Cannot read wandb:{project}, as W&B has {problem}. Run `wandb login` or set WANDB_API_KEY."
        )
    results = []
    try:
        for run in wandb.Api().runs(project):
            name, config = f"{WANDB_PREFIX}{project}/{run.id}", run.config
            try:
                recipe = resolve({key: config[key] for key in Recipe.model_fields if key in config})
            except InputError:
                results.append(Result(name, None, None, "not an rlexp run"))
            else:
                results.append(
                    _result(name, recipe, recipe.seed, _problem(run.state), run.scan_history(), None)
                )
    except (wandb.errors.Error, ValueError) as error:
        raise InputError(f"Cannot read wandb:{project}: {error}") from None
    return results


def _problem(status: str) -> str | None:
    return {"finished": None, "failed": "failed"}.get(status, f"unfinished ({status})")


def _result(
    run: str,
    recipe: Recipe,
    seed: int,
    problem: str | None,
    rows: Iterable[Mapping[str, Any]],
    arrays: Path | None,
) -> Result:
    curves: dict[str, dict[int, float]] = {name: {} for name in CURVES}
    for row in rows:
        for name in (name for name in CURVES if row.get(name) is not None):
            curves[name][int(row["step"])] = row[name]
    return Result(
        run, recipe, seed, problem or (None if curves["eval/return"] else "never evaluated"), curves, arrays
    )
