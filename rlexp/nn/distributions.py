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


class _Diagonal(ActionDistribution):
    has_rsample = True

    def __init__(self, loc: Tensor, log_std: Tensor) -> None:
        super().__init__()
        self.loc, self.log_std = loc, log_std

    def _noise(self, sample_shape: Any) -> Tensor:
        return torch.randn((*sample_shape, *self.loc.shape), device=self.loc.device)

    def _log_density(self, noise: Tensor) -> Tensor:
        return -0.5 * noise.square() - self.log_std - _LOG_SQRT_2PI


class Gaussian(_Diagonal):
    """Unbounded; the env boundary clips its samples."""

    def rsample(self, sample_shape: Any = ()) -> Tensor:
        return self.loc + self.log_std.exp() * self._noise(sample_shape)

    def log_prob(self, value: Tensor) -> Tensor:
        return self._log_density((value - self.loc) * (-self.log_std).exp()).sum(-1)

    def entropy(self) -> Tensor:
        return (self.log_std + (0.5 + _LOG_SQRT_2PI)).sum(-1)

    @property
    def deterministic_sample(self) -> Tensor:
        return self.loc


class SquashedGaussian(_Diagonal):
    """tanh of a Gaussian. A sample is scored as it is drawn, since a saturated tanh cannot be inverted."""

    def from_noise(self, noise: Tensor) -> tuple[Tensor, Tensor]:
        unsquashed = self.loc + self.log_std.exp() * noise
        log_slope = 2 * (math.log(2) - unsquashed - softplus(-2 * unsquashed))
        return unsquashed.tanh(), (self._log_density(noise) - log_slope).sum(-1)

    def rsample_and_log_prob(self, sample_shape: Any = ()) -> tuple[Tensor, Tensor]:
        return self.from_noise(self._noise(sample_shape))

    def rsample(self, sample_shape: Any = ()) -> Tensor:
        return self.rsample_and_log_prob(sample_shape)[0]

    @property
    def deterministic_sample(self) -> Tensor:
        return self.loc.tanh()


class Categorical(ActionDistribution):
    def __init__(self, logits: Tensor) -> None:
        super().__init__()
        self.log_probs = logits.log_softmax(-1)

    def sample(self, sample_shape: Any = ()) -> Tensor:
        uniform = torch.rand((*sample_shape, *self.log_probs.shape), device=self.log_probs.device)
        return (self.log_probs - (-uniform.log()).log()).argmax(-1)  # the Gumbel-max trick

    def log_prob(self, value: Tensor) -> Tensor:
        # A mask in place of `gather`, whose gradient is a scatter that does not fuse.
        chosen = value[..., None] == torch.arange(self.log_probs.shape[-1], device=value.device)
        return (self.log_probs * chosen).sum(-1)

    def entropy(self) -> Tensor:
        return -(self.log_probs.exp() * self.log_probs).sum(-1)

    @property
    def deterministic_sample(self) -> Tensor:
        return self.log_probs.argmax(-1)
