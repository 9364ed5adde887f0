"""Running statistics. They change only in `absorb`, so acting and evaluating never move them."""

from collections.abc import Callable
from operator import itemgetter
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

CLIP = 10.0


class RunningMoments(nn.Module):
    """The mean and variance of every row absorbed so far, in float64 so that long runs do not drift."""

    count: Tensor
    mean: Tensor
    variance: Tensor

    def __init__(self, size: int, enabled: bool) -> None:
        super().__init__()
        self.enabled = enabled
        self.register_buffer("count", torch.zeros((), dtype=torch.float64))
        self.register_buffer("mean", torch.zeros(size, dtype=torch.float64))
        self.register_buffer("variance", torch.zeros(size, dtype=torch.float64))

    def absorb(self, measure: Tensor) -> None:
        """Takes in rows, as `measure` has summed them up."""
        count, mean, variance = measure.unbind()
        share, offset = count / (self.count + count), mean - self.mean
        self.variance.copy_((1 - share) * (self.variance + share * offset.square()) + share * variance)
        self.mean.add_(share * offset)
        self.count.add_(count[0])


def measure(rows: Tensor) -> Tensor:
    """[3, size]: the count, mean and variance. It can be taken on another device than the normalizer's."""
    variance, mean = torch.var_mean(rows.double(), 0, correction=0)
    return torch.stack([torch.full_like(mean, len(rows)), mean, variance])


class Watch(NamedTuple):
    """A normalizer, and the rows of a batch that it follows."""

    normalizer: RunningMoments
    rows: Callable[[Any], Tensor]

    def measure(self, batch: Any) -> Tensor:
        return measure(self.rows(batch))


class ObservationNormalizer(RunningMoments):
    """Keeps its statistics even when disabled, because value maps take their ranges from them."""

    shift: Tensor
    gain: Tensor

    def __init__(self, size: int, enabled: bool) -> None:
        super().__init__(size, enabled)
        self.register_buffer("shift", torch.zeros(size))
        self.register_buffer("gain", torch.ones(size))

    def absorb(self, measure: Tensor) -> None:
        super().absorb(measure)
        std = self.variance.sqrt()
        # A spread no larger than float32's rounding belongs to a constant, and is not amplified.
        varies = std > 2e-7 * self.mean.abs() + 1e-12
        self.shift.copy_(self.mean)
        self.gain.copy_(torch.where(varies, 1 / std, 1))

    def forward(self, observation: Tensor) -> Tensor:
        return ((observation - self.shift) * self.gain).clamp(-CLIP, CLIP) if self.enabled else observation


class RewardNormalizer(RunningMoments):
    """Divides rewards by the root mean square of the discounted returns absorbed.

    The standard deviation would be zero for a constant return, and clipping would bias the values.
    """

    scale: Tensor

    def __init__(self, enabled: bool) -> None:
        super().__init__(1, enabled)
        self.register_buffer("scale", torch.ones(1))

    def absorb(self, measure: Tensor) -> None:
        super().absorb(measure)
        size = (self.variance + self.mean.square()).sqrt()
        self.scale.copy_(torch.where(size > 1e-12, size, 1))

    def watches(self) -> list[Watch]:
        return [Watch(self, itemgetter("discounted_return"))] if self.enabled else []

    def forward(self, reward: Tensor) -> Tensor:
        return reward / self.scale if self.enabled else reward
