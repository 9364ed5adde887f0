"""Other libraries, each driven as its own documentation shows."""

from typing import Protocol

import numpy as np

from benchmarks.workloads import Workload

CLASSIC = ("Pendulum", "CartPole", "Acrobot", "MountainCar")


class Learner(Protocol):
    def advance(self) -> int:
        """Trains a little, at least to an update. Returns the env steps that took for each seed."""

    def act(self, observations: np.ndarray) -> np.ndarray:
        """Deterministic actions for [seeds, episodes, size]. Only a race needs it."""


def can_run(peer: str, work: Workload) -> bool:
    if peer == "rejax":
        return work.env.startswith(CLASSIC)
    if peer == "torchrl":
        return work.seeds == 1 and work.goal is None and work.env.startswith(("Pendulum", "HalfCheetah"))
    return work.seeds == 1
