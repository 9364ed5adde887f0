"""How an algorithm describes its work: a sequence of steps that change tensors in place."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

Step = Callable[[], object]
Plan = tuple[Step, ...]


@dataclass(frozen=True)
class OnHost:
    """A step that always runs as Python, such as a simulator's. Graphs end before it and start after it."""

    run: Step

    def __call__(self) -> None:
        self.run()


def in_turn(steps: Sequence[Step]) -> Step:
    def run() -> None:
        for step in steps:
            step()

    if len(steps) == 1:
        return steps[0]
    return OnHost(run) if steps and isinstance(steps[0], OnHost) else run
