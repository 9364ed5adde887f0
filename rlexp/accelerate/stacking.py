"""Turns the graphs of one agent into graphs of many, over tensors stacked along a new first dimension."""

import operator
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial

import torch
from torch import Tensor, fx
from torch._C._functorch import is_batchedtensor

from rlexp.accelerate.plan import Step
from rlexp.accelerate.trace import Traced, storage_of, trace

aten = torch.ops.aten


def stacked(traces: Mapping[Step, Traced], members: Sequence[Sequence[Tensor]]) -> dict[Step, Traced]:
    """`traces` are the first member's. Each member's tensors become views of the stack, and stay usable."""
    read = {storage_of(tensor) for _, arguments in traces.values() for tensor in arguments}
    sharers: dict[Hashable, list[int]] = defaultdict(list)
    for index, tensor in enumerate(members[0]):
        if tensor.numel() and storage_of(tensor) in read:
            sharers[storage_of(tensor)].append(index)

    stacks = {}
    for storage, indices in sharers.items():
        stacks[storage] = stack = torch.stack([_whole(member[indices[0]]) for member in members])
        for row, member in zip(stack, members, strict=True):
            # The same tensor may be listed twice, and must be moved only once.
            for tensor in {id(member[index]): member[index] for index in indices}.values():
                tensor.data = row.as_strided(
                    tensor.shape, tensor.stride(), row.storage_offset() + tensor.storage_offset()
                )

    def across(tensor: Tensor) -> Tensor | None:
        if not tensor.numel():
            return tensor.new_empty(len(members), *tensor.shape)
        if (stack := stacks.get(storage_of(tensor))) is None:
            return None  # a constant
        return stack.as_strided(
            (len(stack), *tensor.shape), (stack.stride(0), *tensor.stride()), tensor.storage_offset()
        )

    return {
        step: _batched(graph, arguments, [*map(across, arguments)])
        for step, (graph, arguments) in traces.items()
    }


def counterparts(members: Sequence[Sequence[Tensor]]) -> list[Callable[[Tensor], Tensor]]:
    """For each member, what turns a view of the first member's memory into the same view of its own."""

    def counterpart(owners: Mapping[Hashable, Tensor], tensor: Tensor) -> Tensor:
        if (owner := owners.get(storage_of(tensor))) is None:
            return tensor  # a constant
        view = tensor.new_empty(0)
        return view.set_(owner.untyped_storage(), tensor.storage_offset(), tensor.shape, tensor.stride())

    storages = list(map(storage_of, members[0]))
    return [partial(counterpart, dict(zip(storages, member, strict=True))) for member in members]


def _whole(tensor: Tensor) -> Tensor:
    """All the memory that a tensor is a view of."""
    return tensor.detach().as_strided((tensor.untyped_storage().nbytes() // tensor.itemsize,), (1,), 0)


def _batched(module: fx.GraphModule, arguments: Sequence[Tensor], stacks: Sequence[Tensor | None]) -> Traced:
    inputs = [argument if stack is None else stack for argument, stack in zip(arguments, stacks, strict=True)]
    dims = tuple(None if stack is None else 0 for stack in stacks)
    _suit_vmap(module, dims.index(0))
    run = torch.vmap(module.forward, dims, randomness="different", out_dims=None)
    return trace(lambda: run(*inputs), inputs)


def _lerp_(target: Tensor, end: Tensor, weight: float) -> Tensor:
    return target.copy_(target.lerp(end, weight))


def _squeeze(tensor: Tensor, dim: int) -> Tensor:
    return tensor.squeeze(dim) if tensor.ndim else tensor


def _each(operation: Callable) -> Callable:
    def one_by_one(targets: list[Tensor], others: list[Tensor], *options: object) -> None:
        for target, other in zip(targets, others, strict=True):
            operation(target, other, *options)

    return one_by_one


REWRITES: dict[object, Callable] = {
    aten.squeeze.dim: _squeeze,
    aten.lerp_.Scalar: _lerp_,
    aten._foreach_lerp_.Scalar: _each(_lerp_),
    aten._foreach_copy_.default: _each(Tensor.copy_),
}


def _per_member(fresh: Tensor, anchor: Tensor) -> Tensor:
    return fresh if is_batchedtensor(fresh) else anchor.new_empty(fresh.shape, dtype=fresh.dtype).copy_(fresh)


def _suit_vmap(module: fx.GraphModule, batched_input: int) -> None:
    """Replaces the operations that vmap refuses, or would run in a loop."""
    graph = module.graph
    anchor = graph.find_nodes(op="placeholder")[batched_input]
    written = dict.fromkeys(_origin(node) for node in graph.nodes if _aliases(node) and _mutates(node))
    # A tensor made within the graph is one for all the members, and cannot take their different values.
    for node in (node for node in written if node.op == "call_function"):
        with graph.inserting_after(node):
            own = graph.call_function(_per_member, (node, anchor))
        node.replace_all_uses_with(own, delete_user_cb=partial(operator.is_not, own))
    for node in graph.nodes:
        if node.op == "output":
            node.args = (None,)
        elif node.target in REWRITES:
            node.target = REWRITES[node.target]
    module.recompile()


def _mutates(node: fx.Node) -> bool:
    return isinstance(node.target, torch._ops.OpOverload) and node.target._schema.is_mutable


def _aliases(node: fx.Node) -> bool:
    """Whether the result is the first argument, or a view of it."""
    schema = getattr(node.target, "_schema", None)
    return node.target is operator.getitem or bool(schema and schema.returns and schema.returns[0].alias_info)


def _origin(node: fx.Node) -> fx.Node:
    while _aliases(node) and (node.target is not operator.getitem or _aliases(node.all_input_nodes[0])):
        node = node.all_input_nodes[0]
    return node
