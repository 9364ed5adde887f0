"""Where jobs run. Each launcher yields a job's index and what went wrong with it, as the jobs end."""

import os
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any

from rlexp.child import Child, Handler, calling
from rlexp.errors import InputError, require_extra
from rlexp.sweep.plan import Plan

Work = Callable[[], str | None]
Outcomes = Iterator[tuple[int, str | None]]
RETRIES = 10
STOP_SECONDS = 10


def locally(jobs: Sequence[Work], plan: Plan, folder: Path) -> Outcomes:
    cores = len(os.sched_getaffinity(0))
    processes = min(plan.processes or _default_processes(cores), len(jobs))
    waiting, running = deque(enumerate(jobs)), dict[int, Child]()
    try:
        while waiting or running:
            while waiting and len(running) < processes:
                index, work = waiting.popleft()
                running[index] = Child("a job", partial(_start, max(cores // processes, 1)))
                running[index].send(work)
            for index in [index for index, child in running.items() if child.answered(0.1 / len(running))]:
                with closing(running.pop(index)) as child:
                    try:
                        outcome = child.receive()
                    except RuntimeError as error:
                        outcome = str(error)
                yield index, outcome
    finally:
        for child in running.values():
            child.terminate()  # each saves a checkpoint
        for child in running.values():
            child.close(STOP_SECONDS)


def _default_processes(cores: int) -> int:
    import torch

    return 1 if torch.cuda.is_available() else cores


def _start(threads: int) -> Handler:
    from torch import set_num_threads

    set_num_threads(threads)
    return calling()


def on_ray(jobs: Sequence[Work], plan: Plan, folder: Path) -> Outcomes:
    require_extra("ray", "--launcher ray", "ray")
    import ray

    options: dict[str, Any] = {"max_retries": RETRIES, "max_calls": 1, **plan.ray}
    with ExitStack() as stack:
        try:
            if not ray.is_initialized():
                ray.init(options.get("address"), logging_level="ERROR")
                stack.callback(ray.shutdown)
            task = ray.remote(**{key: value for key, value in options.items() if key != "address"})(_call)
        except (ValueError, TypeError, ConnectionError) as error:
            raise InputError(f"ray: {error}") from None
        running = {task.remote(work): index for index, work in enumerate(jobs)}
        while running:
            (ended,), _ = ray.wait(list(running))
            try:
                outcome = ray.get(ended)
            except ray.exceptions.RayError as error:
                outcome = str(error)
            yield running.pop(ended), outcome


def _call(work: Work) -> str | None:
    return work()


def on_slurm(jobs: Sequence[Work], plan: Plan, folder: Path) -> Outcomes:
    require_extra("slurm", "--launcher slurm", "submitit")
    import submitit

    from rlexp.sweep.requeueing import Requeued

    options: dict[str, Any] = {"cluster": "slurm", "name": folder.name, "timeout_min": 60, **plan.slurm}
    try:
        executor = submitit.AutoExecutor(
            folder / "logs", options.pop("cluster"), slurm_max_num_timeout=RETRIES
        )
        executor.update_parameters(**options)
        running = dict(enumerate(executor.submit_array([Requeued(work) for work in jobs])))
    except (RuntimeError, ValueError, NameError, TypeError, AssertionError) as error:
        raise InputError(f"slurm: {error}") from None
    try:
        while running:
            time.sleep(1)  # submitit itself limits how often it asks Slurm
            for index in [index for index, job in running.items() if job.done()]:
                error_in_job = (job := running.pop(index)).exception()
                yield index, str(error_in_job) if error_in_job else job.result()
    finally:
        for job in running.values():
            job.cancel(check=False)


LAUNCHERS = {"local": locally, "ray": on_ray, "slurm": on_slurm}
