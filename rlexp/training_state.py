"""One agent's whole training state, as a checkpoint holds it."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from rlexp.algos import Algorithm
from rlexp.envs.host import HostEnv
from rlexp.errors import InputError


def _tensors(algorithm: Algorithm) -> dict[str, Tensor]:
    """Batches in transit are empty between iterations, and the schedule's length follows `steps`."""
    state = algorithm.state().items()
    return {
        name: t.detach()
        for name, t in state
        if not name.startswith("ferry.") and not name.endswith(".total_updates")
    }


def _columns(algorithm: Algorithm, rows: int) -> dict[str, Tensor]:
    return {name: column[:rows] for name, column in algorithm.buffer.rows.flatten_keys().items()}


def save_state(algorithm: Algorithm) -> dict[str, Any]:
    env, filled = algorithm.experience.env, int(algorithm.buffer.written)
    return {
        "tensors": {name: tensor.to("cpu", copy=True) for name, tensor in _tensors(algorithm).items()},
        # torch.save writes all the memory behind a view. Through NumPy there is just the view, with no copy.
        "rows": {
            name: torch.from_numpy(column.numpy(force=True))
            for name, column in _columns(algorithm, filled).items()
        },
        "envs": env.snapshot() if isinstance(env, HostEnv) else None,
    }


def load_state(algorithm: Algorithm, saved: Mapping[str, Any], seed: int) -> bool:
    """Returns whether the envs stand where they stood. If not, they have begun fresh episodes."""
    pairs = (
        (_tensors(algorithm), saved["tensors"]),
        (_columns(algorithm, len(saved["rows"]["action"])), saved["rows"]),
    )
    for ours, theirs in pairs:
        shapes = [{(name, tuple(tensor.shape)) for name, tensor in side.items()} for side in (ours, theirs)]
        if different := sorted(shapes[0] ^ shapes[1]):
            raise InputError(
                f"The checkpoint does not fit the run's recipe and code any more: see {different[0][0]}."
            )
        for name, tensor in ours.items():
            tensor.copy_(theirs[name])

    env = algorithm.experience.env
    if not isinstance(env, HostEnv) or env.restore(saved["envs"]):
        return True
    env.start_afresh(seed, int(algorithm.buffer.written))
    algorithm.cut_episodes()
    return False
