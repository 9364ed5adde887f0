"""How training chooses actions, with whatever noise it carries from step to step for each env."""

import math

import torch
from torch import Tensor, nn

from rlexp.accelerate.plan import Plan
from rlexp.nn.distributions import ActionDistribution
from rlexp.nn.heads import LatticeHead, PolicyHead


class Explorer(nn.Module):
    """Samples the policy afresh at every step."""

    def choose(self, head: PolicyHead, features: Tensor, policy: ActionDistribution) -> Tensor:
        return policy.sample()

    def before(self, time: int) -> Plan:
        """What to do before the policy's step number `time`, counted from 0."""
        return ()

    def after(self, done: Tensor) -> None:
        """Learns which envs' episodes have just ended."""


class HeldMatrices(Explorer):
    """Each env keeps its own Lattice or gSDE matrices for `period` steps."""

    noise: Tensor

    def __init__(self, head: LatticeHead, envs: int, period: int) -> None:
        super().__init__()
        self.period = period
        self.register_buffer("noise", torch.zeros(envs, *head.log_std.shape))

    def choose(self, head: PolicyHead, features: Tensor, policy: ActionDistribution) -> Tensor:
        assert isinstance(head, LatticeHead)
        return head.act_with(features, self.noise)

    def before(self, time: int) -> Plan:
        return () if time % self.period else (self.redraw,)

    def redraw(self) -> None:
        self.noise.copy_(torch.randn(self.noise.shape, device=self.noise.device))


class ActionNoise(Explorer):
    """Ornstein-Uhlenbeck noise that settles at a spread of `std`. A `pull` of 1 makes it white."""

    noise: Tensor

    def __init__(self, envs: int, actions: int, std: float, pull: float) -> None:
        super().__init__()
        self.kept = 1 - pull
        self.fresh = std * math.sqrt(1 - self.kept**2)
        self.register_buffer("noise", torch.zeros(envs, actions))

    def choose(self, head: PolicyHead, features: Tensor, policy: ActionDistribution) -> Tensor:
        draw = torch.randn(self.noise.shape, device=self.noise.device)
        self.noise.copy_(self.kept * self.noise + self.fresh * draw)
        return (policy.deterministic_sample + self.noise).clamp(-1, 1)

    def after(self, done: Tensor) -> None:
        self.noise.mul_(~done)


def explorer_for(head: PolicyHead, envs: int, period: int) -> Explorer:
    # Matrices held for one step are the marginal, which is far cheaper to sample.
    return HeldMatrices(head, envs, period) if isinstance(head, LatticeHead) and period > 1 else Explorer()
