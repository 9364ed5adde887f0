"""Finds the env that a recipe names, and makes copies of it."""

import importlib
import inspect
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import gymnasium as gym
import torch
from gymnasium.envs.registration import EnvSpec, load_env_creator

from rlexp.envs.base import BatchedEnv
from rlexp.envs.headless import choose_renderers, forward_mujoco_warnings
from rlexp.envs.host import HostEnv
from rlexp.envs.spaces import Spaces
from rlexp.envs.tasks import TASKS
from rlexp.envs.tensor import TensorEnv
from rlexp.errors import InputError, did_you_mean
from rlexp.recipe import EnvSettings


class EnvSource:
    """Making one checks the settings, so that a wrong env is refused before anything is written."""

    def __init__(self, settings: EnvSettings) -> None:
        choose_renderers()
        self.settings = settings
        self.spec = _find_spec(settings)
        with closing(self._probe()) as env:
            self.spaces = Spaces.of(env, settings.action_limit)
            self.time_limit = env.spec.max_episode_steps if env.spec else None
            self.renders = "rgb_array" in env.metadata.get("render_modes", ())
        self.task = TASKS.get(str(self.spec.entry_point))

        changed = {*self.spec.kwargs, *settings.kwargs} - {"max_episode_steps"}
        exact = bool(self.task and self.time_limit and not changed and not self.spec.additional_wrappers)
        if settings.backend == "tensor" and not exact:
            detail = f" that takes {', '.join(sorted(changed))}" if self.task and changed else ""
            raise InputError(f"{settings.id} has no tensor version{detail}. Set env.backend=auto.")
        self.backend = "tensor" if exact and settings.backend != "gymnasium" else "gymnasium"

    def make(self, **kwargs: Any) -> gym.Env:
        """One Gymnasium env."""
        return gym.make(self.spec, **{"disable_env_checker": True, **self.settings.kwargs, **kwargs})

    def make_batch(self, seed: int, device: torch.device, cleanup: ExitStack) -> BatchedEnv:
        """The envs to train on."""
        count = self.settings.num_envs
        if self.task and self.time_limit and self.backend == "tensor":
            return TensorEnv(self.task, self.time_limit, self.spaces, count, device)
        envs = [cleanup.enter_context(closing(self.make())) for _ in range(count)]
        return HostEnv(envs, self.spaces, seed, device)

    def _probe(self) -> gym.Env:
        entry = self.spec.entry_point
        try:
            creator = entry if callable(entry) else load_env_creator(str(entry))
            forward_mujoco_warnings()
            return self.make()
        except (gym.error.DependencyNotInstalled, ImportError) as error:
            raise InputError(f"{self.settings.id} cannot be made: {error}") from None
        except TypeError as error:
            unknown = [key for key in self.settings.kwargs if f"keyword argument '{key}'" in str(error)]
            if not unknown:
                raise
            valid = [*inspect.signature(creator).parameters, "max_episode_steps"]
            hint = did_you_mean(unknown[0], valid)
            raise InputError(f"{self.settings.id} takes no env.kwargs.{unknown[0]}. {hint}") from None


def _find_spec(settings: EnvSettings) -> EnvSpec:
    if not settings.id:
        raise InputError("The recipe names no env. Add one, as in env.id=Pendulum-v1.")
    module, _, name = settings.id.rpartition(":")
    if module:
        sys.path[:0] = [
            folder for folder in [*settings.import_from, str(Path.cwd())] if folder not in sys.path
        ]
        try:
            importlib.import_module(module)
        except ModuleNotFoundError as error:
            raise InputError(
                f"env.id={settings.id}: {error}. Install it, or put it in the working or the recipe's folder."
            ) from None
    if name not in gym.registry:
        newest_first = sorted(gym.registry, key=lambda known: -(gym.registry[known].version or 0))
        versions = [known for known in newest_first if known.lower().startswith(f"{name.lower()}-v")]
        raise InputError(f"There is no env {name!r}. {did_you_mean(name, versions[:1] or gym.registry)}")
    return gym.registry[name]
