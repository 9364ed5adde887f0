"""Does slow jobs in a second process while training goes on."""

import os
import pickle
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cloudpickle
import torch

from rlexp.child import Child, Handler
from rlexp.errors import TrainingError

BACKLOG = 16  # beyond this many waiting jobs training stops to do one, so that memory stays bounded
NICENESS, PATIENCE_SECONDS = 15, 3.0
Outcome = dict[str, Path] | str  # the files made, or what went wrong


class Job(NamedTuple):
    work: Callable[[], dict[str, Path]]
    deliver: Callable[[Outcome], None]
    hazardous: bool = False  # it may abort its process, as a renderer with no display can


class Studio:
    def __init__(self) -> None:
        self._waiting: deque[Job] = deque()
        self._child: Child | None = None
        self._stand_in: Child | None = None  # does this process's share of the hazardous jobs
        self._busy = False
        self._current: Job | None = None

    def add(self, job: Job) -> None:
        self._waiting.append(job)

    def poll(self) -> None:
        """Delivers what is ready, and hands the other process its next job."""
        self._exchange(0)
        while len(self._waiting) > BACKLOG:
            self._do(self._waiting.popleft())

    def spare_a_core(self) -> None:
        """A thread that shared its core with the other process would stall the rest."""
        if self._child and torch.get_num_threads() > 1:
            torch.set_num_threads(torch.get_num_threads() - 1)

    def finish(self, cancelled: Callable[[], bool]) -> None:
        """Does all that is left. Training is over, so this process joins in."""
        patience = PATIENCE_SECONDS
        while self._waiting and not cancelled():
            job, began = self._waiting.popleft(), time.monotonic()
            if self._child:
                self._exchange(0)
            self._do(job)
            patience = max(patience, time.monotonic() - began)
        if self._current and not cancelled():
            self._exchange(patience)
        if (stuck := self._current) and not cancelled():  # on a busy machine, the other process is starved
            self._dismiss()
            self._do(stuck)

    def close(self) -> None:
        self._dismiss()
        if self._stand_in:
            self._stand_in.close(patience=0)

    def _do(self, job: Job) -> None:
        job.deliver(_attempt(partial(self._at_arms_length, job.work) if job.hazardous else job.work))

    def _at_arms_length(self, work: Callable[[], Outcome]) -> Outcome:
        try:
            pickled = cloudpickle.dumps(work)
        except Exception:  # a user's object that cannot leave this process
            return work()
        self._stand_in = self._stand_in or Child("pictures", _start)
        try:
            self._stand_in.send(pickled)
            return self._stand_in.receive()
        except TrainingError:  # it has died
            self._stand_in.close()
            self._stand_in = None
            raise

    def _dismiss(self) -> None:
        if self._child:
            self._child.close(patience=0)
        self._child, self._busy, self._current = None, False, None

    def _exchange(self, patience: float) -> None:
        try:
            if self._child and self._busy and self._child.answered(patience):
                outcome = self._child.receive()
                if job := self._current:
                    job.deliver(outcome)
                self._busy, self._current = False, None
            if self._busy or not self._waiting:
                return
            if self._child:
                self._current = self._waiting.popleft()
                self._child.send(cloudpickle.dumps(self._current.work))
            else:  # a job is large, and sending it would block until the process has imported torch
                self._child = Child("pictures", _start_politely)
                self._child.send(None)
            self._busy = True
        except Exception as error:  # the process died, or a user's object cannot be sent to it
            (self._current or self._waiting.popleft()).deliver(f"{type(error).__name__}: {error}")
            self._dismiss()


def _attempt(work: Callable[[], Outcome]) -> Outcome:
    try:
        return work()
    except Exception as error:  # no picture is worth a training run
        return f"{type(error).__name__}: {error}"


def _start_politely() -> Handler:
    os.nice(NICENESS)
    return _start()


def _start() -> Handler:
    torch.set_num_threads(1)
    import rlexp.critic.lab  # noqa: F401 (so that the first job is read at once)

    return lambda work: work and _attempt(lambda: pickle.loads(work)())
