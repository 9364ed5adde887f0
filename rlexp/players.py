"""Shares the seeds' evaluation and critic episodes out over processes. Who plays them changes no result."""

import pickle
import time
from collections import deque
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import cloudpickle
import torch

from rlexp.agent import Agent
from rlexp.child import Child, ChildError, Handler, calling
from rlexp.critic.episodes import Episodes
from rlexp.critic.survey import episodes_of
from rlexp.errors import TrainingError
from rlexp.evaluation import Evaluation, evaluate

MOST_CORES = 16  # each helper holds its own torch
WORTH_SECONDS = 6.0  # of episodes; a helper takes about half of that to start


class Played(NamedTuple):
    """What is missing is left for the training process to play."""

    evaluation: Evaluation | None = None
    episodes: Episodes | None = None


class Turn(NamedTuple):
    """One seed's share of a report."""

    snapshot: Callable[[], Agent]
    tasks: Sequence[str]


class Players:
    def __init__(self, cores: int) -> None:
        self._cores = min(cores, MOST_CORES)
        self._starting: list[Child] = []
        self._ready: list[Child] = []
        self._seconds, self._hired = 0.0, 0

    def share(self, turns: Sequence[Turn]) -> Generator[Played, None, None]:
        """Yields once for each turn, in order. Helpers play the next few while the caller plays one."""
        threads, waiting = torch.get_num_threads(), deque(turns)
        torch.set_num_threads(1 if turns[1:] else threads)  # as in a helper, so that both round alike
        try:
            while waiting:
                waiting.popleft()
                busy = self._available()[: len(waiting)]
                for helper in busy:
                    self._send(helper, waiting.popleft())
                began = time.monotonic()
                yield Played()
                self._consider_helpers(time.monotonic() - began, len(waiting))
                yield from map(self._answer, busy)
        finally:
            torch.set_num_threads(threads)

    def close(self) -> None:
        for helper in self._starting + self._ready:
            helper.close(patience=0)
        self._starting, self._ready = [], []

    def _consider_helpers(self, seconds: float, turns_left: int) -> None:
        self._seconds += seconds
        if self._seconds + seconds * turns_left > WORTH_SECONDS:
            while self._hired < min(self._cores - 1, turns_left):
                self._hired += 1
                self._starting.append(helper := Child("reports", _start))
                helper.send(Played)  # the answer shows that it has started

    def _available(self) -> list[Child]:
        for helper in [helper for helper in self._starting if helper.answered()]:
            self._starting.remove(helper)
            self._ready.append(helper)
            self._answer(helper)
        return self._ready

    def _send(self, helper: Child, turn: Turn) -> None:
        work: Callable[[], Played] = Played
        with suppress(Exception):  # a user's network that cannot be pickled is left to the caller
            work = partial(_play, cloudpickle.dumps(turn.snapshot()), turn.tasks)
        with suppress(TrainingError):  # it has died, which its answer will show
            helper.send(work)

    def _answer(self, helper: Child) -> Played:
        try:
            return helper.receive()
        except (ChildError, TrainingError):  # the caller plays the turn, and meets any fault itself
            self._ready.remove(helper)
            helper.close(patience=0)
            return Played()


def _play(pickled: bytes, tasks: Sequence[str]) -> Played:
    agent = pickle.loads(pickled)
    recipe = agent.recipe
    return Played(
        evaluate(agent) if "evaluate" in tasks and recipe.eval.episodes else None,
        episodes_of(agent) if "critic" in tasks and recipe.critic.episodes != 0 else None,
    )


def _start() -> Handler:
    torch.set_num_threads(1)
    return calling()
