"""Runs one measurement in a process of its own."""

import json
import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
CORES = sorted(os.sched_getaffinity(0))


class Finished(NamedTuple):
    output: str
    peak_megabytes: float  # of its largest process


def python(
    *arguments: object, cores: int = len(CORES), folder: str | None = None, program: str = sys.executable
) -> Finished:
    own = {"WANDB_ERROR_REPORTING": "false", "PYTHONPATH": str(ROOT), "OMP_NUM_THREADS": str(cores)}
    with TemporaryFile("w+") as output, TemporaryFile("w+") as errors:
        process = subprocess.Popen(
            [program, *map(str, arguments)],
            env=os.environ | own,
            cwd=folder,
            stdout=output,
            stderr=errors,
            preexec_fn=lambda: os.sched_setaffinity(0, CORES[:cores]),
        )
        _, process.returncode, usage = os.wait4(process.pid, 0)
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            sys.exit(errors.read())
        return Finished(output.read(), usage.ru_maxrss / 1024)


def as_arguments(settings: Mapping[str, object]) -> list[str]:
    return [f"{key}={json.dumps(value)}" for key, value in settings.items()]
