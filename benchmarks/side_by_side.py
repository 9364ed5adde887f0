"""Times `rlexp run` and Stable-Baselines3 in turn, each in a process of its own, and prints a table."""

import argparse
import json
import os
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import torch
from workloads import WORKLOADS

GPU_STEPS_FACTOR = 20  # a GPU would finish the CPU's measurement in under a second


def python(*arguments: object) -> str:
    environment = os.environ | {"WANDB_ERROR_REPORTING": "false"}
    command = [sys.executable, *map(str, arguments)]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    if result.returncode:
        sys.exit(result.stderr)
    return result.stdout


def time_rlexp(name: str, options: argparse.Namespace) -> dict:
    work = WORKLOADS[name]
    settings = {
        "env.id": work.env,
        "env.num_envs": work.envs,
        "algo.net": list(work.net),
        "steps": work.steps * (GPU_STEPS_FACTOR if torch.cuda.is_available() else 1),
        "speed": options.speed,
        "wandb.mode": options.wandb,
        "eval.every": 0,
        "eval.video": False,
        "critic.episodes": 0,
        "seeds": options.seeds,
    }
    if work.algo == "ppo":
        settings |= {f"algo.{key}": getattr(work, key) for key in ("rollout", "epochs", "minibatches")}
    else:
        settings |= {"algo.batch_size": work.batch, "algo.warmup": work.warmup, "buffer.size": work.buffer}
    with TemporaryDirectory() as folder:
        python("-m", "rlexp", "run", work.algo, *(f"{k}={v}" for k, v in settings.items()), "--out", folder)
        return json.loads(Path(folder, "summary.json").read_text())


def time_sb3(name: str, threads: int) -> float:
    with TemporaryDirectory() as folder:
        return float(python(Path(__file__).with_name("time_sb3.py"), name, threads, folder).split()[-1])


def table_row(name: str, options: argparse.Namespace) -> str:
    ours, theirs = [], defaultdict(list)
    for _ in range(options.repeats):  # in turn, so that a slow spell of the machine hits both sides
        ours.append(time_rlexp(name, options))
        for threads in {1, min(torch.get_num_threads(), 4)}:
            theirs[threads].append(time_sb3(name, threads))
    rates = [summary["steps_per_second"] for summary in ours]
    best = max(theirs, key=lambda threads: median(theirs[threads]))
    cells = [
        name,
        f"{_spread(rates)}, {ours[0]['device']}, {_threads(ours[0]['threads'])}",
        f"{_spread(theirs[best])}, {_threads(best)}",
        f"{median(rates) / median(theirs[best]):.2f}x",
        ", then ".join(f"{summary['startup_seconds']:.0f} s" for summary in ours[:2]),
    ]
    return f"| {' | '.join(cells)} |"


def _spread(rates: list[float]) -> str:
    return f"{median(rates):,.0f} ({min(rates):,.0f} to {max(rates):,.0f})"


def _threads(count: int) -> str:
    return f"{count} thread{'s' * (count > 1)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=["ppo-small", "sac"], help=", ".join(WORKLOADS))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--seeds", type=int, default=1, help="trained together by rlexp; SB3 trains one")
    parser.add_argument("--speed", default="compiled", choices=["eager", "traced", "compiled"])
    parser.add_argument("--wandb", default="offline", choices=["offline", "disabled"])
    options = parser.parse_args()
    if unknown := set(options.workloads) - set(WORKLOADS):
        parser.error(f"no workload {', '.join(unknown)}; there are {', '.join(WORKLOADS)}")

    print("| Workload | rlexp, steps/s | SB3, steps/s | Ratio | rlexp start-up |\n|---|---|---|---|---|")
    for name in options.workloads:
        with TemporaryDirectory() as cache:  # the first repeat starts cold
            os.environ["TORCHINDUCTOR_CACHE_DIR"] = cache
            print(table_row(name, options), flush=True)


if __name__ == "__main__":
    main()
