"""What a run needs to know about its env, whichever library steps it."""

from abc import ABC, abstractmethod
from contextlib import ExitStack, closing
from copy import copy
from typing import Self

import numpy as np
import torch

from rlexp.envs.base import BatchedEnv
from rlexp.envs.host import HostEnv
from rlexp.envs.simulators import Simulators
from rlexp.envs.spaces import Spaces
from rlexp.envs.task import Axis, Task
from rlexp.errors import InputError
from rlexp.recipe import EnvSettings


class EnvSource(ABC):
    """Making one checks the settings, so that a wrong env is refused before anything is written.

    It can be sent to another process with cloudpickle.
    """

    backend: str
    spaces: Spaces
    task: Task | None = None  # the env's equations, where they are known
    axes: tuple[Axis, ...] = ()  # of its physical state, where that can be set
    map_dims: tuple[int, ...] = (0, 1)
    time_limit: int | None = None
    renders = False
    same_in_any_process = False  # a user's env may read what a script or a hook has set in this one
    side_by_side = 32  # evaluation episodes that share one call to the policy

    def __init__(self, settings: EnvSettings) -> None:
        self.settings = settings

    @abstractmethod
    def simulators(self, count: int, render: bool = False) -> Simulators:
        """Copies of the env in this process, for the caller to close."""

    def states_of(self, envs: Simulators, rows: np.ndarray) -> np.ndarray:
        """Where some of the simulators stand, along `axes`."""
        raise NotImplementedError

    def with_overtime(self, steps: int) -> Self:
        """The same env with a later time limit, unless a wrapper might notice."""
        if self.time_limit is None or self.settings.wrappers:
            return self
        longer, kwargs = copy(self), self.settings.kwargs | {"max_episode_steps": self.time_limit + steps}
        longer.settings = self.settings.model_copy(update={"kwargs": kwargs})
        return longer

    def make_batch(self, seed: int, device: torch.device, cleanup: ExitStack) -> BatchedEnv:
        """The envs to train on."""
        simulators = cleanup.enter_context(closing(self._training_simulators()))
        if simulators.count != self.settings.num_envs:
            raise InputError(
                f"{self.settings.id} made {simulators.count} envs, not {self.settings.num_envs}. "
                f"Set env.num_envs={simulators.count}, or give it a num_envs argument."
            )
        return HostEnv(simulators, self.spaces, seed, device)

    def _training_simulators(self) -> Simulators:
        return self.simulators(self.settings.num_envs)

    def _refuse_gymnasium_settings(self) -> None:
        for name in ("wrappers", "frame_stack", "workers"):
            if getattr(self.settings, name) != EnvSettings.model_fields[name].default:
                raise InputError(
                    f"env.{name} is for Gymnasium envs, and this env's backend is {self.backend}."
                )
