"""Fast reinforcement-learning experiments on TorchRL."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rlexp.agent import Agent, load
    from rlexp.api import Run, resume, run
    from rlexp.compare.command import compare_runs
    from rlexp.critic.finished import examine
    from rlexp.envs.task import Axis, Task
    from rlexp.errors import InputError, TrainingError
    from rlexp.evaluation import Evaluation, evaluate
    from rlexp.exporting import export
    from rlexp.hooks import Hook, RunView
    from rlexp.sweep.command import run_sweep

__version__ = "0.5.0"
__all__ = [
    "Agent",
    "Axis",
    "Evaluation",
    "Hook",
    "InputError",
    "Run",
    "RunView",
    "Task",
    "TrainingError",
    "compare_runs",
    "evaluate",
    "examine",
    "export",
    "load",
    "resume",
    "run",
    "run_sweep",
]

_HOMES = {
    "agent": ("Agent", "load"),
    "api": ("Run", "resume", "run"),
    "compare.command": ("compare_runs",),
    "sweep.command": ("run_sweep",),
    "critic.finished": ("examine",),
    "envs.task": ("Axis", "Task"),
    "exporting": ("export",),
    "hooks": ("Hook", "RunView"),
    "errors": ("InputError", "TrainingError"),
    "evaluation": ("Evaluation", "evaluate"),
}


def __getattr__(name: str) -> Any:
    """Imports on first use, because torch takes seconds and `rlexp --help` needs none of it."""
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"rlexp.{module}"), name)
    raise AttributeError(f"module 'rlexp' has no attribute {name!r}")
