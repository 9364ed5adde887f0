"""Policy heads, which turn features into a distribution over the agent's actions."""

import math
from collections.abc import Sequence
from typing import cast

import torch
from torch import Tensor, nn

from rlexp.nn.distributions import (
    ActionDistribution,
    Categorical,
    CorrelatedGaussian,
    Gaussian,
    MultiCategorical,
    Squashed,
)
from rlexp.nn.networks import hidden_output

IMPOSSIBLE = -1e9  # a logit; minus infinity would make the entropy NaN
LOG_STD_RANGE = math.log(1e-3), math.log(10)
STD_FLOOR = 0.01  # keeps the covariance invertible where the hidden layer is all zeros


class PolicyHead(nn.Module):
    """`forward` returns the arguments of `distribution`, which `keys` names."""

    keys: tuple[str, ...] = ("loc", "spread")

    def __init__(self, net: nn.Sequential) -> None:
        super().__init__()
        self.net = net

    def distribution(self, *args: Tensor, **kwargs: Tensor) -> ActionDistribution:
        return Gaussian(*args, **kwargs)

    def policy(self, features: Tensor) -> ActionDistribution:
        return self.distribution(*self(features))

    def mode(self, features: Tensor) -> Tensor:
        """The deterministic action."""
        return self.policy(features).deterministic_sample


class CategoricalHead(PolicyHead):
    """The net gives every dimension as many logits as the largest has choices."""

    keys = ("logits",)
    excluded: Tensor

    def __init__(self, net: nn.Sequential, counts: Sequence[int]) -> None:
        super().__init__(net)
        self.several = len(counts) > 1
        excluded = torch.arange(max(counts)) >= torch.tensor(counts)[:, None]
        self.register_buffer("excluded", excluded, persistent=False)

    def forward(self, features: Tensor) -> tuple[Tensor]:
        logits = self.net(features)
        if self.several:
            logits = logits.unflatten(-1, self.excluded.shape).masked_fill(self.excluded, IMPOSSIBLE)
        return (logits,)

    def distribution(self, *args: Tensor, **kwargs: Tensor) -> ActionDistribution:
        return (MultiCategorical if self.several else Categorical)(*args, **kwargs)


class GaussianHead(PolicyHead):
    """One learned spread per action dimension, the same in every state."""

    def __init__(self, net: nn.Sequential, actions: int, initial_std: float) -> None:
        super().__init__(net)
        self.log_std = nn.Parameter(torch.full((actions,), math.log(initial_std)))

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        loc = self.net(features)
        return loc, self.log_std.expand_as(loc)


class SquashedGaussianHead(PolicyHead):
    """The net gives both the mean and the spread, so it has twice as many outputs as actions."""

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        loc, log_std = self.net(features).chunk(2, -1)
        return loc, log_std.clamp(-20, 2)

    def distribution(self, *args: Tensor, **kwargs: Tensor) -> ActionDistribution:
        return Squashed(Gaussian(*args, **kwargs))


class DeterministicHead(PolicyHead):
    """One action per state. Its distribution adds noise of the size that training explores with."""

    def __init__(self, net: nn.Sequential, noise_std: float) -> None:
        super().__init__(net)
        self.log_std = math.log(max(noise_std, 1e-30))

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        action = self.net(features).tanh()
        return action, torch.full_like(action, self.log_std)


class LatticeHead(PolicyHead):
    """Lattice exploration (Chiappa et al. 2023), which with `alpha` 0 is gSDE (Raffin et al. 2021).

    With x the last hidden layer, the action is W (x + alpha Px x) + b + Pa x, for random Px and Pa.
    """

    def __init__(self, net: nn.Sequential, alpha: float, initial_std: float, squashed: bool) -> None:
        super().__init__(net)
        self.alpha, self.squashed = alpha, squashed
        actions, latent = self.weight.shape
        # The rows of Pa, then those of Px.
        self.log_std = nn.Parameter(
            torch.full((actions + latent * (alpha > 0), latent), math.log(initial_std))
        )

    @property
    def weight(self) -> Tensor:
        return cast(Tensor, self.net[-1].weight)

    def scales(self) -> Tensor:
        return self.log_std.clamp(*LOG_STD_RANGE).exp() / math.sqrt(self.log_std.shape[1])

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """The marginal over the random matrices."""
        latent = hidden_output(self.net, features)
        loc = self.net[-1](latent)
        # PPO only scores stored actions, and must not reshape the hidden layer to suit their noise.
        variances = (latent if self.squashed else latent.detach()).square() @ self.scales().square().T
        direct, through_latent = variances.tensor_split([loc.shape[-1]], -1)
        direct = direct + STD_FLOOR**2
        if not self.alpha:
            return loc, direct.log() / 2
        weight = self.alpha * self.weight.double()  # float32 can round the sum to an indefinite matrix
        covariance = (weight * through_latent[..., None, :]) @ weight.T + direct.diag_embed()
        return loc, torch.linalg.cholesky_ex(covariance).L.float()

    def distribution(self, *args: Tensor, **kwargs: Tensor) -> ActionDistribution:
        base = (CorrelatedGaussian if self.alpha else Gaussian)(*args, **kwargs)
        return Squashed(base) if self.squashed else base

    def mode(self, features: Tensor) -> Tensor:
        """Without the covariance, which is costly and which ONNX cannot factor."""
        return self.net(features).tanh() if self.squashed else self.net(features)

    def act_with(self, features: Tensor, noise: Tensor) -> Tensor:
        """The actions under standard normal matrices `noise`, one of the shape of `log_std` per env."""
        latent = hidden_output(self.net, features)
        pushes = (self.scales() * noise * latent[:, None]).sum(-1)
        direct, through_latent = pushes.tensor_split([len(self.weight)], -1)
        action = self.net[-1](latent + self.alpha * through_latent if self.alpha else latent) + direct
        action = action + STD_FLOOR * torch.randn(action.shape, device=action.device)
        return action.tanh() if self.squashed else action
