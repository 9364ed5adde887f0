"""Plays whole episodes. An env with a Gymnasium version plays that, whichever backend it trained on."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from fractions import Fraction
from itertools import count, islice
from math import ceil
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from rlexp.agent import Agent
from rlexp.envs.simulators import Simulators
from rlexp.errors import InputError
from rlexp.seeding import seeded

ENDLESS_CUT = 10_000  # steps, for an env with no time limit
MAX_FPS = 30
Choose = Callable[[dict[str, Tensor]], Tensor]


@dataclass(frozen=True)
class Evaluation:
    """One entry per episode. An episode's frames are uint8 [length + 1, height, width, 3]."""

    returns: np.ndarray
    lengths: np.ndarray
    frames: list[np.ndarray] | None = None

    def metrics(self) -> dict[str, float]:
        returns, lengths = self.returns, self.lengths
        return {
            "return": float(returns.mean()),
            "return_std": float(returns.std()),
            "length": float(lengths.mean()),
        }


class Moment(NamedTuple):
    """Some episodes just after their resets, at length 0, or after a step. Arrays have a row for each."""

    length: int
    episodes: np.ndarray
    observation: dict[str, Tensor]
    reward: np.ndarray
    terminated: np.ndarray
    done: np.ndarray


def evaluate(
    agent: Agent, episodes: int | None = None, *, seed: int | None = None, frames: bool = False
) -> Evaluation:
    """Plays the deterministic policy from reset seeds `seed`, `seed + 1`, ... Defaults are the recipe's."""
    episodes = agent.recipe.eval.episodes or 1 if episodes is None else episodes
    seed = agent.recipe.eval.seed if seed is None else seed
    if episodes < 1 or seed < 0:
        raise InputError(f"episodes should be 1 or more and seed 0 or more, not {episodes} and {seed}.")
    returns, lengths = np.zeros(episodes), np.zeros(episodes, dtype=int)
    films: list[list[np.ndarray]] = [[] for _ in range(episodes)]
    with seeded(seed, "evaluation"), stage(agent, episodes, frames) as envs:
        for moment in play(agent, envs, range(seed, seed + episodes)):
            returns[moment.episodes] += moment.reward
            lengths[moment.episodes] = moment.length
            if frames:
                films[moment.episodes[0]].append(envs.render())
    return Evaluation(returns, lengths, [np.stack(film) for film in films] if frames else None)


@contextmanager
def filming(
    agent: Agent, seed: int, seconds: float | None
) -> Iterator[tuple[Iterator[np.ndarray], Fraction]]:
    """The frames of one episode, made as they are read, and the rate that plays them in real time."""
    with seeded(seed, "evaluation"), stage(agent, 1, render=True) as envs:
        shown, fps = pace(envs, seconds)
        moments = islice(play(agent, envs, [seed]), shown.start, shown.stop, shown.step)
        yield (envs.render() for _ in moments), fps


def pace(envs: Simulators, seconds: float | None) -> tuple[slice, Fraction]:
    """Which of an episode's moments a film shows, and at what rate."""
    steps_per_second = Fraction(envs.frames_per_second or MAX_FPS).limit_denominator(1000)
    stride = ceil(steps_per_second / MAX_FPS)
    return slice(
        0, None if seconds is None else ceil(seconds * steps_per_second), stride
    ), steps_per_second / stride


@contextmanager
def stage(agent: Agent, episodes: int, render: bool = False) -> Iterator[Simulators]:
    """Envs to `play` in: as many as are useful, or one that renders."""
    source = agent.env_source
    if render and not source.renders:
        lack = "it has no render(state)" if source.task else "its render_modes lack 'rgb_array'"
        raise InputError(f"{source.settings.id} cannot be filmed: {lack}.")
    with closing(source.simulators(1 if render else min(episodes, source.side_by_side), render)) as envs:
        yield envs


def play(
    agent: Agent, envs: Simulators, seeds: Sequence[int], choose: Choose | None = None
) -> Iterator[Moment]:
    """Every seed's episode is played to its end, so short episodes are not favoured.

    `choose` gives the model's actions for packed observations; by default the deterministic ones.
    """
    choose = choose or agent.model.mode
    for first in range(0, len(seeds), envs.count):
        envs.reset(chosen := seeds[first : first + envs.count])
        rows = np.arange(len(chosen))
        observation, never = _columns(agent, envs.sheet.current, rows), np.zeros(len(rows), bool)
        yield Moment(0, first + rows, observation, np.zeros(len(rows)), never, never)
        for length in count(1):
            with torch.inference_mode():
                actions = agent.env_actions(choose(observation))
            envs.step(actions, rows.tolist())
            reward, terminated, done = (np.asarray(column)[rows, 0] for column in envs.sheet[2:])
            observation, done = _columns(agent, envs.sheet.reached, rows), done > 0
            if length >= ENDLESS_CUT and agent.env_source.time_limit is None and not done.all():
                advice = "Give the env a time limit with env.kwargs.max_episode_steps."
                warnings.warn(f"Evaluation cut episodes at {ENDLESS_CUT:,} steps. {advice}", stacklevel=1)
                done[:] = True
            yield Moment(length, first + rows, observation, reward, terminated > 0, done)
            if done.all():
                break
            if done.any():
                rows = rows[~done]
                observation = _columns(agent, envs.sheet.reached, rows)


def _columns(agent: Agent, side: dict[str, np.ndarray], rows: np.ndarray) -> dict[str, Tensor]:
    return {key: torch.from_numpy(np.asarray(column)[rows]).to(agent.device) for key, column in side.items()}
