"""All the arrays that the critic's figure is drawn from, as `critic.npz` holds them."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from rlexp.accelerate.allocator import freed_memory_kept
from rlexp.agent import Agent
from rlexp.algos.off_policy import TwinModel
from rlexp.critic.dynamics import Dynamics, dynamics_of
from rlexp.critic.episodes import PROBE_STEPS, Episodes, record_episodes
from rlexp.critic.grid import Grid, map_dims
from rlexp.critic.optimal import optimal_values
from rlexp.critic.reference import TAIL, in_batches, monte_carlo
from rlexp.envs.task import Axis
from rlexp.recipe.kinds import auto
from rlexp.seeding import seeded

Arrays = dict[str, np.ndarray]
SPREAD = 3  # standard deviations that a slice shows on each side of the mean
CURVE_ACTIONS = 41
COARSE_ACTIONS = 9  # the search for the greedy action starts with these, and then closes in
SLICE_BINS = 24


def dims_of(agent: Agent) -> tuple[int, ...]:
    return map_dims(agent.env_source, agent.recipe.critic, agent.recipe.extractor.frozen)


def episodes_of(agent: Agent) -> Episodes:
    usual = 8 if agent.env_source.axes else 4
    return record_episodes(agent, auto(agent.recipe.critic.episodes, usual) or usual, dims_of(agent))


@torch.inference_mode()
def survey(agent: Agent, episodes: Episodes, seen: np.ndarray, cache: Path) -> Arrays:
    """`seen` samples the training data, as points on a slice."""
    recipe, dims = agent.recipe, dims_of(agent)
    arrays = {
        "title": np.array(f"{recipe.algo.name.upper()} critic on {recipe.env.id}, step {agent.step:,}"),
        "step": np.array(agent.step),
        "action_label": np.array("action" if agent.spaces.actions.size == 1 else "action[0]"),
        "discrete": np.array(agent.spaces.actions.discrete),
        "soft": np.array(recipe.algo.name == "sac"),
        "episode_value": episodes.value,
        "episode_return": episodes.realised,
        "episode_tail": episodes.tail,
        "episode_scored": episodes.scored,
        "episode_points": episodes.points,
        **{name.removeprefix("critic/"): np.array(value) for name, value in episodes.scalars().items()},
    }
    if "disagreement" in arrays:
        arrays["mean_disagreement"] = arrays.pop("disagreement")
    probes, steps = episodes.probes, PROBE_STEPS[: len(episodes.probes["observation"])]
    labels, points = [f"step {step}" for step in steps], episodes.points[0, list(steps)]
    with seeded(recipe.eval.seed, "critic"), freed_memory_kept():
        if agent.env_source.axes:
            with dynamics_of(agent) as dynamics:
                arrays |= _state_maps(dynamics, dims, cache)
                if chosen := recipe.critic.states:
                    probes, points = dynamics.observe(torch.tensor(chosen)), np.array(chosen)[:, dims]
                    labels = [", ".join(f"{value:g}" for value in state) for state in chosen]
        elif dims:
            visited = episodes.points[~np.isnan(episodes.value)]
            arrays |= _slice_maps(agent, dims, np.concatenate([seen, visited]))
    if isinstance(agent.model, TwinModel):
        arrays |= _q_curves(agent, agent.model, probes) | {"q_labels": np.array(labels), "q_points": points}
    return arrays


def _state_maps(dynamics: Dynamics, dims: tuple[int, ...], cache: Path) -> Arrays:
    agent, settings = dynamics.agent, dynamics.agent.recipe.critic
    grid = Grid(
        [dynamics.axes[dim] for dim in dims], auto(settings.resolution, 64 if dynamics.batched else 24)
    )
    states = grid.within(torch.tensor([min(max(0, axis.low), axis.high) for axis in dynamics.axes]), dims)
    rollouts = auto(settings.rollouts, 2 if dynamics.batched and agent.recipe.algo.name != "td3" else 1)
    returns = monte_carlo(dynamics, states, rollouts)

    arrays = _critic_maps(agent, grid, dynamics.observe(states))
    arrays["reference"], arrays["policy_return"] = grid.as_map(returns.total), grid.as_map(returns.rewards)
    arrays["error"] = arrays["value"] - arrays["reference"]
    if (optimal := optimal_values(dynamics, states, cache)) is not None:
        arrays["optimal"], arrays["regret"] = grid.as_map(optimal), grid.as_map(optimal - returns.rewards)
    held = [f"{axis.name} {states[0, dim]:g}" for dim, axis in enumerate(dynamics.axes) if dim not in dims]
    notes = [f"Maps are a slice at {', '.join(held)}."] * bool(held)
    notes += [f"Rollouts were cut with {returns.unfinished:.0%} of the discount left."] * (
        returns.unfinished > TAIL
    )
    return arrays | {"note": np.array(" ".join(notes))}


def _slice_maps(agent: Agent, dims: tuple[int, ...], seen: np.ndarray) -> Arrays:
    view, statistics = agent.spaces.views[0], agent.model.perception.vectors.normalizer
    names = [f"{part.name}[{index}]" for part, _, _ in view.places for index in range(part.size)]
    center, std = statistics.mean, statistics.variance.sqrt()
    reach = SPREAD * torch.where(std > 0, std, 1)
    axes = [
        Axis(names[dim], "", float(center[dim] - reach[dim]), float(center[dim] + reach[dim])) for dim in dims
    ]
    grid = Grid(axes, auto(agent.recipe.critic.resolution, 64))
    columns = {view.key: grid.within(center, dims)}
    if privileged := agent.model.privileged:
        columns[privileged.key] = privileged.vectors.normalizer.mean.float().expand(len(grid), -1)

    counts, edges = np.histogramdd(seen, SLICE_BINS, [(axis.low, axis.high) for axis in axes])
    bins = [np.digitize(ticks, edge[1:-1]) for ticks, edge in zip(grid.ticks, edges, strict=True)]
    rest = " with the others at their training means" * (len(center) > len(dims))
    note = f"Maps are a slice over observations{rest}; grey is where the sampled data never went."
    arrays = {"visited": counts[np.ix_(*bins)].T > 0, "seen": seen.astype(np.float32), "note": np.array(note)}
    return _critic_maps(agent, grid, columns) | arrays


def _critic_maps(agent: Agent, grid: Grid, columns: dict[str, Tensor]) -> Arrays:
    def views(rows: Tensor) -> Tensor:
        some = {key: column[rows] for key, column in columns.items()}
        actions = agent.model.mode(some)
        found = [_first_dimension(agent, actions)]
        if isinstance(model := agent.model, TwinModel):
            found += [
                model.q_values(some, actions).diff(dim=0)[0].abs(),
                _first_dimension(agent, _greedy(model, some, actions)),
            ]
        return torch.stack(found, 1)

    maps = dict(
        zip(
            ("action", "disagreement", "greedy_action"),
            in_batches(views, torch.arange(len(grid))).T,
            strict=False,
        )
    )
    arrays = {
        name: grid.as_map(values) for name, values in (maps | {"value": agent.packed_values(columns)}).items()
    }
    for name, axis, ticks in zip("xy", grid.axes, grid.ticks, strict=False):
        arrays |= {name: ticks, f"{name}_label": np.array(axis.label)}
    return arrays


def _first_dimension(agent: Agent, actions: Tensor) -> Tensor:
    """In the env's own units."""
    return agent.decoder(actions).reshape(len(actions), -1)[:, 0].float()


