"""The run folder: the record of a run, which W&B only mirrors."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any, Self

from rlexp.errors import InputError
from rlexp.recipe import Recipe, load_recipe

FORMAT = 2


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A place to write that becomes `path` only when the writing has succeeded."""
    path.parent.mkdir(exist_ok=True)
    partial = path.with_name(f".partial-{os.getpid()}-{path.name}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def refuse_if_taken(out: Path) -> None:
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} already exists, and a run never overwrites anything. Choose another --out.")


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.checkpoints = path / "checkpoints"
        self.media = path / "media"
        self.critic = path / "critic"

    @classmethod
    def create(cls, recipe: Recipe, out: Path | None) -> Self:
        try:
            if out is None:
                out = _new_default_folder(recipe.name)
            out.mkdir(parents=True, exist_ok=True)
            # Exclusive, so that of two runs started into one folder only one goes on.
            with (out / "recipe.yaml").open("x", encoding="utf-8") as file:
                file.write(recipe.to_yaml())
        except OSError as error:
            raise InputError(f"Cannot start a run in {out or 'runs'}: {error.strerror}.") from None
        return cls(out.resolve())

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> Self:
        folder = cls(Path(path).expanduser().resolve())
        if not (folder.path / "summary.json").is_file():
            inside = sorted(Path(path).glob("*/summary.json"))
            hint = f" Did you mean {str(inside[-1].parent)!r}?" if inside else ""
            raise InputError(f"{path} is not a run folder: it has no summary.json.{hint}")
        if (version := folder.read_summary().get("format")) not in range(1, FORMAT + 1):
            raise InputError(
                f"{path} has format {version}, and this rlexp reads up to {FORMAT}. Upgrade rlexp."
            )
        return folder

    def read_recipe(self) -> Recipe:
        return load_recipe(self.path / "recipe.yaml")

    def read_summary(self) -> dict[str, Any]:
        return json.loads((self.path / "summary.json").read_bytes())

    def write_summary(self, summary: Mapping[str, Any]) -> None:
        with replacing(self.path / "summary.json") as partial:
            partial.write_text(json.dumps({"format": FORMAT, **summary}, indent=2) + "\n")

    def append_metrics(self, row: Mapping[str, float]) -> None:
        with (self.path / "metrics.jsonl").open("a") as file:
            file.write(json.dumps(row) + "\n")

    def media_file(self, kind: str, step: int, suffix: str) -> Path:
        return self.media / f"{kind}-{step:09d}{suffix}"

    def survey_file(self, step: int) -> Path:
        return self.critic / f"step-{step:09d}.npz"

    def surveys(self) -> dict[int, Path]:
        return by_step(self.critic, ".npz")


def by_step(folder: Path, suffix: str) -> dict[int, Path]:
    named = ((path.stem.removeprefix("step-"), path) for path in folder.glob(f"step-*{suffix}"))
    return dict(sorted((int(digits), path) for digits, path in named if digits.isdecimal()))


def _new_default_folder(name: str) -> Path:
    parent = Path("runs", re.sub(r"[^\w-]+", "-", name))
    stamp = f"{datetime.now():%Y%m%d-%H%M%S}"
    for attempt in count(1):
        path = parent / (stamp if attempt == 1 else f"{stamp}-{attempt}")
        try:
            path.mkdir(parents=True)
        except FileExistsError:
            continue
        break
    return path
