"""Spells a graph's layers in the way that Inductor and BLAS run fastest on a CPU.

Inductor works a value out again in each loop that reads it, unless it is told to `realize` it.
"""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, fx
from torch._inductor.inductor_prims import fma, force_stride_order
from torch._inductor.test_operators import realize

aten = torch.ops.aten
THIN = 4  # BLAS would spend longer packing a side this short than multiplying it
# tanh(x) / x as a ratio of polynomials in x^2, highest power first: a minimax fit on [0, 8.5].
NUMERATOR = (1.43330322e-08, 2.12993902e-05, 0.00353707891, 0.134158598, 1.0)
DENOMINATOR = (8.17189149e-07, 0.000335377296, 0.0260344924, 0.46749186, 1.0)
SATURATED = 7.6  # any further out, and rounding could give more than 1


def rewritten(module: fx.GraphModule) -> fx.GraphModule:
    graph = deepcopy(module.graph)
    for node in graph.find_nodes(op="call_function", target=aten.tanh.default):
        (source,) = node.all_input_nodes
        if (source.args[0] if source.target is aten.view.default else source).target is aten.addmm.default:
            node.target = tanh
    for node in graph.nodes:
        if node.target in SPELLINGS and not node.kwargs:
            node.target = SPELLINGS[node.target]
    return fx.GraphModule(module, graph)


def tanh(x: Tensor) -> Tensor:
    """Within 6e-7 of the true value, with no call into a maths library."""
    if x.dtype != torch.float32:
        return x.tanh()
    x = x.clamp(-SATURATED, SATURATED)
    return realize(x * _polynomial(NUMERATOR, x * x) / _polynomial(DENOMINATOR, x * x))


def _polynomial(coefficients: tuple[float, ...], x: Tensor) -> Tensor:
    total, *rest = (torch.full_like(x, coefficient) for coefficient in coefficients)
    for coefficient in rest:
        total = fma(total, x, coefficient)
    return total


def product(left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    """Of matrices, or of stacks of them. The bias is added apart from BLAS, to fuse with the activation."""
    if left.dtype != torch.float32:
        return left @ right if bias is None else torch.addmm(bias, left, right)
    *_, rows, inner = left.shape
    if 0 < inner <= THIN:
        # Laid out so that each loop runs along a long side.
        left = force_stride_order(left, left.mT.contiguous().mT.stride()) if inner > 1 else left
        right = right if right.stride(-1) == 1 else force_stride_order(right, right.contiguous().stride())
        total = bias
        for column, row in zip(left.split(1, -1), right.split(1, -2), strict=True):
            total = column * row if total is None else fma(*torch.broadcast_tensors(column, row, total))
        assert total is not None
        return total
    multiply = torch.mm if left.ndim == 2 else torch.bmm
    # A first layer's gradient has rows too short to fill a vector; its transpose is several times faster.
    if 1 < right.shape[-1] <= 4 * THIN < rows and left.stride(-2) == 1:
        total = multiply(right.mT, left.mT).mT.contiguous()
    else:
        total = multiply(left, right)
    return total if bias is None else total + bias


def _biased_product(bias: Tensor, left: Tensor, right: Tensor) -> Tensor:
    return product(left, right, bias)


def _split(tensor: Tensor, *how: Any) -> list[Tensor]:
    return aten.split_with_sizes(realize(tensor), *how)


def _gather(tensor: Tensor, indices: list[Tensor | None]) -> Tensor:
    return realize(aten.index(tensor, indices))


def _scalar_first(operation: Callable[[Tensor, Any], Tensor]) -> Callable[[Tensor, Any], Tensor]:
    def arithmetic(tensor: Tensor, other: Any) -> Tensor:
        spread = isinstance(other, Tensor) and other.numel() == 1 < tensor.numel()
        return operation(tensor, realize(other) if spread and other.is_floating_point() else other)

    return arithmetic


SPELLINGS = {
    aten.mm.default: product,
    aten.bmm.default: product,
    aten.addmm.default: _biased_product,
    aten.split_with_sizes.default: _split,
    aten.index.Tensor: _gather,
    aten.mul.Tensor: _scalar_first(aten.mul.Tensor),
    aten.div.Tensor: _scalar_first(aten.div.Tensor),
}
