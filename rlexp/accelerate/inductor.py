"""Compiles traced graphs with Inductor."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, fx

from rlexp.accelerate.cpu.library import library_of
from rlexp.accelerate.cpu.playing import Player
from rlexp.accelerate.noise import noise_as_arguments
from rlexp.accelerate.plan import Step, in_turn
from rlexp.accelerate.trace import Traced


def missing_compiler(device: torch.device) -> str | None:
    """What this machine lacks for Inductor, if anything."""
    if device.type == "cuda":
        from torch.utils._triton import has_triton

        return None if has_triton() else "Triton is missing or does not support this GPU"

    from torch._inductor.cpp_builder import get_cpp_compiler
    from torch._inductor.exc import InvalidCxxCompiler

    try:
        get_cpp_compiler()
    except InvalidCxxCompiler:
        return "there is no C++ compiler (install g++, or point CXX at one)"
    return None


def compile_for_gpu(module: fx.GraphModule, arguments: Sequence[Tensor]) -> Step:
    from torch._inductor import compile as inductor

    module, noises = noise_as_arguments(module, members=1)
    inputs: list[Any] = [*(noise[0] for noise, _ in noises), *arguments]
    options = {
        "fallback_random": True,  # any other random operation keeps to torch's generator too
        "size_asserts": False,  # the arguments are the same tensors on every call
    }
    return in_turn([*(draw for _, draw in noises), partial(inductor(module, inputs, options), *inputs)])


def compile_for_cpu(graphs: Sequence[Traced], members: Sequence[Callable[[Tensor], Tensor]]) -> list[Step]:
    """The graphs are one agent's. Each of `members` gives its own counterpart of an argument."""
    threads = torch.get_num_threads()
    lanes = threads if len(members) >= threads else 1  # a thread for each member beats one for each loop
    hoisted = [noise_as_arguments(module, len(members)) for module, _ in graphs]
    inputs = [
        [[*(noise[index] for noise, _ in noises), *map(own, arguments)] for index, own in enumerate(members)]
        for (_, noises), (_, arguments) in zip(hoisted, graphs, strict=True)
    ]
    firsts = [(module, everyone[0]) for (module, _), everyone in zip(hoisted, inputs, strict=True)]
    library, linked = library_of(firsts, threads // lanes)
    player = Player(library, linked, len(members), lanes)
    return [
        in_turn([*(draw for _, draw in noises), *player.steps(tape, everyone)])
        for (_, noises), tape, everyone in zip(hoisted, linked, inputs, strict=True)
    ]
