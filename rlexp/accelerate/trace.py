"""Records a step, with its backward pass and optimizer, as one flat graph of ATen operations."""

from collections.abc import Hashable, Sequence

import torch
from torch import Tensor, fx
from torch.fx.experimental.proxy_tensor import make_fx

from rlexp.accelerate.plan import Step

aten = torch.ops.aten


def trace(step: Step, state: Sequence[Tensor]) -> tuple[fx.GraphModule, list[Tensor]]:
    """Runs `step` once. Returns its graph, and the part of the state that the graph takes as arguments."""

    def run(*_: Tensor) -> tuple[()]:
        step()
        return ()

    state = list({_memory(tensor): tensor for tensor in state}.values())
    module = make_fx(run)(*state)
    graph = module.graph
    inputs = dict(zip(graph.find_nodes(op="placeholder"), state, strict=True))
    by_memory = {_memory(tensor): node for node, tensor in inputs.items()}

    for node in graph.find_nodes(op="get_attr"):
        captured = getattr(module, node.target)
        if alias := by_memory.get(_memory(captured)):  # such as a loss's cached, detached weights
            node.replace_all_uses_with(alias)
        elif any(user.target is not aten.lift_fresh_copy.default for user in node.users):
            raise RuntimeError(
                f"{step.__qualname__} uses a tensor of shape {tuple(captured.shape)} that is not part of the "
                "state, and a graph would freeze it. Register it as a buffer."
            )
    for target in (aten.detach.default, aten.alias.default):
        for node in graph.find_nodes(op="call_function", target=target):
            node.replace_all_uses_with(node.args[0])
    graph.eliminate_dead_code()

    arguments = [tensor.detach() for node, tensor in inputs.items() if node.users]
    for node in list(graph.nodes):
        node.meta.clear()  # what tracing noted belongs to a fake mode that Inductor would reject
        if node.op == "placeholder" and not node.users:
            graph.erase_node(node)
    graph.set_codegen(fx.CodeGen())
    module.recompile()
    return module, arguments


def _memory(tensor: Tensor) -> Hashable:
    return (
        tensor.untyped_storage()._cdata,
        tensor.storage_offset(),
        tensor.shape,
        tensor.stride(),
        tensor.dtype,
    )
