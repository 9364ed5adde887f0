"""Takes random draws out of a graph, since Inductor may reorder them and the other modes do not."""

import operator
from copy import deepcopy
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, fx

from rlexp.accelerate.plan import Step

aten = torch.ops.aten
DRAWS = {aten.rand.default: Tensor.uniform_, aten.randn.default: Tensor.normal_}


class Noise(NamedTuple):
    """`values` has a row for each member, and `draw` fills them all."""

    values: Tensor
    draw: Step


def noise_as_arguments(module: fx.GraphModule, members: int) -> tuple[fx.GraphModule, list[Noise]]:
    """The graph takes a row of each noise before its other arguments."""
    graph = deepcopy(module.graph)
    noises: list[Noise] = []
    first = next(iter(graph.nodes))
    for node in [node for node in graph.nodes if node.target in DRAWS]:
        values = torch.empty(members, *node.args[0], **node.kwargs)
        noise, chain = Noise(values, partial(DRAWS[node.target], values)), [node]
        if values.is_cpu and (ranking := _ranking(node)):
            noise, chain = _ranked(noise), [node, *ranking]
        with graph.inserting_before(first):
            chain[-1].replace_all_uses_with(graph.placeholder(f"noise{len(noises)}"))
        noises.append(noise)
        for drawn in reversed(chain):
            graph.erase_node(drawn)
    return fx.GraphModule(module, graph), noises


def _ranking(draw: fx.Node) -> list[fx.Node]:
    """The nodes of `draw.argsort()`, if that is all the draw is for."""
    sort, *others = [*draw.users, None]
    if sort and others == [None] and sort.target is aten.sort.default and not (sort.args[1:] or sort.kwargs):
        picks = [(user.target, user.args[1:]) for user in sort.users]
        return [sort, *sort.users] if picks == [(operator.getitem, (1,))] else []
    return []


def _ranked(noise: Noise) -> Noise:
    """NumPy sorts about three times as fast as torch."""
    order = torch.zeros(noise.values.shape, dtype=torch.long)
    keys, places = noise.values.numpy(), order.numpy()

    def draw() -> None:
        noise.draw()
        places[:] = keys.argsort()

    return Noise(order, draw)
