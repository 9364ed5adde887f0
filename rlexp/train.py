"""Sets runs up, new or resumed, hands them to the loop, and takes them down again."""

import errno
import signal
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import NamedTuple

import torch

from rlexp.blueprint import Blueprint
from rlexp.build import build_algorithms, build_runner, release_memory
from rlexp.critic.grid import map_dims
from rlexp.devices import choose_device, multiplies_bfloat16
from rlexp.envs.finding import find_env
from rlexp.envs.spaces import Spaces
from rlexp.errors import InputError, TrainingError
from rlexp.garbage import collector_paused
from rlexp.hooks import Hook, collect_hooks
from rlexp.loop import Loop
from rlexp.players import Players
from rlexp.recipe import Recipe
from rlexp.recipe.kinds import auto
from rlexp.record import Record
from rlexp.runs.checkpoints import Checkpoint, newest_checkpoint
from rlexp.runs.folder import RunFolder
from rlexp.seeding import restore_random_state, seeded
from rlexp.stopping import Stop
from rlexp.studio import Studio
from rlexp.tracking.console import say, warn
from rlexp.tracking.wandb import choose_mode


class Order(NamedTuple):
    """A run to train: into a new folder, or on in a `RunFolder` that the caller has locked."""

    recipe: Recipe
    out: Path | RunFolder | None
    hooks: Sequence[Hook] = ()


def train(orders: Sequence[Order], started: float) -> list[RunFolder]:
    """Several orders train as one program, so they may differ only in `BATCHABLE` numbers.

    `started` is when the caller began, on `time.perf_counter`.
    """
    with ExitStack() as cleanup:
        cleanup.callback(release_memory)
        cleanup.enter_context(seeded(orders[0].recipe.seed, "training"))
        stop = Stop()
        with collector_paused():
            loop = _set_up(orders, started, stop, cleanup)
        status = "failed"
        try:
            with stop:
                status = "finished" if loop.run() else "interrupted"
        except KeyboardInterrupt:
            status = "interrupted"
            raise
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            raise TrainingError(
                f"Cannot write to {loop.records[0].folder.path}: {error.strerror}. Its checkpoints are "
                "whole; make room, and use `rlexp resume`."
            ) from None
        finally:
            for record in loop.records:
                record.summary["status"] = "failed" if not record.healthy else status

    for record in loop.records:
        say(f"Run folder: {record.folder.path}")
        if latest := ", ".join(path.name for _, path in record.pictures.latest.values()):
            say(f"Pictures: {record.folder.media} (latest: {latest})")
    if stop.requested:
        say(f"Stopped by {stop.signal_name}, with a checkpoint at step {loop.step:,}. Use `rlexp resume`.")
        number = signal.Signals[stop.signal_name]
        raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)
    return [record.folder for record in loop.records]


def _set_up(orders: Sequence[Order], started: float, stop: Stop, cleanup: ExitStack) -> Loop:
    """All that can refuse the input comes before the first write, so a refusal leaves nothing behind."""
    recipe = orders[0].recipe
    hooks, device = (
        [collect_hooks(order.recipe, order.hooks) for order in orders],
        choose_device(recipe.device),
    )
    checkpoints = [_resumable(order.out) if isinstance(order.out, RunFolder) else None for order in orders]
    source = find_env(recipe.env, device)
    map_dims(source, recipe.critic, recipe.extractor.frozen)
    blueprints = [
        _blueprint(order.recipe, source.spaces, saved)
        for order, saved in zip(orders, checkpoints, strict=True)
    ]
    cores = auto(recipe.threads, torch.get_num_threads()) if source.same_in_any_process else 1
    teams = build_algorithms(blueprints, source, device, cleanup)
    everyone, wandb_mode = [algorithm for team in teams for algorithm in team], choose_mode(recipe)
    total = everyone[0].iterations * everyone[0].steps_per_iteration
    if checkpoints[0] and checkpoints[0]["step"] > total:
        raise InputError(f"steps={recipe.steps}: the run has done {checkpoints[0]['step']:,} already.")

    each = f" for each of {len(everyone)} agents" if everyone[1:] else ""
    say(f"{recipe.name}: {total:,} steps of {recipe.env.id} ({source.backend} backend) on {device}{each}.")
    say(f"Buffer: {everyone[0].buffer.bytes * len(everyone) / 1e6:,.1f} MB on {everyone[0].buffer.device}.")
    if recipe.precision == "bfloat16" and device.type == "cpu" and not multiplies_bfloat16():
        warn("This CPU has no bfloat16 instructions, so precision=float32 would be much faster.")
    runner = cleanup.enter_context(closing(build_runner(everyone, recipe.speed, say)))
    facts = {
        "device": str(device),
        "speed": runner.mode,
        "backend": source.backend,
        "threads": torch.get_num_threads(),
    }

    records, studio = [], cleanup.enter_context(closing(Studio()))
    for order, blueprint, team, own_hooks, saved in zip(
        orders, blueprints, teams, hooks, checkpoints, strict=True
    ):
        resuming = isinstance(order.out, RunFolder)
        folder = (
            order.out
            if isinstance(order.out, RunFolder)
            else RunFolder.create(order.recipe, order.out, cleanup)
        )
        records.append(record := Record(blueprint, folder, source, team, own_hooks, studio, facts, started))
        if resuming:
            record.restore(saved)
            folder.write_recipe(order.recipe)
        record.summary["startup_seconds"] = time.perf_counter() - started
        record.open(wandb_mode, cleanup)
    if checkpoints[0]:
        restore_random_state(checkpoints[0]["training"]["random"])
    return Loop(
        runner, records, studio, cleanup.enter_context(closing(Players(cores))), lambda: stop.requested
    )


def _resumable(folder: RunFolder) -> Checkpoint | None:
    if (checkpoint := newest_checkpoint(folder)) and "training" not in checkpoint:
        raise InputError(
            f"{folder.path} is of format 1, which holds the agent but no optimizer or buffer to resume."
        )
    return checkpoint


def _blueprint(recipe: Recipe, spaces: Spaces, saved: Checkpoint | None) -> Blueprint:
    if saved is None:
        return Blueprint.for_new_run(recipe, spaces)
    if (blueprint := Blueprint.from_dict(recipe, saved)).spaces != spaces:
        raise InputError(f"The spaces of {recipe.env.id} have changed since this run trained on it.")
    return blueprint
