"""Resident and CUDA memory over many runs in one process.

python -m benchmarks.memory 100 traced
"""

import io
import resource
import sys
import tempfile
from contextlib import redirect_stdout
from pathlib import Path

import torch

import rlexp

STEPS = {"ppo": 2048, "sac": 540, "td3": 1040}


def megabytes():
    resident = int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()
    cuda = (torch.cuda.memory_allocated(), torch.cuda.memory_reserved()) if torch.cuda.is_available() else ()
    return [round(size / 1e6) for size in (resident, *cuda)]


if __name__ == "__main__":
    runs, speed = int(sys.argv[1]), sys.argv[2]
    for number in range(1, runs + 1):
        algo = list(STEPS)[number % len(STEPS)]
        settings = {"steps": STEPS[algo], "seed": number, "speed": speed, "wandb.mode": "offline"}
        # Every fifth draws its figure and films, which take longer than its training.
        pictures = (
            {"eval.video_seconds": 1} if number % 5 == 0 else {"eval.video": False, "critic.episodes": 0}
        )
        reports = {"eval": {"every": 0, "episodes": 2}, "critic": {"every": 0, "resolution": 16}}
        with tempfile.TemporaryDirectory() as folder, redirect_stdout(io.StringIO()):
            rlexp.run(f"{algo}-pendulum", settings | reports | pictures, out=folder)
        if number == 5 or number % 10 == 0:
            print(f"After run {number}: {megabytes()} MB", flush=True)
