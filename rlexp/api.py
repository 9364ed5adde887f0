"""`rlexp.run`. It checks what it can before torch is imported, so a typo is refused at once."""

import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rlexp.hooks import Hook
from rlexp.recipe import load_recipe
from rlexp.runs.folder import refuse_if_taken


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

    from rlexp.train import train

    folder = train(resolved, path, started, hooks)
    return Run(folder.path, folder.read_summary())
