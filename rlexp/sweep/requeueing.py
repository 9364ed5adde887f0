"""What a Slurm job does when its time is up or it is pre-empted. It is imported only for that launcher."""

import signal
from collections.abc import Callable
from types import FrameType
from typing import Any

import submitit


class Requeued:
    """submitit puts a job that has `checkpoint` back in the queue, at Slurm's warning signal."""

    def __init__(self, work: Callable[[], str | None]) -> None:
        self.work = work

    def __call__(self) -> str | None:
        """submitit would exit at once, and lose the training since the last periodic checkpoint."""
        from rlexp.stopping import Stop

        warning, warned = signal.Signals[f"SIG{submitit.JobEnvironment.USR_SIG}"], False

        def save_first(number: int, frame: FrameType | None) -> None:
            nonlocal warned
            if warned := isinstance(signal.getsignal(signal.SIGTERM), Stop):
                signal.raise_signal(signal.SIGTERM)
            else:  # nothing is training
                requeue(number, frame)

        requeue: Any = signal.signal(warning, save_first)
        try:
            return self.work()
        finally:
            if warned:
                requeue(warning, None)

    def checkpoint(self) -> submitit.helpers.DelayedSubmission:
        return submitit.helpers.DelayedSubmission(self)
