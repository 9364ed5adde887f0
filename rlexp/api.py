"""`rlexp.run` and `rlexp.resume`. They check what they can before the slow import of torch."""

import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rlexp.garbage import lasting_imports
from rlexp.hooks import Hook
from rlexp.recipe import Recipe, load_recipe
from rlexp.recipe.loading import amended
from rlexp.runs.folder import RunFolder, refuse_if_taken

CHANGEABLE = (
    "steps",
    "device",
    "speed",
    "threads",
    "buffer.device",
    "env.workers",
    "env.import_from",
    "hooks",
    "log",
    "eval",
    "critic",
    "checkpoint",
    "wandb",
)


@dataclass(frozen=True)
class Run:
    """A finished run: its folder, and the content of its summary.json."""

    path: Path
    summary: dict[str, Any]

    def __fspath__(self) -> str:
        return str(self.path)


def run(
    recipe: str | os.PathLike[str],
    overrides: Mapping[str, Any] | None = None,
    *,
    out: str | os.PathLike[str] | None = None,
    hooks: Sequence[Hook] = (),
) -> Run:
    """Trains a shipped recipe or a YAML file, into `out` or runs/<recipe>/<time>."""
    started = time.perf_counter()
    resolved = load_recipe(recipe, overrides)
    path = None if out is None else Path(out).expanduser()
    if path:
        refuse_if_taken(path)

    return _train(resolved, path, hooks, started)


def resume(
    run: str | os.PathLike[str], overrides: Mapping[str, Any] | None = None, *, hooks: Sequence[Hook] = ()
) -> Run:
    """Goes on from a run's newest whole checkpoint. A higher `steps` extends a finished run."""
    started = time.perf_counter()
    with RunFolder.open(run).locked() as folder:
        recorded, summary = folder.read_recipe(), folder.read_summary()
        recipe = amended(recorded, overrides or {}, CHANGEABLE)
        if summary.get("status") == "finished" and recipe.steps == recorded.steps == min(
            recipe.steps, summary["steps"]
        ):
            print(f"{folder.path} has finished its {summary['steps']:,} steps. A higher steps=N extends it.")
            return Run(folder.path, summary)
        return _train(recipe, folder, hooks, started)


def _train(recipe: Recipe, out: Path | RunFolder | None, hooks: Sequence[Hook], started: float) -> Run:
    with lasting_imports():
        from rlexp.train import Order, train

    (folder,) = train([Order(recipe, out, hooks)], started)
    return Run(folder.path, folder.read_summary())
