"""The Monte-Carlo return of the current policy from many states, rolled out as one batch."""

from collections.abc import Callable
from math import ceil, log, prod
from typing import NamedTuple

import torch
from torch import Tensor

from rlexp.critic.dynamics import Dynamics
from rlexp.critic.grid import Grid, outside

TAIL = 0.01  # a return is complete once the discount has fallen this far
MAX_HORIZON = 5000
NETWORK_BATCH = 4096  # rows whose activations stay in the cache
TABLE_RESOLUTION = 257


class Returns(NamedTuple):
    """`total` is what the critic estimates; `rewards` leaves SAC's entropy bonus out."""

    total: Tensor
    rewards: Tensor
    unfinished: float  # the discount that was left on rollouts still running at the horizon


def horizon(gamma: float) -> int:
    if gamma in (0, 1):
        return MAX_HORIZON if gamma else 1
    return min(ceil(log(TAIL) / log(gamma)), MAX_HORIZON)


def in_batches(compute: Callable[[Tensor], Tensor], rows: Tensor) -> Tensor:
    return torch.cat([compute(part) for part in rows.split(NETWORK_BATCH)])


def monte_carlo(dynamics: Dynamics, starts: Tensor, rollouts: int, tabulate: bool = True) -> Returns:
    model, gamma = dynamics.agent.model, dynamics.agent.recipe.algo.gamma
    states, steps = starts.repeat(rollouts, 1), horizon(gamma)
    exact = _Parameters(dynamics, starts)
    worth_a_table = (
        dynamics.batched and len(dynamics.axes) == 2 and len(states) * steps > 2 * TABLE_RESOLUTION**2
    )
    parameters = _tabulated(exact, dynamics) if tabulate and worth_a_table else exact

    finished = torch.zeros(2, len(states))
    running, sums = torch.arange(len(states)), torch.zeros(2, len(states))
    for step in range(steps):
        actions, bonus = model.behave(model.head.distribution(*exact.unpack(parameters(states))))
        states, reward, terminated = dynamics.step(states, actions)
        sums[0].add_(reward, alpha=gamma**step)
        sums[1].add_(bonus, alpha=gamma**step)
        if terminated.any():
            finished[:, running[terminated]] = sums[:, terminated]
            states, running, sums = states[~terminated], running[~terminated], sums[:, ~terminated]
            if not len(running):
                break
    finished[:, running] = sums
    rewards, bonuses = finished.view(2, rollouts, -1).mean(1)
    return Returns(rewards + bonuses, rewards, gamma**steps if len(running) else 0.0)


class _Parameters:
    """The policy's parameters at each state, side by side in one row."""

    def __init__(self, dynamics: Dynamics, example: Tensor) -> None:
        self._dynamics = dynamics
        self._shapes = [parameter.shape[1:] for parameter in self._head(example[:1])]

    def __call__(self, states: Tensor) -> Tensor:
        return in_batches(lambda part: torch.cat([value.flatten(1) for value in self._head(part)], 1), states)

    def unpack(self, rows: Tensor) -> list[Tensor]:
        parts = rows.split([prod(shape) for shape in self._shapes], 1)
        return [part.unflatten(1, shape) for part, shape in zip(parts, self._shapes, strict=True)]

    def _head(self, states: Tensor) -> tuple[Tensor, ...]:
        model = self._dynamics.agent.model
        return model.head(model.actor_features(self._dynamics.observe(states)))


def _tabulated(exact: _Parameters, dynamics: Dynamics) -> Callable[[Tensor], Tensor]:
    """Runs the network once on a fine grid, in place of millions of times along the rollouts."""
    grid = Grid(dynamics.axes, TABLE_RESOLUTION)
    table = exact(grid.points).T.contiguous()

    def look_up(states: Tensor) -> Tensor:
        places = grid.places(states)
        parameters = grid.interpolate(table, places).T
        if (beyond := outside(places)).any():
            parameters[beyond] = exact(states[beyond])
        return parameters

    return look_up
