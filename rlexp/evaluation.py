"""Plays whole episodes in Gymnasium's own env, whichever backend the agent trained on."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice
from math import ceil
from typing import NamedTuple

import gymnasium as gym
import numpy as np

from rlexp.agent import Agent
from rlexp.envs.headless import prepare_mujoco_scene
from rlexp.errors import InputError
from rlexp.seeding import seeded

SIDE_BY_SIDE = 32  # episodes that share one call to the policy
ENDLESS_CUT = 10_000  # steps, for an env with no time limit
MAX_FPS = 30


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


class _Moment(NamedTuple):
    """An episode just after its reset, at length 0, or after a step."""

    episode: int
    length: int
    reward: float


def evaluate(
    agent: Agent, episodes: int | None = None, *, seed: int | None = None, frames: bool = False
) -> Evaluation:
    """Plays the deterministic policy from reset seeds `seed`, `seed + 1`, ... Defaults are the recipe's."""
    episodes = agent.recipe.eval.episodes if episodes is None else episodes
    seed = agent.recipe.eval.seed if seed is None else seed
    if episodes < 1 or seed < 0:
        raise InputError(f"episodes should be 1 or more and seed 0 or more, not {episodes} and {seed}.")
    returns, lengths = np.zeros(episodes), np.zeros(episodes, dtype=int)
    films: list[list[np.ndarray]] = [[] for _ in range(episodes)]
    with (
        seeded(seed, "evaluation"),
        _envs(agent, 1 if frames else min(episodes, SIDE_BY_SIDE), frames) as envs,
    ):
        for moment in _play(agent, envs, range(seed, seed + episodes)):
            returns[moment.episode] += moment.reward
            lengths[moment.episode] = moment.length
            if frames:
                films[moment.episode].append(np.array(envs[0].render(), dtype=np.uint8))
    return Evaluation(returns, lengths, [np.stack(film) for film in films] if frames else None)


@contextmanager
def filming(
    agent: Agent, seed: int, seconds: float | None
) -> Iterator[tuple[Iterator[np.ndarray], Fraction]]:
    """The frames of one episode, made as they are read, and the rate that plays them in real time."""
    with seeded(seed, "evaluation"), _envs(agent, 1, render=True) as (env,):
        steps_per_second = Fraction(env.metadata.get("render_fps") or MAX_FPS).limit_denominator(1000)
        stride, last = ceil(steps_per_second / MAX_FPS), seconds and ceil(seconds * steps_per_second)
        moments = islice(_play(agent, [env], [seed]), 0, None if last is None else int(last), stride)
        yield (np.asarray(env.render(), dtype=np.uint8) for _ in moments), steps_per_second / stride


@contextmanager
def _envs(agent: Agent, count: int, render: bool) -> Iterator[list[gym.Env]]:
    source = agent.env_source
    if render and not source.renders:
        raise InputError(f"{source.settings.id} cannot be filmed: its render_modes lack 'rgb_array'.")
    with ExitStack() as stack:
        options = {"render_mode": "rgb_array"} if render else {}
        envs = [stack.enter_context(closing(source.make(**options))) for _ in range(count)]
        if render:
            prepare_mujoco_scene(envs[0])
        yield envs


def _play(agent: Agent, envs: Sequence[gym.Env], seeds: Sequence[int]) -> Iterator[_Moment]:
    """Every seed's episode is played to its end, so short episodes are not favoured."""
    for first in range(0, len(seeds), len(envs)):
        playing = dict(zip(range(first, len(seeds)), envs, strict=False))
        observations = {}  # copies, because an env may reuse its array
        for episode, env in playing.items():
            observations[episode] = np.array(env.reset(seed=seeds[episode])[0])
            yield _Moment(episode, 0, 0.0)
        length = 0
        while observations:
            length += 1
            actions = agent.act(list(observations.values()))
            for episode, action in zip(list(observations), actions, strict=True):
                observation, reward, terminated, truncated, _ = playing[episode].step(action)
                observations[episode] = np.array(observation)
                if terminated or truncated:
                    del observations[episode]
                yield _Moment(episode, length, np.asarray(reward).item())
            if observations and length >= ENDLESS_CUT and agent.env_source.time_limit is None:
                advice = "Give the env a time limit with env.kwargs.max_episode_steps."
                warnings.warn(f"Evaluation cut episodes at {ENDLESS_CUT:,} steps. {advice}", stacklevel=1)
                break
