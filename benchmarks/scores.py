"""Trains shipped recipes through the CLI, and scores each seed in Gymnasium from reset seeds 0, 1, ..."""

import argparse
import json
import time
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from benchmarks.processes import as_arguments, python

BLIND = {"eval.every": 0, "eval.video": False, "critic.episodes": 0, "wandb.mode": "disabled"}


def trained(recipe: str, settings: dict[str, object]) -> tuple[dict, float]:
    with TemporaryDirectory() as folder:
        began = time.perf_counter()
        python("-m", "rlexp", "run", *recipe.split(), *as_arguments(settings), "--out", folder)
        return json.loads(Path(folder, "summary.json").read_text()), time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipes", nargs="+", help="each a name, and any overrides after spaces")
    parser.add_argument("--seeds", type=int, default=10, help="trained together")
    parser.add_argument("--episodes", type=int, default=100)
    options = parser.parse_args()

    print("| Recipe | Steps | Mean return | By seed | Seconds a seed |\n|---|---|---|---|---|")
    for recipe in options.recipes:
        summary, seconds = trained(
            recipe, BLIND | {"seeds": options.seeds, "eval.episodes": options.episodes}
        )
        returns = sorted(seed["eval_return"] for seed in summary["seeds"])
        each = ", ".join(f"{value:.1f}" for value in returns)
        cells = (
            recipe,
            f"{summary['steps']:,}",
            f"{fmean(returns):.1f}",
            each,
            f"{seconds / options.seeds:.0f}",
        )
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
