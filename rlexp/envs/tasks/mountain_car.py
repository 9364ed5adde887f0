"""MountainCar-v0 and MountainCarContinuous-v0: a car too weak to drive straight out of its valley."""

import torch
from torch import Tensor

from rlexp.envs.task import Axis, Task

LEFT_WALL, RIGHT_WALL, MAX_SPEED, GRAVITY = -1.2, 0.6, 0.07, 0.0025


class _Valley(Task):
    axes = (Axis("position", "m", LEFT_WALL, RIGHT_WALL), Axis("velocity", "m/step", -MAX_SPEED, MAX_SPEED))

    def start(self, uniform: Tensor) -> Tensor:
        position = uniform[:, 0] * 0.1 - 0.5
        return torch.stack([position, torch.zeros_like(position)], -1)

    def drive(self, state: Tensor, thrust: Tensor, goal: float) -> tuple[Tensor, Tensor]:
        position, velocity = state.unbind(-1)
        velocity = (velocity + thrust - GRAVITY * (3 * position).cos()).clamp(-MAX_SPEED, MAX_SPEED)
        position = (position + velocity).clamp(LEFT_WALL, RIGHT_WALL)
        velocity = torch.where(position <= LEFT_WALL, velocity.clamp(min=0), velocity)
        return torch.stack([position, velocity], -1), (position >= goal) & (velocity >= 0)


class MountainCar(_Valley):
    def step(self, state: Tensor, action: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        state, arrived = self.drive(state, 0.001 * (action - 1), goal=0.5)
        return state, torch.full_like(state[:, 0], -1), arrived


class MountainCarContinuous(_Valley):
    def step(self, state: Tensor, action: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        state, arrived = self.drive(state, 0.0015 * action[:, 0], goal=0.45)
        return state, 100 * arrived - 0.1 * action[:, 0] ** 2, arrived
