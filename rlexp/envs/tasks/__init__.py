"""Tensor versions of Gymnasium's classic-control envs, by the entry point that each one replaces."""

from rlexp.envs.task import Task
from rlexp.envs.tasks.acrobot import Acrobot
from rlexp.envs.tasks.cartpole import CartPole
from rlexp.envs.tasks.mountain_car import MountainCar, MountainCarContinuous
from rlexp.envs.tasks.pendulum import Pendulum

_CLASSIC = "gymnasium.envs.classic_control"
TASKS: dict[str, Task] = {
    f"{_CLASSIC}.acrobot:AcrobotEnv": Acrobot(),
    f"{_CLASSIC}.cartpole:CartPoleEnv": CartPole(),
    f"{_CLASSIC}.mountain_car:MountainCarEnv": MountainCar(),
    f"{_CLASSIC}.continuous_mountain_car:Continuous_MountainCarEnv": MountainCarContinuous(),
    f"{_CLASSIC}.pendulum:PendulumEnv": Pendulum(),
}
