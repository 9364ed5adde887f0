"""Pendulum-v1: a uniform rod of 1 kg and 1 m, upright at angle 0, with a weak motor at its pivot."""

import torch
from torch import Tensor

from rlexp.envs.task import Axis, Task, wrap_angle

GRAVITY, DT, MAX_SPEED = 10.0, 0.05, 8.0
INERTIA = 1 / 3


class Pendulum(Task):
    axes = (
        Axis("angle", "rad", -torch.pi, torch.pi, periodic=True),
        Axis("angular velocity", "rad/s", -MAX_SPEED, MAX_SPEED),
    )

    def start(self, uniform: Tensor) -> Tensor:
        return torch.stack([uniform[:, 0] * torch.pi, uniform[:, 1]], -1)

    def step(self, state: Tensor, action: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        angle, speed, torque = wrap_angle(state[:, 0]), state[:, 1], action[:, 0]
        reward = -(angle**2 + 0.1 * speed**2 + 0.001 * torque**2)
        speed = (speed + (GRAVITY / 2 * angle.sin() + torque) * (DT / INERTIA)).clamp(-MAX_SPEED, MAX_SPEED)
        return (
            torch.stack([angle + speed * DT, speed], -1),
            reward,
            torch.zeros_like(reward, dtype=torch.bool),
        )

    def observe(self, state: Tensor) -> Tensor:
        angle, speed = state.unbind(-1)
        return torch.stack([angle.cos(), angle.sin(), speed], -1)
