"""How an algorithm describes its work: a sequence of steps that change tensors in place."""

from collections.abc import Callable
from dataclasses import dataclass

Step = Callable[[], None]
Plan = tuple[Step, ...]


@dataclass(frozen=True)
class OnHost:
    """A step that always runs as Python, such as a simulator's. Graphs end before it and start after it."""

    run: Step

    def __call__(self) -> None:
        self.run()
