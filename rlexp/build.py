"""From a recipe to wired objects, and the process-wide torch settings that they run under."""

import gc
import logging
from collections.abc import Callable, Sequence
from contextlib import ExitStack, nullcontext
from itertools import pairwise

import torch

from rlexp.accelerate.allocator import freed_memory_kept
from rlexp.accelerate.runner import Member, Runner
from rlexp.algos import LEARNERS, Algorithm
from rlexp.blueprint import Blueprint
from rlexp.data.collector import Experience
from rlexp.envs.host import HostEnv
from rlexp.envs.source import EnvSource
from rlexp.seeding import seeded

MULTIPLIES_PER_THREAD = 4_000_000  # in one forward pass; below this, another thread only adds overhead
MULTIPLIES_PER_PIXEL = 200  # roughly, in a CNN


def build_algorithms(
    blueprints: Sequence[Blueprint], source: EnvSource, device: torch.device, cleanup: ExitStack
) -> list[list[Algorithm]]:
    """Each blueprint's algorithm for each of its seeds. The first draws from the caller's random stream.

    Settings changed here, and envs and memory taken here, are given back by `cleanup`.
    """
    recipe, logger = blueprints[0].recipe, logging.getLogger("torchrl")
    cleanup.callback(logger.setLevel, logger.level)
    logger.setLevel(logging.ERROR)
    cleanup.enter_context(torch.enable_grad())
    if device.type == "cuda":
        cleanup.enter_context(torch.cuda.device(device))
        cleanup.callback(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision())
        torch.set_float32_matmul_precision("high")

    threads = torch.get_num_threads()
    cleanup.callback(torch.set_num_threads, threads)
    torch.set_num_threads(1)  # so that the first weights do not depend on the machine's core count
    left, buffer, teams = sum(blueprint.recipe.seeds for blueprint in blueprints), recipe.buffer, []
    for blueprint in blueprints:
        teams.append(team := list[Algorithm]())
        for seed in range(blueprint.recipe.seed, blueprint.recipe.seed + blueprint.recipe.seeds):
            own = blueprint.recipe.model_copy(update={"seeds": left, "buffer": buffer})
            with seeded(seed, "training") if team or teams[1:] else nullcontext():
                model = blueprint.build().to(device)
                experience = Experience(source.make_batch(seed, device, cleanup), own.algo.gamma)
                team.append(algorithm := LEARNERS[own.algo.name](own, model, experience))
            cleanup.callback(algorithm.buffer.close)
            # The first buffer chooses the device and the size, with room for all that are still to come.
            chosen = {"device": str(algorithm.buffer.device), "size": algorithm.buffer.capacity}
            left, buffer = left - 1, buffer.model_copy(update=chosen)
            if device.type == "cuda" and buffer.device == "cpu":
                algorithm.buffer.pin()

    pixels = sum(width for dtype, width in source.spaces.columns.values() if dtype == "uint8")
    per_sample = MULTIPLIES_PER_PIXEL * pixels + sum(
        a * b for a, b in pairwise([model.critic_size, *recipe.algo.net])
    )
    useful = sum(map(len, teams)) * algorithm.update_batch * per_sample // MULTIPLIES_PER_THREAD
    torch.set_num_threads(min(max(useful, 1), threads) if recipe.threads == "auto" else recipe.threads)
    cleanup.enter_context(freed_memory_kept())
    return teams


def build_runner(algorithms: Sequence[Algorithm], speed: str, say: Callable[[str], None]) -> Runner:
    members = [
        Member(each.workload(), list(each.state().values()), list(each.buffer.rows.values(True, True)))
        for each in algorithms
    ]
    runner = Runner(members, speed, say)
    for env in (each.experience.env for each in algorithms):
        if isinstance(env, HostEnv):
            env.attach()
    return runner


def release_memory() -> None:
    """Graphs refer to themselves, and so to their tensors, until the collector comes by."""
    gc.collect()
    if torch.cuda.is_initialized():
        torch.cuda.empty_cache()
