"""Run folders with chosen scores."""

import json
from pathlib import Path

from rlexp.recipe import load_recipe
from rlexp.runs.folder import RunFolder


def write_run(path, scores, overrides=None, recipe="ppo-pendulum", status="finished", rows=4):
    """Each seed's evaluations climb evenly from 0 to its score, one every 100 steps and 2 seconds."""
    folder, resolved = RunFolder(Path(path)), load_recipe(recipe, {"seeds": len(scores)} | (overrides or {}))
    folder.write_recipe(resolved)
    seeds = dict(enumerate(scores, resolved.seed))
    failed = [{"seed": seed, "failure": "NaN."} for seed, score in seeds.items() if score is None]
    folder.write_summary({"status": status, "seeds": failed})
    lines = [
        {"seed": seed, "step": 100 * row, "time/elapsed": 2 * row, "critic/bias": 1 / row}
        | dict.fromkeys(("eval/return", "train/return"), (score or 0) * row / rows)
        for row in range(1, rows + 1)
        for seed, score in seeds.items()
    ]
    folder.metrics.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return resolved
