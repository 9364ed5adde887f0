"""Multilayer perceptrons, and the policy heads that turn features into a distribution's parameters."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torchrl.modules import MLP

from rlexp.nn.distributions import ActionDistribution, Categorical, Gaussian, SquashedGaussian

ACTIVATIONS = {"tanh": nn.Tanh, "relu": nn.ReLU}


def mlp(inputs: int, outputs: int, hidden: Sequence[int], activation: str) -> nn.Sequential:
    return MLP(inputs, outputs, num_cells=list(hidden), activation_class=ACTIVATIONS[activation])


def init_orthogonal(net: nn.Sequential, output_gain: float) -> nn.Sequential:
    layers = [layer for layer in net if isinstance(layer, nn.Linear)]
    for layer in layers:
        nn.init.orthogonal_(layer.weight, output_gain if layer is layers[-1] else math.sqrt(2))
        nn.init.zeros_(layer.bias)
    return net


class PolicyHead(nn.Module):
    """`forward` returns the arguments of `distribution`, which `keys` names."""

    distribution: type[ActionDistribution]
    keys: tuple[str, ...] = ("loc", "log_std")

    def __init__(self, net: nn.Module) -> None:
        super().__init__()
        self.net = net


class CategoricalHead(PolicyHead):
    distribution = Categorical
    keys = ("logits",)

    def forward(self, features: Tensor) -> tuple[Tensor]:
        return (self.net(features),)


class GaussianHead(PolicyHead):
    """One learned spread per action dimension, the same in every state."""

    distribution = Gaussian

    def __init__(self, net: nn.Module, actions: int, initial_std: float) -> None:
        super().__init__(net)
        self.log_std = nn.Parameter(torch.full((actions,), math.log(initial_std)))

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        loc = self.net(features)
        return loc, self.log_std.expand_as(loc)


class SquashedGaussianHead(PolicyHead):
    """The net gives both the mean and the spread, so it has twice as many outputs as actions."""

    distribution = SquashedGaussian

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        loc, log_std = self.net(features).chunk(2, -1)
        return loc, log_std.clamp(-20, 2)
