"""Brings the checkpoints of earlier formats up to the current one, in memory."""

from typing import Any


def upgraded(checkpoint: dict[str, Any]) -> dict[str, Any]:
    return _from_format_1(checkpoint) if checkpoint["format"] == 1 else checkpoint


def _from_format_1(checkpoint: dict[str, Any]) -> dict[str, Any]:
    """Its one Box observation was always flattened to numbers, images included."""
    old = checkpoint["spaces"]
    part = {"path": (), "kind": "number", "shape": old["observation_shape"], "dtype": "float32"}
    actions = {key: old[f"action_{key}"] for key in ("shape", "dtype", "low", "high")}
    spaces = {
        "views": [{"key": "observation", "parts": [part]}],
        "actions": actions | {"discrete": old["discrete"]},
    }
    models = {
        seed: {
            name.replace("observations.", "perception.vectors.normalizer."): tensor
            for name, tensor in weights.items()
        }
        for seed, weights in checkpoint["models"].items()
    }
    steps = dict.fromkeys(models, checkpoint["step"])
    return checkpoint | {"spaces": spaces, "donor": None, "models": models, "steps": steps, "failures": {}}
