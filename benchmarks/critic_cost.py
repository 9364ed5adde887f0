"""What the critic lab costs: the arrays of a 128 x 128 map, and all pictures as a share of a whole run.

python -m benchmarks.critic_cost ppo-halfcheetah "sac-pendulum steps=22000"
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import rlexp
from benchmarks.processes import python
from rlexp.critic.survey import episodes_of, survey
from rlexp.recipe.loading import amended

BLIND = ["critic.episodes=0", "eval.video=false"]


def wall_seconds(arguments, out):
    began = time.perf_counter()
    python("-m", "rlexp", "run", *arguments, "wandb.mode=offline", "--out", out)
    return time.perf_counter() - began


def map_seconds(run):
    """With the optimal value still to solve, and then with it cached."""
    agent = rlexp.load(run)
    agent.recipe = amended(agent.recipe, {"critic.resolution": 128}, ["critic"])
    with tempfile.TemporaryDirectory() as cache:
        for _ in range(2):
            began = time.perf_counter()
            episodes = episodes_of(agent)
            survey(agent, episodes, np.empty((0, episodes.points.shape[-1])), Path(cache))
            yield time.perf_counter() - began


if __name__ == "__main__":
    for arguments in map(str.split, sys.argv[1:]):
        with tempfile.TemporaryDirectory() as folder:
            wall_seconds([*arguments, *BLIND], f"{folder}/first")  # so that neither side pays for compiling
            blind = wall_seconds([*arguments, *BLIND], f"{folder}/blind")
            full = wall_seconds(arguments, f"{folder}/full")
            first, cached = map_seconds(f"{folder}/full")
        print(
            f"{' '.join(arguments)}: {blind:.0f} s blind, {full:.0f} s in full ({full / blind - 1:+.1%}). "
            f"128 x 128 arrays: {first:.1f} s, then {cached:.1f} s.",
            flush=True,
        )
