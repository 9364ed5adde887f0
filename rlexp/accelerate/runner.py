"""Runs plans in one of the three speed modes, for one agent or for several of the same shape."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, partial
from typing import NamedTuple

import torch
from torch import Tensor

from rlexp.accelerate.capture import CudaGraphs
from rlexp.accelerate.inductor import compile_for_cpu, compile_for_gpu, missing_compiler
from rlexp.accelerate.plan import OnHost, Plan, Step, in_turn
from rlexp.accelerate.stacking import counterparts, stacked
from rlexp.accelerate.trace import Traced, sources_forgotten, trace
from rlexp.errors import InputError
from rlexp.seeding import random_state_kept

# Replayed operations beyond which compiling saves more than the time it takes. Each one costs about
# 5 microseconds on a CPU, and about 1 in a CUDA graph.
COMPILE_PAYS_AFTER = {"cpu": 2.5e6, "cuda": 3e7}
CPU_COST_PER_MEMBER = 0.2  # what each further agent adds to an operation's cost
MINOR_SHARE = 0.02  # on a GPU, a graph with less of the run's operations is not worth a compilation


class Member(NamedTuple):
    """One agent. `scratch` is too large to copy and does not matter yet, like the rows of an empty buffer."""

    workload: Mapping[Step, int]
    state: Sequence[Tensor]
    scratch: Sequence[Tensor]


class Runner:
    """Prepares every step, which really runs each. The state and the random generators are put back.

    It takes the first member's plans, and runs them for all.
    """

    def __init__(self, members: Sequence[Member], speed: str, say: Callable[[str], None]) -> None:
        first = members[0]
        self.mode, self._device = speed, first.state[0].device
        self._plans: dict[Plan, Plan] = {}
        self._cuda = CudaGraphs() if self._device.type == "cuda" and speed != "eager" else None
        self._fast = {
            steps[0]: in_turn(steps) for steps in zip(*(member.workload for member in members), strict=True)
        }
        if speed == "eager":
            say("Speed: eager.")
            return
        with sources_forgotten(), _restored([tensor for member in members for tensor in member.state]):
            tensors = [[*member.state, *member.scratch] for member in members]
            traces = {
                step: trace(step, tensors[0]) for step in first.workload if not isinstance(step, OnHost)
            }
            with torch.no_grad():
                self._fast |= self._prepared(traces, first.workload, tensors, say)
                # Libraries set themselves up on a first call, which a CUDA graph cannot hold.
                for step in traces if self._cuda else ():
                    self._fast[step]()

    def run(self, plan: Plan) -> None:
        if (steps := self._plans.get(plan)) is None:
            steps = tuple(self._fast[step] for step in plan)
            steps = self._plans[plan] = self._cuda.capture(steps) if self._cuda else steps
        for step in steps:
            step()

    def close(self) -> None:
        """Lets go of the graphs and compiled code, even if a traceback still refers to the runner."""
        self._fast, self._plans, self._cuda = {}, {}, None

    def wait(self) -> None:
        """Blocks until the device has done all that was asked of it."""
        if self._device.type == "cuda":
            torch.cuda.synchronize(self._device)

    def _prepared(
        self,
        traces: Mapping[Step, Traced],
        workload: Mapping[Step, int],
        members: Sequence[Sequence[Tensor]],
        say: Callable[[str], None],
    ) -> dict[Step, Step]:
        asked, self.mode, on_cpu = self.mode, "traced", self._device.type == "cpu"
        operations = {step: len(graph.graph.nodes) * workload[step] for step, (graph, _) in traces.items()}
        total = sum(operations.values())
        cost = total * (1 + CPU_COST_PER_MEMBER * (len(members) - 1) * on_cpu)
        batched = cache(lambda: stacked(traces, members) if members[1:] else traces)

        def replays() -> dict[Step, Step]:
            return {step: partial(graph.forward, *inputs) for step, (graph, inputs) in batched().items()}

        def compiled() -> dict[Step, Step]:
            if on_cpu:
                steps = compile_for_cpu(list(traces.values()), counterparts(members))
                return dict(zip(traces, steps, strict=True))
            major = [step for step in traces if operations[step] >= MINOR_SHARE * total]
            return replays() | {step: compile_for_gpu(*batched()[step]) for step in major}

        if asked == "traced":
            say("Speed: traced.")
        elif asked == "auto" and cost < COMPILE_PAYS_AFTER[self._device.type]:
            say("Speed: traced, because the run is too short to wait for a compiler.")
        else:
            # Asked even if the code is cached, so that the mode follows from the machine alone.
            if not (obstacle := missing_compiler(self._device)):
                say("Speed: compiled. The first run of each shape waits for the compiler.")
                try:
                    steps, self.mode = compiled(), "compiled"
                    return steps
                except Exception as error:  # a broken toolchain surfaces as any of many types
                    obstacle = f"Inductor failed: {_gist(error)}"
            if asked == "compiled":
                raise InputError(
                    f"speed=compiled cannot work here: {obstacle}. speed=traced needs no compiler."
                )
            say(f"Speed: traced, because {obstacle}.")
        return replays()


def _gist(error: Exception) -> str:
    lines = str(error).splitlines() or [type(error).__name__]
    return next((line for line in lines if "error:" in line), lines[0]).strip()


@contextmanager
def _restored(state: Sequence[Tensor]) -> Iterator[None]:
    saved = [tensor.detach().clone() for tensor in state]
    with random_state_kept():
        yield
    for tensor, value in zip(state, saved, strict=True):
        tensor.detach().copy_(value)
