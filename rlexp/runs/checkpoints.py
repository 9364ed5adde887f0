"""Checkpoints: files of tensors and plain data that load with `weights_only=True`."""

import os
import sys
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import torch

from rlexp.errors import InputError
from rlexp.runs.folder import FORMAT, RunFolder, by_step, replacing
from rlexp.runs.migrations import upgraded

Checkpoint = dict[str, Any]
Which = int | Literal["best"] | None


def write_checkpoint(path: Path, content: Mapping[str, Any]) -> None:
    with replacing(path) as partial, partial.open("wb") as file:
        try:
            torch.save({"format": FORMAT, **content}, file)
        except RuntimeError as error:  # torch hides a failed write behind its failure to end the archive
            raise error.__context__ or error from None
        file.flush()
        os.fsync(file.fileno())  # or a power cut could leave an empty file under the final name


def save_checkpoint(folder: RunFolder, step: int, content: Mapping[str, Any], keep: int) -> None:
    write_checkpoint(folder.checkpoints / f"step-{step:09d}.pt", {"step": step, **content})
    # Any of a later step is a damaged one that a resume passed over.
    for old in [path for at, path in by_step(folder.checkpoints, ".pt").items() if at <= step][:-keep]:
        old.unlink()


def read_checkpoint(path: Path) -> Checkpoint | None:
    """None if the file is damaged. torch itself checks no checksum."""
    try:
        with zipfile.ZipFile(path) as archive:
            if archive.testzip():
                return None
        return upgraded(torch.load(path, map_location="cpu", weights_only=True, mmap=True))
    except PermissionError:
        raise InputError(f"Cannot read {path}: permission denied.") from None
    except Exception:  # damage surfaces as any of many types
        return None


def newest_checkpoint(folder: RunFolder) -> Checkpoint | None:
    """The newest that is whole, if the run has written any."""
    files = by_step(folder.checkpoints, ".pt").values()
    for path in reversed(files):
        if checkpoint := read_checkpoint(path):
            return checkpoint
        print(f"Warning: {path} is damaged. Falling back to the checkpoint before it.", file=sys.stderr)
    if files:
        raise InputError(f"Every checkpoint in {folder.checkpoints} is damaged.")
    return None


def load_checkpoint(folder: RunFolder, step: Which) -> Checkpoint:
    if step is None:
        if not (newest := newest_checkpoint(folder)):
            raise InputError(f"{folder.path} has no checkpoint yet.")
        return newest
    files: dict[Which, Path] = dict(by_step(folder.checkpoints, ".pt").items())
    files |= {"best": folder.best} if folder.best.exists() else {}
    if step not in files:
        raise InputError(
            f"{folder.path} has no checkpoint at step {step}. It has {', '.join(map(str, files)) or 'none'}."
        )
    if not (checkpoint := read_checkpoint(files[step])):
        raise InputError(f"{files[step]} is damaged.")
    return checkpoint
