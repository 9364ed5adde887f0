"""Sums that grow on the device and are read only when a row is logged."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn


class Averages(nn.Module):
    sums: Tensor

    def __init__(self, names: Sequence[str]) -> None:
        super().__init__()
        self.names = tuple(names)
        self.register_buffer("sums", torch.zeros(len(names) + 1, dtype=torch.float64))

    def add(self, totals: Mapping[str, Tensor], count: Tensor | None = None) -> None:
        """Adds one sample, or the totals of `count` samples."""
        parts = [totals[name].detach().reshape(()) for name in self.names]
        self.sums.add_(torch.stack([*parts, torch.ones_like(parts[0]) if count is None else count]))

    def drain(self) -> dict[str, float]:
        """The averages since the last call; empty if nothing was added."""
        *sums, count = self.sums.tolist()
        self.sums.zero_()
        return {name: total / count for name, total in zip(self.names, sums, strict=True)} if count else {}


class EpisodeStatistics(nn.Module):
    """Returns and lengths of training episodes, in the env's own reward units."""

    returns: Tensor
    lengths: Tensor
    discounted: Tensor
    gamma: Tensor

    def __init__(self, num_envs: int, gamma: float) -> None:
        super().__init__()
        self.register_buffer("gamma", torch.tensor(float(gamma)))
        self.finished = Averages(["return", "length"])
        self.register_buffer("returns", torch.zeros(num_envs, 1, dtype=torch.float64))
        self.register_buffer("lengths", torch.zeros(num_envs, 1, dtype=torch.float64))
        self.register_buffer("discounted", torch.zeros(num_envs, 1))

    def record(self, reward: Tensor, done: Tensor) -> Tensor:
        """Counts one step. Returns each episode's discounted sum so far, which sets the reward scale."""
        returns, lengths = self.returns + reward, self.lengths + 1
        discounted = self.discounted * self.gamma + reward
        totals = {"return": (returns * done).sum(), "length": (lengths * done).sum()}
        self.finished.add(totals, done.sum(dtype=torch.float64))
        running = ~done
        self.returns.copy_(returns * running)
        self.lengths.copy_(lengths * running)
        self.discounted.copy_(discounted * running)
        return discounted

    def abandon(self) -> None:
        for running in (self.returns, self.lengths, self.discounted):
            running.zero_()