def _varied(actions: Tensor, levels: Tensor) -> Tensor:
    """[levels, n, ...]: the actions with their first dimension at each level."""
    varied = actions.reshape(len(actions), -1).repeat(len(levels), 1, 1)
    varied[..., 0] = levels.reshape(len(levels), -1)
    return varied.view(len(levels), *actions.shape)


def _levels(model: TwinModel, count: int) -> Tensor:
    actions = model.spaces.actions
    return torch.arange(actions.counts[0]) if actions.discrete else torch.linspace(-1, 1, count)


def _greedy(model: TwinModel, columns: dict[str, Tensor], actions: Tensor) -> Tensor:
    """The best first dimension by the lesser twin, with any others as the actor has them."""
    rows, best, best_worth = torch.arange(len(actions)), actions, torch.full((len(actions),), -torch.inf)

    def consider(levels: Tensor) -> None:
        nonlocal best, best_worth
        options = _varied(actions, levels)
        worth = torch.stack([model.q_values(columns, option).amin(0) for option in options])
        best_worth, winner = torch.cat([best_worth[None], worth]).max(0)
        best = torch.cat([best[None], options])[winner, rows]

    consider(_levels(model, COARSE_ACTIONS))
    for distance in () if model.spaces.actions.discrete else (1 / 8, 1 / 16):
        consider((best[:, 0] + torch.tensor([[-distance], [distance]])).clamp(-1, 1))
    return best


def _q_curves(agent: Agent, model: TwinModel, probes: dict[str, Tensor]) -> Arrays:
    actions = model.mode(probes)
    options = _varied(actions, _levels(model, CURVE_ACTIONS))
    return {
        "q_actions": _first_dimension(agent, options[:, 0]).numpy(),
        "q_values": model.q_values(probes, options).permute(2, 0, 1).numpy(),  # [states, twins, actions]
        "q_actor_actions": _first_dimension(agent, actions).numpy(),
        "q_actor_values": model.q_values(probes, actions).amin(0).numpy(),
    }
