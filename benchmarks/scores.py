"""Trains shipped recipes through the CLI, and scores them in Gymnasium on reset seeds 0 to 99."""

import argparse
import json
import time
from tempfile import TemporaryDirectory

from side_by_side import python


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipes", nargs="*", default=["ppo-pendulum", "sac-pendulum", "ppo-cartpole"])
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()

    print("| Recipe | Return, by seed | Wall time, s |\n|---|---|---|")
    for recipe in options.recipes:
        returns, seconds = [], []
        for seed in range(options.seeds):
            with TemporaryDirectory() as folder:
                began = time.perf_counter()
                python("-m", "rlexp", "run", recipe, f"seed={seed}", "wandb.mode=offline", "--out", folder)
                seconds.append(f"{time.perf_counter() - began:.0f}")
                result = json.loads(python("-m", "rlexp", "eval", folder, "--episodes", 100, "--json"))
                returns.append(f"{result['return']:.1f}")
        print(f"| {recipe} | {', '.join(returns)} | {', '.join(seconds)} |", flush=True)


if __name__ == "__main__":
    main()
