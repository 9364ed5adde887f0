"""From a recipe to wired objects, and the process-wide torch settings that they run under."""

import logging
import re
from collections.abc import Callable
from contextlib import ExitStack
from itertools import pairwise

import torch

from rlexp.accelerate.runner import Runner
from rlexp.algos import LEARNERS, MODELS, Algorithm
from rlexp.data.collector import Experience
from rlexp.envs.source import EnvSource
from rlexp.errors import InputError
from rlexp.recipe import Recipe

MULTIPLIES_PER_THREAD = 4_000_000  # in one forward pass; below this, another thread only adds overhead


def choose_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cpu":
        return torch.device("cpu")
    if not (cuda := re.fullmatch(r"cuda(?::(\d+))?", name)):
        raise InputError(f"device={name!r}: should be auto, cpu, cuda or cuda:N.")
    if int(cuda[1] or 0) >= (count := torch.cuda.device_count()):
        raise InputError(f"device={name}, but torch sees {count or 'no'} CUDA devices. Set device=auto.")
    return torch.device("cuda", int(cuda[1] or torch.cuda.current_device()))


def build_algorithm(recipe: Recipe, source: EnvSource, device: torch.device, cleanup: ExitStack) -> Algorithm:
    """Settings changed here, and envs opened here, are undone by `cleanup`."""
    logger = logging.getLogger("torchrl")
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
    model = MODELS[recipe.algo.name](recipe.algo, source.spaces).to(device)
    experience = Experience(source.make_batch(recipe.seed, device, cleanup), recipe.algo.gamma)
    algorithm = LEARNERS[recipe.algo.name](recipe, model, experience)

    widths = [source.spaces.observation_size, *recipe.algo.net]
    useful = algorithm.update_batch * sum(a * b for a, b in pairwise(widths)) // MULTIPLIES_PER_THREAD
    torch.set_num_threads(min(max(useful, 1), threads) if recipe.threads == "auto" else recipe.threads)
    return algorithm


def build_runner(algorithm: Algorithm, speed: str, say: Callable[[str], None]) -> Runner:
    rows = list(algorithm.buffer.rows.values(True, True))
    return Runner(algorithm.workload(), list(algorithm.state().values()), rows, speed, say)
