"""Runs plans in one of the three speed modes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial

import torch
from torch import Tensor, fx

from rlexp.accelerate.capture import CudaGraphs
from rlexp.accelerate.inductor import compile_graph, missing_compiler
from rlexp.accelerate.plan import OnHost, Plan, Step
from rlexp.accelerate.trace import trace
from rlexp.errors import InputError
from rlexp.seeding import random_state_kept

# Replayed operations beyond which compiling saves more than the half minute it takes. Each one
# costs about 5 microseconds on a CPU, and about 1 in a CUDA graph.
COMPILE_PAYS_AFTER = {"cpu": 6e6, "cuda": 3e7}
MINOR_SHARE = 0.02  # a graph with less of the run's operations than this is not worth a compilation


class Runner:
    """Prepares every step of `workload`, which really runs each once.

    `state` and the random generators are put back afterwards. `scratch` is for tensors too large to
    copy whose content does not matter yet, such as the rows of an empty buffer.
    """

    def __init__(
        self,
        workload: Mapping[Step, int],
        state: Sequence[Tensor],
        scratch: Sequence[Tensor],
        speed: str,
        say: Callable[[str], None],
    ) -> None:
        self.mode = speed
        self._device = state[0].device
        self._fast: dict[Step, Step] = {}
        self._plans: dict[Plan, Plan] = {}
        self._cuda = CudaGraphs() if self._device.type == "cuda" and speed != "eager" else None
        if speed == "eager":
            say("Speed: eager.")
            return
        with _restored(state):
            traces = {
                step: trace(step, [*state, *scratch]) for step in workload if not isinstance(step, OnHost)
            }
            with torch.no_grad():
                self._prepare(traces, workload, say)
                for step in self._fast.values():
                    step()  # libraries set themselves up on a first call, which a CUDA graph cannot hold

    def run(self, plan: Plan) -> None:
        if self.mode == "eager":
            steps = plan
        elif not (steps := self._plans.get(plan, ())):
            steps = tuple(self._fast.get(step, step) for step in plan)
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

    def _prepare(
        self,
        traces: Mapping[Step, tuple[fx.GraphModule, list[Tensor]]],
        workload: Mapping[Step, int],
        say: Callable[[str], None],
    ) -> None:
        asked, self.mode = self.mode, "traced"
        self._fast = {step: partial(graph.forward, *arguments) for step, (graph, arguments) in traces.items()}
        operations = {step: len(graph.graph.nodes) * workload[step] for step, (graph, _) in traces.items()}
        total = sum(operations.values())
        if asked == "traced":
            return say("Speed: traced.")
        if asked == "auto" and total < COMPILE_PAYS_AFTER[self._device.type]:
            return say("Speed: traced, because the run is too short to wait for a compiler.")

        if not (obstacle := missing_compiler(self._device)):
            say("Speed: compiled. Compiling can take half a minute.")
            major = {
                step: traced for step, traced in traces.items() if operations[step] >= MINOR_SHARE * total
            }
            try:
                self._fast |= {step: compile_graph(*traced) for step, traced in major.items()}
            except Exception as error:  # a broken toolchain surfaces as any of many types
                obstacle = f"Inductor failed: {_gist(error)}"
            else:
                self.mode = "compiled"
                return None
        if asked == "compiled":
            raise InputError(f"speed=compiled cannot work here: {obstacle}. speed=traced needs no compiler.")
        return say(f"Speed: traced, because {obstacle}.")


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
