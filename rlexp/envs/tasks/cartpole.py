"""CartPole-v1: a pole hinged on a cart that is pushed left or right."""

import math

import torch
from torch import Tensor

from rlexp.envs.task import Axis, Task

GRAVITY, DT, PUSH = 9.8, 0.02, 10.0
MASS, POLE_MASS, HALF_LENGTH = 1.1, 0.1, 0.5
MAX_POSITION, MAX_ANGLE = 2.4, math.radians(12)


class CartPole(Task):
    axes = (
        Axis("cart position", "m", -MAX_POSITION, MAX_POSITION),
        Axis("cart velocity", "m/s", -3, 3),
        Axis("pole angle", "rad", -MAX_ANGLE, MAX_ANGLE),
        Axis("pole angular velocity", "rad/s", -3, 3),
    )
    map_dims = (2, 3)

    def start(self, uniform: Tensor) -> Tensor:
        return uniform * 0.05

    def step(self, state: Tensor, action: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        _, velocity, angle, spin = state.unbind(-1)
        sin, cos = angle.sin(), angle.cos()
        lever = POLE_MASS * HALF_LENGTH / MASS
        drive = (2 * action - 1) * (PUSH / MASS) + lever * spin**2 * sin
        spin_rate = (GRAVITY * sin - drive * cos) / (4 / 3 * HALF_LENGTH - lever * cos**2)
        state = state + DT * torch.stack([velocity, drive - lever * spin_rate * cos, spin, spin_rate], -1)
        fallen = (state[:, 0].abs() > MAX_POSITION) | (state[:, 2].abs() > MAX_ANGLE)
        return state, torch.ones_like(angle), fallen
