"""Times each feature through the Python API, at one size and at about ten times that. Names choose some."""

import io
import sys
import time
import timeit
from contextlib import redirect_stdout
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np

import rlexp
from rlexp.data.ferry import CrossingFerry

BARE = {"wandb.mode": "disabled", "eval.episodes": 0, "eval.video": False, "critic.episodes": 0}
STILL = {"env.id": "benchmarks.envs:Still-v0", "algo.epochs": 4}


def train(recipe: str, settings: dict, folder: str, hooks=()) -> rlexp.Run:
    with redirect_stdout(io.StringIO()):
        return rlexp.run(recipe, BARE | settings, out=folder, hooks=hooks)


def rate(recipe: str, settings: dict, folder: str) -> str:
    summary = train(recipe, {"speed": "compiled"} | settings, folder).summary
    return f"{summary['steps_per_second']:,.0f} steps/s"


def pixels(side: int, folder: str) -> str:
    return rate("ppo", STILL | {"env.kwargs.side": side, "steps": 4096}, folder)


def dict_keys(keys: int, folder: str) -> str:
    return rate("ppo", STILL | {"env.kwargs.keys": keys, "steps": 100_000}, folder)


def lattice_actions(actions: int, folder: str) -> str:
    settings = {"env.kwargs.actions": actions, "algo.exploration": "lattice", "steps": 20_000}
    return rate("ppo", STILL | settings, folder)


def apart_buffer_batch(batch: int, folder: str) -> str:
    """With no GPU, the buffer is made to take the way that it would take from host memory."""
    settings = {"algo.batch_size": batch, "algo.net": [64, 64], "buffer.device": "cpu", "steps": 2_000}
    direct = rate("sac-pendulum", settings | {"device": "cpu"}, f"{folder}/direct")
    with patch("rlexp.algos.base.ferry_between", CrossingFerry):
        return f"{rate('sac-pendulum', settings, f'{folder}/apart')}, against {direct}"


def evaluation_episodes(episodes: int, folder: str) -> str:
    agent = rlexp.load(train("ppo-pendulum", {"steps": 1}, folder))
    return f"{min(timeit.repeat(lambda: rlexp.evaluate(agent, episodes), number=1, repeat=3)):.2f} s"


class LastCheckpoint(rlexp.Hook):
    def on_iteration_end(self, run) -> None:
        self.began = time.perf_counter()

    def on_end(self, run) -> None:
        self.seconds = time.perf_counter() - self.began


def checkpoint_rows(rows: int, folder: str) -> str:
    """Rows of 24 observations, about HalfCheetah's size."""
    filling = {"env.num_envs": 100, "steps": rows, "algo.warmup": rows, "checkpoint.every": 0}
    settings = {"env.id": STILL["env.id"], "env.kwargs": {"keys": 3, "actions": 6}} | filling
    run = train("sac", settings, folder, [watch := LastCheckpoint()])
    megabytes = sum(path.stat().st_size for path in (run.path / "checkpoints").iterdir()) / 1e6
    return f"{watch.seconds:.2f} s, {megabytes:,.0f} MB"


def act_width(width: int, folder: str) -> str:
    agent = rlexp.load(train("ppo-pendulum", {"steps": 1, "algo.net": [width, width]}, folder))
    observation = np.zeros(3, np.float32)
    return f"{min(timeit.repeat(lambda: agent.act(observation), number=1000, repeat=3)) * 1000:.0f} µs"


SIZES = {
    pixels: (26, 84),
    dict_keys: (3, 30),
    lattice_actions: (4, 40),
    apart_buffer_batch: (256, 2560),
    evaluation_episodes: (20, 200),
    checkpoint_rows: (100_000, 1_000_000),
    act_width: (64, 640),
}

if __name__ == "__main__":
    print("| Feature | Size | Time | Size | Time |\n|---|---|---|---|---|")
    for feature, sizes in SIZES.items():
        if feature.__name__ in sys.argv[1:] or not sys.argv[1:]:
            cells = [feature.__name__]
            for size in sizes:
                with TemporaryDirectory() as folder:
                    cells += [f"{size:,}", feature(size, folder)]
            print(f"| {' | '.join(cells)} |", flush=True)
