"""Finds the env that a recipe names."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import torch
from gymnasium.envs.registration import EnvSpec
from torchrl.envs import EnvBase

from rlexp.envs.gymnasium_source import GymnasiumSource
from rlexp.envs.headless import choose_renderers
from rlexp.envs.pool import PoolSource
from rlexp.envs.source import EnvSource
from rlexp.envs.task import Task
from rlexp.envs.task_adapter import check_task, task_spec
from rlexp.envs.torchrl_source import TorchRLSource
from rlexp.errors import InputError, did_you_mean
from rlexp.importing import find_callable, import_module, signature_of, with_arguments
from rlexp.recipe import EnvSettings
from rlexp.seeding import seeded

CPU = torch.device("cpu")


def find_env(settings: EnvSettings, device: torch.device = CPU) -> EnvSource:
    """`device` is offered to a factory that takes one."""
    if not settings.id:
        raise InputError("The recipe names no env. Add one, as in env.id=Pendulum-v1.")
    choose_renderers()
    with seeded(0, "probing"):
        source = _find(settings, settings.id, device)
    if settings.backend not in ("auto", source.backend):
        raise InputError(f"{settings.id} is a {source.backend} env. Set env.backend=auto.")
    return source


def _find(settings: EnvSettings, env_id: str, device: torch.device) -> EnvSource:
    if settings.backend == "envpool":
        return PoolSource(settings)
    module, _, name = env_id.rpartition(":")
    home = import_module(module, f"env.id={env_id}", settings.import_from) if module else None
    if name in gym.registry:
        return GymnasiumSource(settings, gym.registry[name])
    if home and all(part.isidentifier() for part in name.split(".")):
        return _from_factory(settings, find_callable(env_id, "env.id", settings.import_from), device)
    newest_first = sorted(gym.registry, key=lambda known: -(gym.registry[known].version or 0))
    versions = [known for known in newest_first if known.lower().startswith(f"{name.lower()}-v")]
    hint = "" if module or versions else " For another package's env, write package:Name-v0."
    raise InputError(f"There is no env {name!r}. {did_you_mean(name, versions[:1] or gym.registry)}{hint}")


def _from_factory(settings: EnvSettings, factory: Callable[..., Any], device: torch.device) -> EnvSource:
    takes = signature_of(factory).parameters
    kwargs = {
        key: value for key, value in settings.kwargs.items() if key != "max_episode_steps" or key in takes
    }

    def make(count: int) -> Any:
        offered = {key: value for key, value in {"num_envs": count, "device": device}.items() if key in takes}
        return with_arguments(factory, offered | kwargs, "env.kwargs")()

    made = make(settings.num_envs)
    if isinstance(made, EnvBase):
        return TorchRLSource(settings, make, made)
    if isinstance(made, Task):
        check_task(made)
        return GymnasiumSource(settings, task_spec(made), made)
    if isinstance(made, gym.Env):
        made.close()
        return GymnasiumSource(settings, EnvSpec("Factory-v0", factory))
    raise InputError(
        f"{settings.id} made a {type(made).__name__}. It should make one Gymnasium env, an rlexp.Task or a "
        "TorchRL EnvBase."
    )
