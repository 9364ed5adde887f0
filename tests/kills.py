"""Kills runs at random moments, resumes them, and compares them with runs left alone.

`python -m tests.kills 100` is the soak; the tests run a few. Forking saves importing torch each time.
"""

import os
import random
import shutil
import signal
import sys
import tempfile
import time
import traceback
from contextlib import redirect_stdout
from itertools import cycle
from pathlib import Path

import torch

import rlexp
import rlexp.train
from tests.helpers import QUIET, SMALL, assert_identical, untimed

CASES = [("ppo", 3), ("sac", 1), ("td3", 3), ("ppo", 1), ("sac", 3), ("td3", 1)]
SETTINGS = {
    "ppo": {"steps": 4000, "algo.net": [8], "checkpoint.every": 400, "eval.every": 900},
    "sac": {"steps": 300, "checkpoint.every": 40, "eval.every": 70, "buffer.size": 150, "algo.n_step": 2},
    "td3": {"steps": 300, "checkpoint.every": 40, "eval.every": 70, "algo.noise": "ou"},
}


def start(algo, seeds, backend, out):
    if pid := os.fork():
        return pid
    try:
        with Path(os.devnull).open("w") as nowhere, redirect_stdout(nowhere):
            own = {"seeds": seeds, "env.backend": backend, "env.kwargs.max_episode_steps": 30}
            if Path(out, "recipe.yaml").exists():
                rlexp.resume(out)
            else:
                rlexp.run(f"{algo}-pendulum", QUIET | SMALL[algo] | SETTINGS[algo] | own, out=out)
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def wait_for_a_new_summary(out, pid):
    """A run writes one as it starts to train."""
    summary = Path(out, "summary.json")
    before = summary.exists() and summary.stat().st_mtime_ns
    while (summary.exists() and summary.stat().st_mtime_ns) == before:
        if os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            return
        time.sleep(0.002)


def outcome(out):
    newest = torch.load(max(Path(out, "checkpoints").glob("step-*")), weights_only=True)
    best = torch.load(Path(out, "best.pt"), weights_only=True)
    state = {seed: saved["tensors"] | saved["rows"] for seed, saved in newest["training"]["seeds"].items()}
    return {"state": state, "models": newest["models"], "best": best["models"]}


def main(kills, seed=0):
    torch.set_num_threads(1)
    rlexp.run("ppo-pendulum", QUIET | SMALL["ppo"], out="warm")  # imports all that a run needs
    generator, alone, done, runs = random.Random(seed), {}, 0, 0
    for algo, seeds in cycle(CASES):
        if done >= kills and runs >= min(kills, len(CASES)):
            break
        case = algo, seeds, generator.choice(["tensor", "gymnasium"])
        name = "-".join(map(str, case))
        if case not in alone:
            wait_for_a_new_summary(name, pid := start(*case, name))
            began = time.perf_counter()
            assert os.waitpid(pid, 0)[1] == 0
            alone[case] = time.perf_counter() - began
        for _ in range(1 if kills <= len(CASES) else 3):
            wait_for_a_new_summary("killed", pid := start(*case, "killed"))
            time.sleep(generator.uniform(0, alone[case] * (0.8 if kills <= len(CASES) else 0.5)))
            os.kill(pid, signal.SIGKILL)
            status = os.waitpid(pid, 0)[1]
            assert status in (0, signal.SIGKILL)
            done += status == signal.SIGKILL
        assert os.waitpid(start(*case, "killed"), 0)[1] == 0
        assert_identical(outcome("killed"), outcome(name))
        assert untimed("killed") == untimed(name), name
        shutil.rmtree("killed")
        runs += 1
    print(f"{done} kills in {runs} runs, each of which ended identical to a run left alone.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main(*map(int, sys.argv[1:]))
