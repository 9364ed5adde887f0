"""Grids over one or two coordinates, indexed [y, x]."""

from collections.abc import Sequence
from math import prod

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import grid_sample

from rlexp.critic.dynamics import wrapped
from rlexp.envs.source import EnvSource
from rlexp.envs.task import Axis
from rlexp.errors import InputError
from rlexp.recipe.schema import CriticSettings


class Grid:
    def __init__(self, axes: Sequence[Axis], resolution: int) -> None:
        self.axes = tuple(axes)
        self.ticks = [np.linspace(axis.low, axis.high, resolution) for axis in axes]
        self.shape = (resolution,) * len(axes)
        self.points = torch.from_numpy(np.stack(np.meshgrid(*self.ticks), -1).reshape(-1, len(axes))).float()
        self._low, self._span = torch.tensor([(axis.low, axis.high - axis.low) for axis in axes]).float().T

    def __len__(self) -> int:
        return prod(self.shape)

    def within(self, others: Tensor, dims: Sequence[int]) -> Tensor:
        """The points, with every coordinate outside `dims` as it is in `others`."""
        full = others.float().repeat(len(self), 1)
        full[:, list(dims)] = self.points
        return full

    def as_map(self, values: Tensor) -> np.ndarray:
        return values.reshape(self.shape).numpy().astype(np.float32)

    def places(self, points: Tensor) -> Tensor:
        """Points of a two-dimensional grid, scaled so that its edges are at -1 and 1."""
        return (wrapped(points.clone(), self.axes) - self._low) * (2 / self._span) - 1

    def interpolate(self, values: Tensor, places: Tensor) -> Tensor:
        """From values [channels, cells] to [channels, n], bilinearly; beyond an edge, as at the edge."""
        table = values.reshape(1, -1, *self.shape)
        return grid_sample(table, places[None, None], padding_mode="border", align_corners=True)[0, :, 0]


def outside(places: Tensor) -> Tensor:
    return (places[:, 0].abs() > 1 + 1e-5) | (places[:, 1].abs() > 1 + 1e-5)


def map_dims(source: EnvSource, settings: CriticSettings, condensed: bool) -> tuple[int, ...]:
    """The coordinates of the state, or else of a plain vector observation, that maps are drawn over."""
    plain = (
        all(part.kind == "number" for view in source.spaces.views for part in view.parts) and not condensed
    )
    size = len(source.axes) or source.spaces.views[0].vector_size * plain
    if settings.states and (not source.axes or {len(state) for state in settings.states} != {size}):
        should = f"each should have {size} numbers" if source.axes else "this env declares no axes"
        raise InputError(f"critic.states={settings.states}: {should}.")
    if settings.dims is None:
        return source.map_dims[:size]
    if max(settings.dims) >= size or settings.dims[0] == settings.dims[1]:
        should = (
            f"should be two different numbers from 0 to {size - 1}" if size > 1 else "this env has no map"
        )
        raise InputError(f"critic.dims={list(settings.dims)}: {should}.")
    return settings.dims
