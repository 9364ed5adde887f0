"""The critic's values over a grid of states."""

from dataclasses import dataclass

import numpy as np
import torch

from rlexp.agent import Agent
from rlexp.envs.source import EnvSource
from rlexp.envs.task import Axis
from rlexp.errors import InputError

SPREAD = 3  # standard deviations shown on each side of an observation's mean


@dataclass(frozen=True)
class ValueMap:
    """`value` is indexed [y, x], or [x] where the env has one dimension."""

    axes: tuple[Axis, ...]
    ticks: tuple[np.ndarray, ...]
    value: np.ndarray
    held: str  # what the dimensions left out were set to; empty if there are none


def map_dims(source: EnvSource, asked: tuple[int, int] | None) -> tuple[int, ...]:
    size = len(source.task.axes) if source.task else source.spaces.views[0].vector_size
    if asked is None:
        return source.task.map_dims if source.task else (0, 1)[:size]
    if max(asked) >= size or asked[0] == asked[1]:
        raise InputError(f"critic.dims={list(asked)}: should be two different numbers from 0 to {size - 1}.")
    return asked


def value_map(agent: Agent) -> ValueMap:
    """Over physical state where the env's equations are known, and otherwise over observations."""
    settings, task = agent.recipe.critic, agent.env_source.task
    dims = map_dims(agent.env_source, settings.dims)
    if task:
        axes, center, held = tuple(task.axes[dim] for dim in dims), np.zeros(len(task.axes)), "zero"
    else:
        seen = agent.model.perception.vectors.normalizer
        center, std = seen.mean.numpy(force=True), seen.variance.sqrt().numpy(force=True)
        reach, held = SPREAD * np.where(std > 0, std, 1), "their training means"
        axes = tuple(Axis(f"observation[{d}]", "", center[d] - reach[d], center[d] + reach[d]) for d in dims)

    ticks = tuple(np.linspace(axis.low, axis.high, settings.resolution) for axis in axes)
    grid = np.stack(np.meshgrid(*ticks), -1)

    def line_values(line: np.ndarray) -> np.ndarray:
        points = np.tile(center, (len(line), 1))
        points[:, dims] = line
        observations = task.observe(torch.from_numpy(points)).numpy() if task else points
        return agent.packed_values({"observation": torch.from_numpy(observations).float()}).numpy()

    # A line at a time, because observations can be large.
    lines = [line_values(line) for line in grid.reshape(-1, settings.resolution, len(dims))]
    return ValueMap(axes, ticks, np.reshape(lines, grid.shape[:-1]), held if len(center) > len(dims) else "")
