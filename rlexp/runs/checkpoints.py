"""Checkpoints: files of tensors and plain data, named by step, that load with `weights_only=True`."""

from collections.abc import Mapping
from typing import Any

import torch

from rlexp.errors import InputError
from rlexp.runs.folder import FORMAT, RunFolder, by_step, replacing
from rlexp.runs.migrations import upgraded


def save_checkpoint(folder: RunFolder, step: int, content: Mapping[str, Any], keep: int) -> None:
    with replacing(folder.checkpoints / f"step-{step:09d}.pt") as partial:
        torch.save({"format": FORMAT, "step": step, **content}, partial)
    for old in list(by_step(folder.checkpoints, ".pt").values())[:-keep]:
        old.unlink()


def load_checkpoint(folder: RunFolder, step: int | None) -> dict[str, Any]:
    """The checkpoint of `step`, or the newest."""
    files = by_step(folder.checkpoints, ".pt")
    if not files:
        raise InputError(f"{folder.path} has no checkpoint yet.")
    if step is not None and step not in files:
        raise InputError(
            f"{folder.path} has no checkpoint at step {step}. It has {', '.join(map(str, files))}."
        )
    path = files[max(files) if step is None else step]
    return upgraded(torch.load(path, map_location="cpu", weights_only=True))
