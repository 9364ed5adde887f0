"""The critic's values beside the returns that really followed, along episodes of its own policy."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from rlexp.agent import Agent
from rlexp.algos.off_policy import TwinModel
from rlexp.critic.dynamics import wrapped
from rlexp.critic.reference import TAIL, horizon
from rlexp.envs.simulators import Simulators
from rlexp.evaluation import Moment, play
from rlexp.seeding import seeded

LOOSE_TAIL = 0.5  # for an env that cuts all its episodes too early for any return to be complete
VALUE_ROWS = 256
PROBE_STEPS = (0, 8, 64)


@dataclass(frozen=True)
class Episodes:
    """Arrays are [episodes, steps], and NaN past an episode's end or its time limit.

    Where an episode was cut short, `realised` ends in the critic's own value, with the weight `tail`.
    """

    value: np.ndarray
    realised: np.ndarray
    tail: np.ndarray
    disagreement: np.ndarray | None
    points: np.ndarray  # [episodes, steps, dims], on the map
    probes: dict[str, Tensor]  # the first episode's observations at PROBE_STEPS

    @property
    def scored(self) -> np.ndarray:
        complete = self.tail <= TAIL
        return complete if complete.any() else self.tail <= LOOSE_TAIL

    def scalars(self) -> dict[str, float]:
        scalars, scored = {}, self.scored
        if scored.any():
            realised, errors = self.realised[scored], (self.value - self.realised)[scored]
            scalars = {
                "bias": errors.mean(),
                "rmse": np.sqrt(np.mean(errors**2)),
                "tail": self.tail[scored].mean(),
            }
            if realised.std() > 1e-6 * np.abs(realised).max():
                scalars["explained_variance"] = 1 - errors.var() / realised.var()
        if self.disagreement is not None:
            scalars["disagreement"] = np.nanmean(self.disagreement)
        return {f"critic/{name}": float(value) for name, value in scalars.items()}


@torch.inference_mode()
def record_episodes(
    agent: Agent, count: int, dims: tuple[int, ...], watch: Callable[[Simulators, int], None] | None = None
) -> Episodes:
    """Plays on past the time limit, so that the returns up to it are complete.

    `watch` gets the rendering env at each step up to the limit.
    """
    source, model, seed = agent.env_source, agent.model, agent.recipe.eval.seed
    limit, log = source.time_limit or np.inf, _Log(agent)

    def choose(observation: dict[str, Tensor]) -> Tensor:
        actions, bonus = model.behave(model.policy(observation))
        going = ~moment.done
        log.add(
            "bonus", moment.length, moment.episodes[going], np.broadcast_to(np.asarray(bonus), going.sum())
        )
        if moment.length < limit:
            log.postpone(moment.length, moment.episodes[going], observation, actions)
        return actions

    longer = source.with_overtime(horizon(agent.recipe.algo.gamma))
    with (
        seeded(seed, "critic"),
        closing(longer.simulators(min(count, source.side_by_side), bool(watch))) as envs,
    ):
        probes = []
        for moment in play(agent, envs, range(seed, seed + count), choose):
            log.note(moment)
            if moment.length < limit and not moment.done.all():
                going = ~moment.done
                log.add(
                    "points", moment.length, moment.episodes[going], _points(agent, envs, moment, dims)[going]
                )
                if moment.length in PROBE_STEPS and moment.episodes[going][0] == 0:
                    probes.append({key: column[:1] for key, column in moment.observation.items()})
                if watch:
                    watch(envs, moment.length)
    return log.episodes(count, {key: torch.cat([probe[key] for probe in probes]) for key in probes[0]})


def _points(agent: Agent, envs: Simulators, moment: Moment, dims: tuple[int, ...]) -> np.ndarray:
    source = agent.env_source
    if source.axes:
        return wrapped(source.states_of(envs, moment.episodes % envs.count), source.axes)[:, dims]
    return moment.observation["observation"].numpy()[:, dims]


class _Log:
    """Entries by name, step and episode. Values are computed in batches, and observations then let go."""

    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._entries: dict[str, list[tuple[np.ndarray, np.ndarray, np.ndarray]]] = defaultdict(list)
        self._waiting: list[tuple[int, np.ndarray, dict[str, Tensor], Tensor]] = []

    def add(self, name: str, steps: int | np.ndarray, episodes: np.ndarray, values: np.ndarray) -> None:
        self._entries[name].append((episodes, np.broadcast_to(steps, len(episodes)), values))

    def note(self, moment: Moment) -> None:
        if moment.length:
            self.add("reward", moment.length - 1, moment.episodes, moment.reward)
        if (done := moment.done).any():
            cut = ~moment.terminated[done]
            last = self._agent.packed_values(
                {key: column[done] for key, column in moment.observation.items()}
            )
            self.add("end", moment.length, moment.episodes[done], np.stack([np.where(cut, last, 0), cut], -1))

    def postpone(
        self, step: int, episodes: np.ndarray, observation: dict[str, Tensor], actions: Tensor
    ) -> None:
        self._waiting.append((step, episodes, observation, actions))
        if len(self._waiting) * len(episodes) >= VALUE_ROWS:
            self._flush()

    def episodes(self, count: int, probes: dict[str, Tensor]) -> Episodes:
        self._flush()
        value, gamma = self._table("value", count), self._agent.recipe.algo.gamma
        gains = self._table("reward", count) + self._table("bonus", count)
        following = self._table("end", count)  # the return and its tail's weight
        for step in reversed(range(gains.shape[1])):
            going = ~np.isnan(gains[:, step])
            following[going, step] = gamma * following[going, step + 1]
            following[going, step, 0] += gains[going, step]
        realised, tail = (
            np.where(np.isnan(value), np.nan, following[:, : value.shape[1], part]) for part in (0, 1)
        )
        twins = self._table("disagreement", count) if "disagreement" in self._entries else None
        return Episodes(value, realised, tail, twins, self._table("points", count), probes)

    def _flush(self) -> None:
        if not self._waiting:
            return
        steps, episodes, observations, actions = zip(*self._waiting, strict=True)
        where = np.repeat(steps, [len(some) for some in episodes]), np.concatenate(episodes)
        columns = {
            key: torch.cat([observation[key] for observation in observations]) for key in observations[0]
        }
        self.add("value", *where, self._agent.packed_values(columns).numpy())
        if isinstance(model := self._agent.model, TwinModel):
            self.add(
                "disagreement",
                *where,
                model.q_values(columns, torch.cat(actions)).diff(dim=0)[0].abs().numpy(),
            )
        self._waiting = []

    def _table(self, name: str, count: int) -> np.ndarray:
        episodes, steps, values = map(np.concatenate, zip(*self._entries[name], strict=True))
        table = np.full((count, steps.max() + 1, *values.shape[1:]), np.nan)
        table[episodes, steps] = values
        return table
