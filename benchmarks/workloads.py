"""The work that every side is given. `steps` only sets how long a measurement lasts."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Workload:
    algo: str
    env: str
    envs: int
    net: tuple[int, ...]
    steps: int
    rollout: int = 128
    epochs: int = 4
    minibatches: int = 8
    batch: int = 256
    buffer: int = 100_000
    warmup: int = 100


WORKLOADS = {
    "ppo-small": Workload("ppo", "Pendulum-v1", 16, (64, 64), steps=200_000),
    "sac": Workload("sac", "Pendulum-v1", 1, (256, 256), steps=1_500),
    "ppo-gym": Workload("ppo", "HalfCheetah-v5", 16, (64, 64), steps=100_000),
    "sac-gym": Workload("sac", "HalfCheetah-v5", 1, (256, 256), steps=1_500),
    "ppo-wide": Workload("ppo", "Pendulum-v1", 4096, (256, 256), steps=500_000, rollout=32, minibatches=4),
}
