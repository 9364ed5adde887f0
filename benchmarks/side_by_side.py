"""Times `rlexp run` and its peers in turn, and prints a table."""

import argparse
import json
import os
import shutil
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

import rlexp
from benchmarks.peers import CLASSIC, can_run
from benchmarks.processes import CORES, as_arguments, python
from benchmarks.workloads import RACE_EPISODES, RACE_PERIOD, WORKLOADS, Workload

PEERS = {"rejax": "Rejax", "sb3": "SB3", "sbx": "SBX", "torchrl": "TorchRL"}
GPU_FACTOR = 20 if shutil.which("nvidia-smi") else 1  # a GPU would end the CPU's measurement at once


class Timing(NamedTuple):
    rate: float  # steady-state steps per second, over all seeds
    startup: float  # seconds from the command to the end of the first round of updates
    megabytes: float
    cores: int
    goal_steps: int | None

    def to_goal(self, work: Workload) -> str:
        if not self.goal_steps:
            return f"not by {work.steps:,} steps"
        seconds = self.startup + (self.goal_steps - work.stride) * work.seeds / self.rate
        return f"{seconds:.1f} s, {self.goal_steps:,} steps"


class Stopwatch(rlexp.Hook):
    """A hook that notes when training begins."""

    def on_start(self, run) -> None:
        (run.path / "began").write_text(str(time.time()))


def settings_of(work: Workload) -> dict[str, object]:
    racing = work.goal is not None
    settings = {
        "env.id": work.env,
        "env.num_envs": work.envs,
        "algo.net": list(work.net),
        "algo.gamma": work.gamma,
        "algo.lr": work.lr,
        "algo.lr_schedule": "constant",
        "steps": work.steps * (1 if racing else GPU_FACTOR),
        "seeds": work.seeds,
        "precision": work.precision,
        "speed": "compiled",
        "eval.every": RACE_PERIOD * racing,
        "eval.episodes": RACE_EPISODES * racing,
        "eval.video": False,
        "critic.episodes": 0,
        "hooks": ["benchmarks.side_by_side:Stopwatch"],
    }
    if work.envs > 1 and len(CORES) > 1 and not work.env.startswith(CLASSIC):
        settings["env.workers"] = min(len(CORES), work.envs)
    if work.algo == "ppo":
        return settings | {f"algo.{key}": getattr(work, key) for key in ("rollout", "epochs", "minibatches")}
    return settings | {"algo.batch_size": work.batch, "algo.warmup": work.warmup, "buffer.size": work.buffer}


def time_rlexp(work: Workload, changes: dict[str, object]) -> Timing:
    with TemporaryDirectory() as folder:
        launched, arguments = time.time(), as_arguments(settings_of(work) | changes)
        finished = python("-m", "rlexp", "run", work.algo, *arguments, "--out", "run", folder=folder)
        run = Path(folder, "run")
        summary = json.loads((run / "summary.json").read_text())
        rows = [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]
        rate = summary["steps_per_second"]
        startup = float((run / "began").read_text()) - launched + work.stride * work.seeds / rate
    scores = [row for row in rows if "eval/return" in row]
    reached = [
        step
        for step in sorted({row["step"] for row in scores})
        if median(row["eval/return"] for row in scores if row["step"] == step) >= work.goal
    ]
    cores = max(summary["threads"], settings_of(work).get("env.workers", 0))
    return Timing(rate, startup, finished.peak_megabytes, cores, min(reached, default=None))


def time_peer(peer: str, name: str, cores: int, program: str) -> Timing:
    with TemporaryDirectory() as folder:
        launched = time.time()
        finished = python("-m", "benchmarks.peers", peer, name, cores=cores, folder=folder, program=program)
    result = json.loads(finished.output.splitlines()[-1])
    startup = result["updated_at"] - launched
    return Timing(result["rate"], startup, finished.peak_megabytes, cores, result["goal"])


def print_rows(name: str, options: argparse.Namespace) -> None:
    work, mirror = WORKLOADS[name], {"wandb.mode": options.wandb}

    def show(side: str, timing: Timing, ratio: str, startup: str) -> None:
        cells = [name, side, f"{timing.rate:,.0f}", ratio, timing.cores, startup, f"{timing.megabytes:,.0f}"]
        goal = "" if work.goal is None else timing.to_goal(work)
        print("|", *(f"{cell} |" for cell in [*cells, goal]), flush=True)

    with TemporaryDirectory() as cache:
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = cache
        # The run that fills the cache differs in all that should not matter to it.
        other = {"seed": 1, "algo.lr": 2 * work.lr, "steps": work.warmup + work.stride, "eval.episodes": 0}
        cold, ours = time_rlexp(work, mirror | other), time_rlexp(work, mirror)
    show("rlexp", ours, "", f"{cold.startup:.1f} cold, {ours.startup:.1f} warm")
    for peer in (peer for peer in options.peers if can_run(peer, work)):
        best = max(time_peer(peer, name, cores, options.python) for cores in options.cores)
        show(PEERS[peer], best, f"{ours.rate / best.rate:.2f}", f"{best.startup:.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS), help=", ".join(WORKLOADS))
    parser.add_argument("--peers", nargs="*", default=list(PEERS), choices=PEERS)
    parser.add_argument("--python", default=sys.executable, help="the interpreter that has the peers")
    parser.add_argument(
        "--cores", nargs="+", type=int, default={1, len(CORES)}, help="a peer gets the best of these"
    )
    parser.add_argument("--wandb", default="offline", choices=["offline", "disabled"])
    options = parser.parse_args()
    if unknown := set(options.workloads) - set(WORKLOADS):
        parser.error(f"no workload {', '.join(unknown)}; there are {', '.join(WORKLOADS)}")

    print("| Workload | Side | Steps/s | rlexp's lead | Cores | Start-up, s | Peak MB | To the goal |")
    print("|---" * 8 + "|")
    for name in options.workloads:
        print_rows(name, options)


if __name__ == "__main__":
    main()
