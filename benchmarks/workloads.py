"""The work that every side is given."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Workload:
    """`steps` is per seed, and only sets how long rlexp is timed. With a `goal`, the sides race to it."""

    algo: str
    env: str
    envs: int
    net: tuple[int, ...]
    steps: int
    seeds: int = 1
    precision: str = "float32"  # rlexp's; the peers always use float32
    gamma: float = 0.99
    lr: float = 3e-4
    rollout: int = 128
    epochs: int = 4
    minibatches: int = 8
    batch: int = 256
    buffer: int = 100_000
    warmup: int = 100
    goal: float | None = None

    @property
    def stride(self) -> int:
        """Env steps from one round of updates to the next."""
        return self.envs * (self.rollout if self.algo == "ppo" else 1)


RACE_EPISODES, RACE_PERIOD = 5, 20_480
PPO = Workload("ppo", "Pendulum-v1", 16, (64, 64), steps=1_500_000)
SAC = Workload("sac", "Pendulum-v1", 1, (256, 256), steps=1_500)
WIDE = Workload("ppo", "Pendulum-v1", 4096, (256, 256), steps=400_000, rollout=32, minibatches=4)
RACE = replace(PPO, gamma=0.95, lr=1e-3, epochs=10, steps=8 * RACE_PERIOD, goal=-250)

WORKLOADS = {
    "ppo-small": PPO,
    "ppo-small-64": replace(PPO, seeds=64, steps=80_000),
    "ppo-cartpole": replace(PPO, env="CartPole-v1"),
    "ppo-acrobot": replace(PPO, env="Acrobot-v1"),
    "ppo-mountaincar": replace(PPO, env="MountainCar-v0"),
    "ppo-mountaincar-continuous": replace(PPO, env="MountainCarContinuous-v0"),
    "ppo-odd": replace(PPO, envs=7, rollout=99, minibatches=3, net=(96, 48, 24)),
    "ppo-wide": WIDE,
    "ppo-wide-bfloat16": replace(WIDE, precision="bfloat16"),
    "ppo-gym": replace(PPO, env="HalfCheetah-v5", steps=120_000),
    "ppo-ant": replace(PPO, env="Ant-v5", steps=30_000),
    "sac": SAC,
    "sac-64": replace(SAC, seeds=64, steps=130),
    "sac-bfloat16": replace(SAC, precision="bfloat16", steps=200),
    "sac-odd": replace(SAC, net=(72, 72, 72), batch=99, steps=10_000),
    "sac-gym": replace(SAC, env="HalfCheetah-v5"),
    "sac-gym-100": replace(SAC, env="HalfCheetah-v5", net=(100, 100), steps=3_000),
    "race": RACE,
    "race-64": replace(RACE, seeds=64),
}
