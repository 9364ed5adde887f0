"""The best achievable value of a deterministic task with two state dimensions, by value iteration."""

import hashlib
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from rlexp.critic.dynamics import Dynamics
from rlexp.critic.grid import Grid, outside
from rlexp.runs.folder import replacing

RESOLUTION = 257
LEVELS = {1: 33, 2: 11, 3: 5}  # per dimension of a continuous action
MAX_ACTIONS = 125
SWEEPS, MAX_ROUNDS = 40, 250  # each choice of actions is followed by cheap sweeps that keep to it
TOLERANCE = 1e-4  # of the largest value
ESCAPE_LIMIT = 0.05


def optimal_values(dynamics: Dynamics, states: Tensor, cache: Path) -> Tensor | None:
    """NaN where the best path leaves the axes' range, beyond which nothing is known. None if out of reach."""
    if not dynamics.batched or len(dynamics.axes) != 2 or (actions := _candidates(dynamics)) is None:
        return None
    grid, gamma = Grid(dynamics.axes, RESOLUTION), dynamics.agent.recipe.algo.gamma

    def outcomes() -> list[Tensor]:
        steps = [dynamics.step(grid.points, action.expand(len(grid), *action.shape)) for action in actions]
        return [torch.stack(part) for part in zip(*steps, strict=True)]

    reached, rewards, terminated = first = outcomes()
    places, discounts = grid.places(reached.flatten(0, 1)).view_as(reached), gamma * ~terminated

    # The name is a hash of the problem itself, so a changed env can never be served a stale answer.
    problem = b"".join(part.numpy().tobytes() for part in (places, rewards, discounts))
    file = cache / f"optimal-{hashlib.sha256(problem).hexdigest()[:16]}.npy"
    if not file.exists():
        if not all(map(torch.equal, first, outcomes())):
            return None  # one sample of a random step would let the best action exploit its luck
        with replacing(file) as partial:
            np.save(partial, _solve(grid, places, rewards, discounts).numpy())
    values, escapes = grid.interpolate(torch.from_numpy(np.load(file)), grid.places(states))
    known = escapes <= ESCAPE_LIMIT
    return values.where(known, torch.nan) if known.any() else None


def _candidates(dynamics: Dynamics) -> Tensor | None:
    actions = dynamics.agent.spaces.actions
    if actions.discrete and np.prod(actions.counts, dtype=float) <= MAX_ACTIONS:
        levels = [torch.arange(count) for count in actions.counts]
    elif not actions.discrete and actions.bounded and actions.size in LEVELS:
        levels = [torch.linspace(-1, 1, LEVELS[actions.size])] * actions.size
    else:
        return None
    return torch.cartesian_prod(*levels).reshape(-1, *actions.agent_shape)


def _solve(grid: Grid, places: Tensor, rewards: Tensor, discounts: Tensor) -> Tensor:
    """[2, cells]: the values, and the discounted chance that the best path leaves the grid."""
    cells, values = torch.arange(len(grid)), torch.zeros(1, len(grid))
    for _ in range(MAX_ROUNDS):
        worth = rewards + discounts * grid.interpolate(values, places.flatten(0, 1)).view_as(rewards)
        improved, best = worth.max(0, keepdim=True)
        place, reward, discount = (part[best[0], cells] for part in (places, rewards, discounts))
        settled = (improved - values).abs().max() <= TOLERANCE * improved.abs().max() / SWEEPS
        values = improved
        if settled:
            break
        for _ in range(SWEEPS):
            values = reward + discount * grid.interpolate(values, place)
    else:
        return torch.stack([values[0], torch.ones(len(grid))])

    leaves, escapes = outside(place), torch.zeros(1, len(grid))
    for _ in range(10 * SWEEPS if leaves.any() else 0):
        escapes = discount * torch.where(leaves, 1, grid.interpolate(escapes, place))
    return torch.cat([values, escapes])
