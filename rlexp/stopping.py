"""The signals that ask a run to save and stop."""

import signal
from typing import Any

from torchrl.checkpoint import StopOnSignal


class Stop(StopOnSignal):
    """Only a second Ctrl-C cuts the saving short: Slurm and wrapper scripts deliver one SIGTERM twice."""

    def __call__(self, signal_number: int, frame: Any) -> None:
        if not (self.requested and signal_number == signal.SIGTERM):
            super().__call__(signal_number, frame)
