"""The one training loop."""

import platform
import signal
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from torchrl.checkpoint import StopOnSignal

from rlexp import __version__
from rlexp.accelerate.runner import Runner
from rlexp.blueprint import Blueprint
from rlexp.build import build_algorithm, build_runner, release_memory
from rlexp.critic.grid import map_dims
from rlexp.devices import choose_device
from rlexp.envs.finding import find_env
from rlexp.hooks import Hook, collect_hooks
from rlexp.recipe import Recipe
from rlexp.recipe.schema import Periodic
from rlexp.reports import Reporter
from rlexp.runs.folder import RunFolder
from rlexp.seeding import seeded
from rlexp.tracking.clock import Clock
from rlexp.tracking.console import Display, say
from rlexp.tracking.wandb import WandbMirror, choose_mode

LOGS_PER_RUN, REPORTS_PER_RUN = 100, 5  # what `every: auto` means


def train(recipe: Recipe, out: Path | None, started: float, hooks: Sequence[Hook]) -> RunFolder:
    """`started` is when the caller began, on `time.perf_counter`."""
    with ExitStack() as cleanup:
        # All that can refuse the input comes before the folder, so a refusal leaves nothing behind.
        cleanup.callback(release_memory)
        cleanup.enter_context(seeded(recipe.seed, "training"))
        hooks, device = collect_hooks(recipe, hooks), choose_device(recipe.device)
        source = find_env(recipe.env, device)
        blueprint = Blueprint.for_new_run(recipe, source.spaces)
        map_dims(source, recipe.critic, recipe.extractor.frozen)
        algorithm = build_algorithm(blueprint, source, device, cleanup)
        wandb_mode = choose_mode(recipe.wandb.mode)
        total = algorithm.iterations * algorithm.steps_per_iteration
        say(f"{recipe.name}: {total:,} steps of {recipe.env.id} ({source.backend} backend) on {device}.")
        say(f"Buffer: {algorithm.buffer.bytes / 1e6:,.1f} MB on {algorithm.buffer.device}.")
        runner = cleanup.enter_context(closing(build_runner(algorithm, recipe.speed, say)))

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
            reporter = Reporter(blueprint, source, algorithm, folder, mirror, Display(total), hooks)
            cleanup.callback(reporter.pictures.close)
            summary["startup_seconds"] = time.perf_counter() - started
            with StopOnSignal() as stop, reporter.display.showing():
                _loop(runner, reporter, summary, stop, started)
        except BaseException as error:
            summary["status"] = "interrupted" if isinstance(error, KeyboardInterrupt) else "failed"
            raise
        finally:
            folder.write_summary(summary | {"wall_seconds": time.perf_counter() - started})

    say(f"Run folder: {folder.path}")
    if reporter.pictures.latest:
        latest = ", ".join(path.name for _, path in reporter.pictures.latest.values())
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

    def log() -> None:
        runner.wait()
        summary["steps_per_second"] = rate = clock.rate(reporter.steps)
        reporter.log_training({"time/steps_per_second": rate, "time/elapsed": time.perf_counter() - started})

    def perform(due: list[Callable[[], None]]) -> None:
        with clock.paused():
            for task in due:
                task()
            summary["seeds"][0]["eval_return"] = reporter.metrics.get("eval/return")
            reporter.folder.write_summary(summary)

    reporter.tell("on_start")
    for iteration in range(algorithm.iterations):
        runner.run(algorithm.plan(iteration))
        reporter.iteration = iteration + 1
        summary["steps"] = step = reporter.steps
        interrupted = stop.requested
        # A period is due when this iteration crossed one of its multiples.
        due = [task for task, every in tasks.items() if step % every < stride or step == total]
        if interrupted:
            due = [reporter.checkpoint]
        if logged := bool(due) or step % log_period < stride:
            log()
        if display.due(step):
            runner.wait()
            display.show(step, clock.rate(step))
        if due:
            perform(due)
        reporter.tell("on_iteration_end")
        if reporter.stopping and not interrupted:
            if not logged:
                log()
            perform([task for task in tasks if task not in due])
        if interrupted or reporter.stopping:
            break
        if logged and step < total:
            reporter.pictures.poll()
        if iteration == algorithm.warmup_iterations:  # steady state begins after the first update
            runner.wait()
            clock.restart(step)
    if not interrupted:
        reporter.pictures.finish()
    reporter.tell("on_end")
    summary["status"] = "interrupted" if interrupted else "finished"


def _versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("torch", "torchrl", "tensordict", "gymnasium")}
    return {"rlexp": __version__, "python": platform.python_version(), **libraries}
