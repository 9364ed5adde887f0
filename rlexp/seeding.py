"""Random streams that leave the caller's own untouched."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torchrl.checkpoint import GlobalRNGState


def random_state() -> dict[str, Any]:
    return GlobalRNGState().state_dict()


def restore_random_state(saved: dict[str, Any]) -> None:
    """The state of GPUs that this machine lacks is left out."""
    gpus = {"torch_cuda": saved["torch_cuda"][: torch.cuda.device_count()]} if "torch_cuda" in saved else {}
    GlobalRNGState().load_state_dict({key: state for key, state in (saved | gpus).items() if len(state)})


@contextmanager
def random_state_kept() -> Iterator[None]:
    saved = random_state()
    try:
        yield
    finally:
        restore_random_state(saved)


@contextmanager
def seeded(seed: int, purpose: str) -> Iterator[None]:
    """Seeds torch, and the global Python and NumPy generators that some envs draw from."""
    with random_state_kept():
        random.seed(f"{purpose} {seed}")
        np.random.seed(random.getrandbits(32))
        torch.manual_seed(random.getrandbits(63))
        yield
