"""Action distributions, with one log-probability and one entropy per sample.

The stock ones validate their arguments or copy their bounds on the host, which no graph can hold.
"""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import softplus

_LOG_SQRT_2PI = 0.5 * math.log(2 * math.pi)


class ActionDistribution(torch.distributions.Distribution):
    def __init__(self) -> None:
        super().__init__(validate_args=False)

    @property
    def deterministic_sample(self) -> Tensor:
        raise NotImplementedError


class Gaussian(ActionDistribution):
    """Unbounded; the env boundary clips its samples. `spread` is the log of each standard deviation."""

    has_rsample = True

    def __init__(self, loc: Tensor, spread: Tensor) -> None:
        super().__init__()
        self.loc, self.spread = loc, spread

    @property
    def log_scale(self) -> Tensor:
        return self.spread

    def colour(self, noise: Tensor) -> Tensor:
        return self.spread.exp() * noise

    def whiten(self, offset: Tensor) -> Tensor:
        return offset * (-self.spread).exp()

    def noise(self, sample_shape: Any) -> Tensor:
        return torch.randn((*sample_shape, *self.loc.shape), device=self.loc.device)

    def log_density(self, noise: Tensor) -> Tensor:
        """Terms that sum, over the last dimension, to the log-probability of the sample `noise` makes."""
        return -0.5 * noise.square() - self.log_scale - _LOG_SQRT_2PI

    def rsample(self, sample_shape: Any = ()) -> Tensor:
        return self.loc + self.colour(self.noise(sample_shape))

    def log_prob(self, value: Tensor) -> Tensor:
        return self.log_density(self.whiten(value - self.loc)).sum(-1)

    def entropy(self) -> Tensor:
        return (self.log_scale + (0.5 + _LOG_SQRT_2PI)).sum(-1)

    @property
    def deterministic_sample(self) -> Tensor:
        return self.loc


class CorrelatedGaussian(Gaussian):
    """`spread` is the Cholesky factor of the covariance."""

    @property
    def log_scale(self) -> Tensor:
        return self.spread.diagonal(dim1=-2, dim2=-1).log()

    def colour(self, noise: Tensor) -> Tensor:
        return (self.spread * noise[..., None, :]).sum(-1)

    def whiten(self, offset: Tensor) -> Tensor:
        return torch.linalg.solve_triangular(self.spread, offset[..., None], upper=False)[..., 0]


class Squashed(ActionDistribution):
    """tanh of a Gaussian. A sample is scored as it is drawn, since a saturated tanh cannot be inverted."""

    has_rsample = True

    def __init__(self, base: Gaussian) -> None:
        super().__init__()
        self.base = base

    def from_noise(self, noise: Tensor) -> tuple[Tensor, Tensor]:
        unsquashed = self.base.loc + self.base.colour(noise)
        log_slope = 2 * (math.log(2) - unsquashed - softplus(-2 * unsquashed))
        return unsquashed.tanh(), (self.base.log_density(noise) - log_slope).sum(-1)

    def rsample_and_log_prob(self, sample_shape: Any = ()) -> tuple[Tensor, Tensor]:
        return self.from_noise(self.base.noise(sample_shape))

    def rsample(self, sample_shape: Any = ()) -> Tensor:
        return self.rsample_and_log_prob(sample_shape)[0]

    @property
    def deterministic_sample(self) -> Tensor:
        return self.base.loc.tanh()


class Categorical(ActionDistribution):
    def __init__(self, logits: Tensor) -> None:
        super().__init__()
        self.logits = logits.log_softmax(-1)

    @property
    def probs(self) -> Tensor:
        return self.logits.exp()

    def sample(self, sample_shape: Any = ()) -> Tensor:
        uniform = torch.rand((*sample_shape, *self.logits.shape), device=self.logits.device)
        return (self.logits - (-uniform.log()).log()).argmax(-1)  # the Gumbel-max trick

    def log_prob(self, value: Tensor) -> Tensor:
        # A mask in place of `gather`, whose gradient is a scatter that does not fuse.
        chosen = value[..., None] == torch.arange(self.logits.shape[-1], device=value.device)
        return (self.logits * chosen).sum(-1)

    def entropy(self) -> Tensor:
        return -(self.probs * self.logits).sum(-1)

    @property
    def deterministic_sample(self) -> Tensor:
        return self.logits.argmax(-1)


class MultiCategorical(Categorical):
    """Independent choices, with logits [..., dimensions, choices]."""

    def log_prob(self, value: Tensor) -> Tensor:
        return super().log_prob(value).sum(-1)

    def entropy(self) -> Tensor:
        return super().entropy().sum(-1)
