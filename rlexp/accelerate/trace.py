"""Records a step, with its backward pass and optimizer, as one flat graph of ATen operations."""

import linecache
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor, fx
from torch.fx.experimental.proxy_tensor import make_fx

from rlexp.accelerate.plan import Step

aten = torch.ops.aten
Traced = tuple[fx.GraphModule, list[Tensor]]


def trace(step: Step, state: Sequence[Tensor]) -> Traced:
    """Runs `step` once. Returns its graph, and the tensors that the graph takes as arguments."""

    def run(*_: Tensor) -> tuple[()]:
        step()
        return ()

    state = list({_memory(tensor): tensor for tensor in state}.values())
    module = make_fx(run)(*state)
    graph = module.graph
    inputs = dict(zip(graph.find_nodes(op="placeholder"), state, strict=True))
    by_memory = {_memory(tensor): node for node, tensor in inputs.items()}

    first = next(iter(graph.nodes))
    for node in graph.find_nodes(op="get_attr"):
        captured = getattr(module, node.target)
        if all(user.target is aten.lift_fresh_copy.default for user in node.users):
            continue
        # Either an alias, such as a loss's detached weights, or a constant in a user's task or network.
        if (memory := _memory(captured)) not in by_memory:
            with graph.inserting_before(first):
                by_memory[memory] = graph.placeholder(f"constant{len(inputs)}")
            inputs[by_memory[memory]] = captured
        node.replace_all_uses_with(by_memory[memory])
    for target in (aten.detach.default, aten.alias.default):
        for node in graph.find_nodes(op="call_function", target=target):
            node.replace_all_uses_with(node.args[0])
    graph.eliminate_dead_code()

    arguments = [inputs[node].detach() for node in graph.nodes if node.op == "placeholder" and node.users]
    for node in list(graph.nodes):
        node.meta.clear()  # what tracing noted belongs to a fake mode that Inductor would reject
        if node.op == "placeholder" and not node.users:
            graph.erase_node(node)
    graph.set_codegen(fx.CodeGen())
    module.recompile()
    return module, arguments


@contextmanager
def sources_forgotten() -> Iterator[None]:
    """torch keeps the Python source of every graph that it ever generates, for tracebacks."""
    sources = fx.graph_module._loader.eval_cache
    before = set(sources)
    try:
        yield
    finally:
        for name in sources.keys() - before:
            del sources[name]
            linecache.cache.pop(name, None)


def storage_of(tensor: Tensor) -> Hashable:
    return tensor.untyped_storage()._cdata


def _memory(tensor: Tensor) -> Hashable:
    return storage_of(tensor), tensor.storage_offset(), tensor.shape, tensor.stride(), tensor.dtype
