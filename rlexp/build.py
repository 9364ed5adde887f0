"""From a recipe to wired objects, and the process-wide torch settings that they run under."""

import gc
import logging
from collections.abc import Callable
from contextlib import ExitStack
from itertools import pairwise

import torch

from rlexp.accelerate.runner import Runner
from rlexp.algos import LEARNERS, Algorithm
from rlexp.blueprint import Blueprint
from rlexp.data.collector import Experience
from rlexp.envs.source import EnvSource

MULTIPLIES_PER_THREAD = 4_000_000  # in one forward pass; below this, another thread only adds overhead
MULTIPLIES_PER_PIXEL = 200  # roughly, in a CNN


def build_algorithm(
    blueprint: Blueprint, source: EnvSource, device: torch.device, cleanup: ExitStack
) -> Algorithm:
    """Settings changed here, and envs and memory taken here, are given back by `cleanup`."""
    recipe, logger = blueprint.recipe, logging.getLogger("torchrl")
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
    model = blueprint.build().to(device)
    experience = Experience(source.make_batch(recipe.seed, device, cleanup), recipe.algo.gamma)
    algorithm = LEARNERS[recipe.algo.name](recipe, model, experience)
    cleanup.callback(algorithm.buffer.close)
    if device.type == "cuda" and algorithm.buffer.device.type == "cpu":
        algorithm.buffer.pin()

    pixels = sum(width for dtype, width in source.spaces.columns.values() if dtype == "uint8")
    per_sample = MULTIPLIES_PER_PIXEL * pixels + sum(
        a * b for a, b in pairwise([model.critic_size, *recipe.algo.net])
    )
    useful = algorithm.update_batch * per_sample // MULTIPLIES_PER_THREAD
    torch.set_num_threads(min(max(useful, 1), threads) if recipe.threads == "auto" else recipe.threads)
    return algorithm


def build_runner(algorithm: Algorithm, speed: str, say: Callable[[str], None]) -> Runner:
    rows = list(algorithm.buffer.rows.values(True, True))
    return Runner(algorithm.workload(), list(algorithm.state().values()), rows, speed, say)


def release_memory() -> None:
    """Graphs refer to themselves, and so to their tensors, until the collector comes by."""
    gc.collect()
    if torch.cuda.is_initialized():
        torch.cuda.empty_cache()
