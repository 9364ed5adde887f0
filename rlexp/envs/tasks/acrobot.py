"""Acrobot-v1: two links of 1 kg and 1 m that hang at angle 0, with a motor at the elbow."""

import torch
from torch import Tensor

from rlexp.envs.task import Axis, Task, wrap_angle

GRAVITY, DT = 9.8, 0.2
MAX_SHOULDER_SPEED, MAX_ELBOW_SPEED = 4 * torch.pi, 9 * torch.pi


def _rates(state: Tensor, torque: Tensor) -> Tensor:
    """Solves M(q) q'' = f, for links with their mass at the middle and unit moments of inertia."""
    shoulder, elbow, shoulder_speed, elbow_speed = state.unbind(-1)
    cos, coupling = elbow.cos(), elbow.sin() / 2
    m11, m12, m22 = 3.5 + cos, 1.25 + cos / 2, 1.25
    forearm_weight = GRAVITY / 2 * (shoulder + elbow).sin()
    coriolis = coupling * elbow_speed * (elbow_speed + 2 * shoulder_speed)
    f1 = coriolis - 1.5 * GRAVITY * shoulder.sin() - forearm_weight
    f2 = torque - coupling * shoulder_speed**2 - forearm_weight
    determinant = m11 * m22 - m12**2
    accelerations = [(m22 * f1 - m12 * f2) / determinant, (m11 * f2 - m12 * f1) / determinant]
    return torch.stack([shoulder_speed, elbow_speed, *accelerations], -1)


class Acrobot(Task):
    axes = (
        Axis("shoulder angle", "rad", -torch.pi, torch.pi, periodic=True),
        Axis("elbow angle", "rad", -torch.pi, torch.pi, periodic=True),
        Axis("shoulder velocity", "rad/s", -MAX_SHOULDER_SPEED, MAX_SHOULDER_SPEED),
        Axis("elbow velocity", "rad/s", -MAX_ELBOW_SPEED, MAX_ELBOW_SPEED),
    )

    def start(self, uniform: Tensor) -> Tensor:
        return uniform * 0.1

    def step(self, state: Tensor, action: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        torque = action - 1
        k1 = _rates(state, torque)  # one Runge-Kutta step
        k2 = _rates(state + DT / 2 * k1, torque)
        k3 = _rates(state + DT / 2 * k2, torque)
        k4 = _rates(state + DT * k3, torque)
        shoulder, elbow, shoulder_speed, elbow_speed = (state + DT / 6 * (k1 + 2 * (k2 + k3) + k4)).unbind(-1)
        raised = shoulder.cos() + (shoulder + elbow).cos() < -1
        coordinates = [
            wrap_angle(shoulder),
            wrap_angle(elbow),
            shoulder_speed.clamp(-MAX_SHOULDER_SPEED, MAX_SHOULDER_SPEED),
            elbow_speed.clamp(-MAX_ELBOW_SPEED, MAX_ELBOW_SPEED),
        ]
        return torch.stack(coordinates, -1), raised.to(state.dtype) - 1, raised

    def observe(self, state: Tensor) -> Tensor:
        shoulder, elbow, *speeds = state.unbind(-1)
        return torch.stack([shoulder.cos(), shoulder.sin(), elbow.cos(), elbow.sin(), *speeds], -1)
