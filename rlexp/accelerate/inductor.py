"""Compiles a traced graph with Inductor."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, fx

from rlexp.accelerate.plan import Step

DRAWS = {torch.ops.aten.rand.default: Tensor.uniform_, torch.ops.aten.randn.default: Tensor.normal_}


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


def compile_graph(module: fx.GraphModule, arguments: Sequence[Tensor]) -> Step:
    from torch._inductor import compile as inductor

    module, noises = _noise_as_arguments(module)
    inputs: list[Any] = [*(noise for noise, _ in noises), *arguments]
    options = {
        "fallback_random": True,  # any other random operation keeps to torch's generator too
        "size_asserts": False,  # the arguments are the same tensors on every call
        "cpp_wrapper": arguments[0].is_cpu,  # on a GPU, the CUDA graph removes the wrapper's cost
        "cpp.use_decompose_tanh": True,  # through exp: a quarter off a PPO update
    }
    compiled = inductor(module, inputs, options)

    def step() -> None:
        for noise, draw in noises:
            draw(noise)
        compiled(*inputs)

    return step


def _noise_as_arguments(module: fx.GraphModule) -> tuple[fx.GraphModule, list[tuple[Tensor, Callable]]]:
    """Inductor may reorder random draws. Made outside, they are the same as in the other modes."""
    graph = deepcopy(module.graph)
    noises: list[tuple[Tensor, Callable]] = []
    first = next(iter(graph.nodes))
    for node in [node for node in graph.nodes if node.target in DRAWS]:
        with graph.inserting_before(first):
            node.replace_all_uses_with(graph.placeholder(f"noise{len(noises)}"))
        noises.append((torch.empty(*node.args, **node.kwargs), DRAWS[node.target]))
        graph.erase_node(node)
    return fx.GraphModule(module, graph), noises
