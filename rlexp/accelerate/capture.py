"""Records runs of device steps as CUDA graphs, so that each run costs the host one launch."""

from collections.abc import Iterator
from itertools import groupby

import torch

from rlexp.accelerate.plan import OnHost, Plan, Step

MAX_STEPS_PER_GRAPH = 256  # a long plan replays a few graphs many times, and memory stays bounded


class CudaGraphs:
    def __init__(self) -> None:
        # Steps leave nothing behind but the state, so every graph can use the same scratch memory.
        self._pool = torch.cuda.graph_pool_handle()
        self._graphs: dict[Plan, torch.cuda.CUDAGraph] = {}

    def capture(self, plan: Plan) -> Plan:
        """The same work as graph replays and host steps. Capturing runs nothing."""
        return tuple(
            piece if isinstance(piece, OnHost) else self._replay(piece) for piece in split_at_host(plan)
        )

    def _replay(self, steps: Plan) -> Step:
        if steps not in self._graphs:
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, pool=self._pool):
                for step in steps:
                    step()
            self._graphs[steps] = graph
        return self._graphs[steps].replay


def split_at_host(plan: Plan) -> Iterator[OnHost | Plan]:
    for on_host, group in groupby(plan, key=lambda step: isinstance(step, OnHost)):
        steps = tuple(group)
        if on_host:
            yield from (step for step in steps if isinstance(step, OnHost))
        else:
            yield from (
                steps[at : at + MAX_STEPS_PER_GRAPH] for at in range(0, len(steps), MAX_STEPS_PER_GRAPH)
            )
