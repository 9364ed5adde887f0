"""The run folder: the record of a run, which W&B only mirrors."""

import fcntl
import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any, Self

from rlexp.errors import InputError
from rlexp.recipe import Recipe, load_recipe

FORMAT = 2
LOCK, PARTIAL = ".lock", ".partial-"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A place to write that becomes `path` only when the writing has succeeded."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{PARTIAL}{os.getpid()}-{path.name}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def refuse_if_taken(out: Path) -> None:
    try:
        taken = out.exists() and (
            not out.is_dir() or any(not path.name.startswith((LOCK, PARTIAL)) for path in out.iterdir())
        )
    except OSError as error:
        raise InputError(f"Cannot start a run in {out}: {error.strerror}.") from None
    if taken:
        resume = f", or go on with `rlexp resume {out}`" if (out / "recipe.yaml").exists() else ""
        raise InputError(
            f"{out} already exists, and a run never overwrites anything. Choose another --out{resume}."
        )


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.recipe, self.summary, self.metrics = (
            path / "recipe.yaml",
            path / "summary.json",
            path / "metrics.jsonl",
        )
        self.checkpoints, self.best = path / "checkpoints", path / "best.pt"
        self.media, self.critic = path / "media", path / "critic"

    @classmethod
    def create(cls, recipe: Recipe, out: Path | None, cleanup: ExitStack) -> Self:
        """It stays locked until `cleanup` closes."""
        try:
            out = out or _new_default_folder(recipe.name)
            out.mkdir(parents=True, exist_ok=True)
            folder = cleanup.enter_context(cls(out.resolve()).locked())
            refuse_if_taken(out)
            folder.write_recipe(recipe)
        except OSError as error:
            raise InputError(f"Cannot start a run in {out or 'runs'}: {error.strerror}.") from None
        return folder

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> Self:
        folder = cls(Path(os.path.expanduser(path)).resolve())  # noqa: PTH111 (Path's own raises on an unknown user)
        if not (os.path.isfile(folder.summary) or os.path.isfile(folder.recipe)):  # noqa: PTH113 (never raises)
            inside = sorted(Path(path).glob("*/summary.json")) if os.path.isdir(path) else []  # noqa: PTH112
            hint = f" Did you mean {str(inside[-1].parent)!r}?" if inside else ""
            raise InputError(f"{path} is not a run folder: it has no summary.json.{hint}")
        if (version := folder.read_summary().get("format", FORMAT)) not in range(1, FORMAT + 1):
            raise InputError(
                f"{path} has format {version}, and this rlexp reads up to {FORMAT}. Upgrade rlexp."
            )
        return folder

    @contextmanager
    def locked(self) -> Iterator[Self]:
        """The system lets go of the lock when its process ends, however it ends."""
        with ExitStack() as stack:
            try:
                fcntl.flock(stack.enter_context((self.path / LOCK).open("a")), fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError(f"Another process is writing {self.path}.") from None
            except OSError as error:
                raise InputError(f"Cannot write to {self.path}: {error.strerror}.") from None
            yield self

    def pictures_of(self, seed: int, first_seed: int) -> Self:
        """Where a seed's media/ and critic/ are."""
        return self if seed == first_seed else type(self)(self.path / f"seed-{seed}")

    def write_recipe(self, recipe: Recipe) -> None:
        with replacing(self.recipe) as partial:
            partial.write_text(recipe.to_yaml(), encoding="utf-8")

    def settle_metrics(self) -> int:
        """Puts the rows on the disk for good, and returns their length in bytes."""
        with self.metrics.open("ab") as file:
            os.fsync(file.fileno())
            return file.tell()

    def rewind(self, step: int, metrics_bytes: int) -> None:
        """Drops what was written after a checkpoint, since the run is about to write it again."""
        os.truncate(self.metrics, min(metrics_bytes, self.settle_metrics()))
        later = [path for at, path in self.surveys().items() if at > step]
        for path in [*later, *self.path.rglob(f"{PARTIAL}*")]:
            path.unlink(missing_ok=True)

    def read_recipe(self) -> Recipe:
        return load_recipe(self.recipe)

    def read_summary(self) -> dict[str, Any]:
        """Empty if the run was killed before it wrote one."""
        try:
            return dict(json.loads(self.summary.read_bytes())) if self.summary.exists() else {}
        except (ValueError, TypeError, OSError) as error:
            raise InputError(
                f"{self.summary} cannot be read: {error}. Delete it, and `rlexp resume` writes it anew."
            ) from None

    def write_summary(self, summary: Mapping[str, Any]) -> None:
        with replacing(self.summary) as partial:
            partial.write_text(json.dumps({"format": FORMAT, **summary}, indent=2) + "\n")

    def append_metrics(self, row: Mapping[str, float]) -> None:
        with self.metrics.open("a") as file:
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
    parent = Path("runs", re.sub(r"[^\w-]+", "-", name)[:100])
    stamp = f"{datetime.now():%Y%m%d-%H%M%S}"
    for attempt in count(1):
        path = parent / (stamp if attempt == 1 else f"{stamp}-{attempt}")
        try:
            path.mkdir(parents=True)
        except FileExistsError:
            continue
        break
    return path
