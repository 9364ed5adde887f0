"""Random streams that leave the caller's own untouched."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torchrl.checkpoint import GlobalRNGState


@contextmanager
def random_state_kept() -> Iterator[None]:
    generators = GlobalRNGState()
    saved = generators.state_dict()
    try:
        yield
    finally:
        generators.load_state_dict(saved)


@contextmanager
def seeded(seed: int, purpose: str) -> Iterator[None]:
    """Seeds torch, and the global Python and NumPy generators that some envs draw from."""
    with random_state_kept():
        random.seed(f"{purpose} {seed}")
        np.random.seed(random.getrandbits(32))
        torch.manual_seed(random.getrandbits(63))
        yield
