"""The one training loop."""

import platform
import signal
import time
from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from torchrl.checkpoint import StopOnSignal

from rlexp import __version__
from rlexp.accelerate.runner import Runner
from rlexp.build import build_algorithm, build_runner, choose_device
from rlexp.critic.value_map import map_dims
from rlexp.envs.source import EnvSource
from rlexp.recipe import Recipe
from rlexp.recipe.schema import Periodic
from rlexp.reports import Reporter
from rlexp.runs.folder import RunFolder
from rlexp.seeding import seeded
from rlexp.tracking.clock import Clock
from rlexp.tracking.console import Display, say
from rlexp.tracking.wandb import WandbMirror, choose_mode

LOGS_PER_RUN, REPORTS_PER_RUN = 100, 5  # what `every: auto` means


def train(recipe: Recipe, out: Path | None, started: float) -> RunFolder:
    """`started` is when the caller began, on `time.perf_counter`."""
    with ExitStack() as cleanup:
        # All that can refuse the input comes before the folder, so a refusal leaves nothing behind.
        cleanup.enter_context(seeded(recipe.seed, "training"))
        device, source = choose_device(recipe.device), EnvSource(recipe.env)
        map_dims(source, recipe.critic.dims)
        algorithm = build_algorithm(recipe, source, device, cleanup)
        wandb_mode = choose_mode(recipe.wandb.mode)
        total = algorithm.iterations * algorithm.steps_per_iteration
        say(f"{recipe.name}: {total:,} steps of {recipe.env.id} ({source.backend} backend) on {device}.")
        runner = build_runner(algorithm, recipe.speed, say)

        folder = RunFolder.create(recipe, out)
        summary: dict[str, Any] = {
            "status": "running",
            "steps": 0,
            "steps_per_second": None,
            "startup_seconds": None,
            "wall_seconds": None,
            "seeds": [{"seed": recipe.seed, "eval_return": None}],
            "device": str(device),
            "speed": runner.mode,
            "backend": source.backend,
            "threads": torch.get_num_threads(),
            "versions": _versions(),
        }
        folder.write_summary(summary)
        try:
            mirror = WandbMirror(recipe, folder.path, *wandb_mode)
            cleanup.callback(lambda: mirror.finish(failed=summary["status"] != "finished"))
            reporter = Reporter(recipe, source, algorithm, folder, mirror, Display(total))
            summary["startup_seconds"] = time.perf_counter() - started
            with StopOnSignal() as stop, reporter.display.showing():
                _loop(runner, reporter, summary, stop, started)
        except BaseException as error:
            summary["status"] = "interrupted" if isinstance(error, KeyboardInterrupt) else "failed"
            raise
        finally:
            folder.write_summary(summary | {"wall_seconds": time.perf_counter() - started})

    say(f"Run folder: {folder.path}")
    if reporter.pictures:
        latest = ", ".join(path.name for path in reporter.pictures.values())
        say(f"Pictures: {folder.media} (latest: {latest})")
    if stop.requested:
        say(f"Stopped by {stop.signal_name}, with a checkpoint at step {summary['steps']:,}.")
        number = signal.Signals[stop.signal_name]
        raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)
    return folder


def _loop(
    runner: Runner, reporter: Reporter, summary: dict[str, Any], stop: StopOnSignal, started: float
) -> None:
    algorithm, recipe, display = reporter.algorithm, reporter.recipe, reporter.display
    stride = algorithm.steps_per_iteration
    total = algorithm.iterations * stride

    def period(settings: Periodic, times: int) -> int:
        return -(-total // times) if settings.every == "auto" else settings.every or total

    log_period = period(recipe.log, LOGS_PER_RUN)
    tasks = {
        reporter.checkpoint: period(recipe.checkpoint, REPORTS_PER_RUN),
        reporter.evaluate: period(recipe.eval, REPORTS_PER_RUN),
        reporter.draw_critic: period(recipe.critic, REPORTS_PER_RUN),
    }
    clock = Clock()
    for iteration in range(algorithm.iterations):
        runner.run(algorithm.plan(iteration))
        summary["steps"] = step = (iteration + 1) * stride
        stopping = stop.requested
        # A period is due when this iteration crossed one of its multiples.
        due = [task for task, every in tasks.items() if step % every < stride or step == total]
        if stopping:
            due = [reporter.checkpoint]

        if due or step % log_period < stride:
            runner.wait()
            summary["steps_per_second"] = rate = clock.rate(step)
            reporter.log(step, {"time/steps_per_second": rate, "time/elapsed": time.perf_counter() - started})
        if display.due(step):
            runner.wait()
            display.show(step, clock.rate(step))
        if due:
            with clock.paused():
                for task in due:
                    task(step)
                summary["seeds"][0]["eval_return"] = reporter.eval_return
                reporter.folder.write_summary(summary)
        if stopping:
            summary["status"] = "interrupted"
            return
        if iteration == algorithm.warmup_iterations:  # steady state begins after the first update
            runner.wait()
            clock.restart(step)
    summary["status"] = "finished"


def _versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("torch", "torchrl", "tensordict", "gymnasium")}
    return {"rlexp": __version__, "python": platform.python_version(), **libraries}
