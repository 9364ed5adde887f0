"""How often `compare`'s 95% interval holds the true IQM, and how long `compare` takes on 500 runs.

python -m benchmarks.comparing
"""

import subprocess
import sys
import tempfile
import time

import numpy as np

from rlexp.compare.statistics import interval, iqm
from tests.compare.made_up import write_run

EXPERIMENTS = 2000
RANDOM = np.random.default_rng(0)
SCORES = {
    "normal": lambda size: RANDOM.normal(size=size),
    "skewed (log-normal)": lambda size: RANDOM.lognormal(size=size),
    "one seed in five fails": lambda size: RANDOM.normal(size=size) - 10 * (RANDOM.random(size) < 0.2),
}

if __name__ == "__main__":
    for name, draw in SCORES.items():
        truth, shares = iqm(draw(4_000_000)), []
        for seeds in (5, 10, 30):
            low, high = np.concatenate([interval(draw((100, seeds))) for _ in range(EXPERIMENTS // 100)], 1)
            shares.append(f"{np.mean((low <= truth) & (truth <= high)):.0%}")
        print(f"| {name} | {' | '.join(shares)} |")

    for groups in (10, 100):
        with tempfile.TemporaryDirectory() as folder:
            for run in range(500):
                settings = {"seed": run, "algo.lr": 1e-3 * (1 + run % groups)}
                write_run(f"{folder}/{run}", [RANDOM.normal()], settings, rows=110)
            began = time.perf_counter()
            command = [sys.executable, "-m", "rlexp", "compare", folder, "--out", f"{folder}/out"]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            print(f"500 runs in {groups} groups, with the page: {time.perf_counter() - began:.1f} s")
