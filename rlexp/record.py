"""A run in progress: its seeds, and all that is written about them."""

import platform
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from importlib.metadata import version
from typing import Any

from rlexp import __version__
from rlexp.algos import Algorithm
from rlexp.blueprint import Blueprint
from rlexp.envs.source import EnvSource
from rlexp.hooks import Hook
from rlexp.lane import Lane
from rlexp.pictures import Pictures
from rlexp.runs.checkpoints import Checkpoint, read_checkpoint, save_checkpoint, write_checkpoint
from rlexp.runs.folder import RunFolder
from rlexp.seeding import random_state
from rlexp.studio import Studio
from rlexp.tracking.console import say, warn
from rlexp.tracking.wandb import Mode, WandbMirror, new_run_ids


class Record:
    def __init__(
        self,
        blueprint: Blueprint,
        folder: RunFolder,
        source: EnvSource,
        algorithms: Sequence[Algorithm],
        hooks: Sequence[Hook],
        studio: Studio,
        facts: Mapping[str, Any],
        started: float,
    ) -> None:
        """`facts` go into the summary. `started` is when the caller began, on `time.perf_counter`."""
        self.blueprint, self.recipe, self.folder, self.started = blueprint, blueprint.recipe, folder, started
        ids = folder.read_summary().get("wandb_ids") or new_run_ids(len(algorithms))
        timing: dict[str, Any] = {
            "steps_per_second": None,
            "startup_seconds": None,
            "wall_seconds": None,
            "seeds": [],
        }
        self.summary = {
            "status": "running",
            "steps": 0,
            **timing,
            **facts,
            "versions": _versions(),
        }
        seeds = range(self.recipe.seed, self.recipe.seed + len(algorithms))
        self.mirror = WandbMirror(self.recipe, folder.path, dict(zip(seeds, ids, strict=True)))
        self.pictures = Pictures(folder, self.mirror, studio, self.recipe.seed)
        self.lanes = [
            Lane(self.recipe, seed, folder.path, source, algorithm, hooks, self._write_row, self.pictures)
            for seed, algorithm in zip(seeds, algorithms, strict=True)
        ]
        self._last_healthy: dict[str, dict[int, Any]] = {"models": {}, "steps": {}}
        self._best: dict[str, dict[int, Any]] = {"models": {}, "steps": {}, "returns": {}}
        self._best_is_new = False

    def open(self, wandb_mode: tuple[Mode, str], cleanup: ExitStack) -> None:
        self.write_summary()
        cleanup.callback(self._close)
        self.mirror.start(*wandb_mode)

    @property
    def healthy(self) -> list[Lane]:
        return [lane for lane in self.lanes if not lane.failure]

    @property
    def elapsed(self) -> float:
        return time.perf_counter() - self.started

    def restore(self, checkpoint: Checkpoint | None) -> None:
        """Takes up from the checkpoint, and forgets what was recorded after it."""
        if self.folder.best.exists() and (best := read_checkpoint(self.folder.best)):
            self._best = {key: best[key] for key in self._best}
        training: dict[str, Any] = checkpoint["training"] if checkpoint else {"metrics_bytes": 0}
        if checkpoint:
            self._last_healthy = {key: checkpoint[key] for key in self._last_healthy}
            self.started -= training["elapsed"]
            self.summary["steps_per_second"] = training["steps_per_second"]
            for lane in self.lanes:
                lane.iteration, lane.failure = training["iteration"], checkpoint["failures"].get(lane.seed)
            if not all([lane.load(training["seeds"][lane.seed]) for lane in self.healthy]):  # noqa: C419
                warn(f"{self.recipe.env.id} cannot be put back mid-episode, so its episodes start afresh.")
            say(f"Resuming {self.folder.path} from step {checkpoint['step']:,}.")
        self.folder.rewind(self.lanes[0].steps, training["metrics_bytes"])

    def note_evaluation(self, lane: Lane, weights: Mapping[str, Any]) -> None:
        best, score = self._best, lane.metrics["eval/return"]
        if score > best["returns"].get(lane.seed, -float("inf")):
            best["models"][lane.seed], best["steps"][lane.seed], best["returns"][lane.seed] = (
                dict(weights),
                lane.steps,
                score,
            )
            self._best_is_new = True

    def save_best(self) -> None:
        if self._best_is_new:
            write_checkpoint(self.folder.best, self.blueprint.as_dict() | self._best | {"failures": {}})
            self._best_is_new = False

    def save(self) -> None:
        """A seed that has failed keeps the weights of its last healthy checkpoint."""
        if not (lanes := self.healthy):
            return
        self.save_best()
        for lane in lanes:
            self._last_healthy["models"][lane.seed] = dict(lane.snapshot().model.state_dict())
            self._last_healthy["steps"][lane.seed] = lane.steps
        training = {
            "iteration": lanes[0].iteration,
            "seeds": {lane.seed: lane.save() for lane in lanes},
            "random": random_state(),
            "metrics_bytes": self.folder.settle_metrics(),
            "elapsed": self.elapsed,
            "steps_per_second": self.summary["steps_per_second"],
        }
        failures = {lane.seed: lane.failure for lane in self.lanes if lane.failure}
        content = self.blueprint.as_dict() | self._last_healthy | {"failures": failures, "training": training}
        save_checkpoint(self.folder, lanes[0].steps, content, self.recipe.checkpoint.keep)

    def write_summary(self) -> None:
        seeds = [
            {"seed": lane.seed, "eval_return": None, "failure": lane.failure}
            if lane.failure
            else {"seed": lane.seed, "eval_return": lane.metrics.get("eval/return")}
            for lane in self.lanes
        ]
        self.summary |= {
            "steps": max(lane.steps for lane in self.lanes),
            "seeds": seeds,
            "wall_seconds": self.elapsed,
        }
        self.folder.write_summary(self.summary | {"wandb_ids": list(self.mirror.ids.values())})

    def _write_row(self, seed: int, step: int, metrics: Mapping[str, float]) -> None:
        self.folder.append_metrics({"seed": seed, "step": step, **metrics})
        self.mirror.log(seed, step, metrics)

    def _close(self) -> None:
        finished = self.summary["status"] == "finished"
        failed = {lane.seed for lane in self.lanes if lane.failure or not finished}
        with suppress(OSError):  # a full disk has been reported already, and the old summary is whole
            self.write_summary()
        self.mirror.finish(failed, hurry=self.summary["status"] == "interrupted")


def _versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("torch", "torchrl", "tensordict", "gymnasium")}
    return {"rlexp": __version__, "python": platform.python_version(), **libraries}
