"""Compiles a traced graph with Inductor."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, fx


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


def compile_graph(graph: fx.GraphModule, arguments: Sequence[Tensor]) -> Callable[..., None]:
    import torch._inductor

    options = {
        "fallback_random": True,  # draws the same noise as the other modes
        "size_asserts": False,  # the arguments are the same tensors on every call
        "cpp_wrapper": arguments[0].is_cpu,  # on a GPU, the CUDA graph removes the wrapper's cost
        "cpp.use_decompose_tanh": True,  # through exp: a quarter off a PPO update, and within 2e-7
    }
    return torch._inductor.compile(graph, list(arguments), options)
