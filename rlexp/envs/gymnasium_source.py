"""Envs with a Gymnasium version, which may train on a tensor version of the same equations."""

import inspect
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from gymnasium.envs.registration import EnvSpec

from rlexp.envs.base import BatchedEnv
from rlexp.envs.in_process import EnvMaker, InProcess
from rlexp.envs.simulators import Simulators
from rlexp.envs.source import EnvSource
from rlexp.envs.spaces import Spaces
from rlexp.envs.task import Axis, Task
from rlexp.envs.tasks import TASKS
from rlexp.envs.tensor import TensorEnv
from rlexp.envs.workers import Workers
from rlexp.errors import InputError, did_you_mean
from rlexp.importing import find_callable, with_arguments
from rlexp.recipe import EnvSettings
from rlexp.recipe.kinds import calls

LIMIT = "max_episode_steps"


class GymnasiumSource(EnvSource):
    def __init__(self, settings: EnvSettings, spec: EnvSpec, own_task: Task | None = None) -> None:
        """`own_task` is a user's task, made with its kwargs already."""
        super().__init__(settings)
        self._spec, self._own_task, self._wrappers = spec, own_task, _wrappers(settings)
        self._known_task = task = own_task or TASKS.get(str(spec.entry_point))
        wrapped = bool(self._wrappers or spec.additional_wrappers)
        with closing(self._probe()) as env:
            self.spaces = Spaces.of(env.observation_space, env.action_space, settings)
            self.time_limit = env.spec.max_episode_steps if env.spec else None
            self.renders = "rgb_array" in env.metadata.get("render_modes", ())
            self._check_first_observation(env.reset(seed=0)[0])
            described = task or env.unwrapped
            if not wrapped and (task or _declares_axes(env.unwrapped)):
                self.axes = tuple(described.axes)  # type: ignore[union-attr]
                self.map_dims = getattr(described, "map_dims", self.map_dims)

        names = [name for name, _ in calls(settings.wrappers) if ":" in name]
        names += [str(spec.entry_point), *(wrapper.entry_point for wrapper in spec.additional_wrappers)]
        stock = all(name.startswith("gymnasium.") for name in names)
        self.same_in_any_process = stock or bool(settings.workers)

        changes = sorted({*spec.kwargs, *self.make.kwargs} - {LIMIT}) + ["wrappers"] * wrapped
        self.task = None if changes else task
        fast = bool(self.task and self.time_limit and not settings.workers)
        if settings.backend == "tensor" and not fast:
            detail = f" that takes {', '.join(changes) or 'env.workers'}" if task else ""
            raise InputError(f"{settings.id} has no tensor version{detail}. Set env.backend=auto.")
        self.backend = "tensor" if fast and settings.backend != "gymnasium" else "gymnasium"

    @property
    def make(self) -> EnvMaker:
        kwargs = {
            key: value for key, value in self.settings.kwargs.items() if not self._own_task or key == LIMIT
        }
        return EnvMaker(self._spec, kwargs, self._wrappers)

    def get_state(self, env: Any) -> np.ndarray:
        return np.asarray(env.state if self._known_task else env.get_state()).astype(float).ravel()

    def set_state(self, env: Any, state: np.ndarray) -> Any:
        """Returns the observation."""
        if not self._known_task:
            return env.set_state(state)
        env.state = state
        return self._known_task.observe(torch.from_numpy(state)[None]).numpy()

    def states_of(self, envs: Simulators, rows: np.ndarray) -> np.ndarray:
        assert isinstance(envs, InProcess)
        return np.stack([self.get_state(envs.envs[row].unwrapped) for row in rows])

    def simulators(self, count: int, render: bool = False) -> Simulators:
        return InProcess(partial(self.make, render), self.spaces.views, count)

    def make_batch(self, seed: int, device: torch.device, cleanup: ExitStack) -> BatchedEnv:
        if self.task and self.time_limit and self.backend == "tensor":
            return TensorEnv(self.task, self.time_limit, self.spaces, self.settings.num_envs, device)
        return super().make_batch(seed, device, cleanup)

    def _training_simulators(self) -> Simulators:
        if workers := self.settings.workers:
            return Workers(self.make, self.spaces.views, self.settings.num_envs, workers)
        return super()._training_simulators()

    def _probe(self) -> gym.Env:
        try:
            return self.make()
        except (gym.error.DependencyNotInstalled, ImportError) as error:
            raise InputError(f"{self.settings.id} cannot be made: {error}") from None
        except TypeError as error:
            unknown = [key for key in self.settings.kwargs if f"keyword argument '{key}'" in str(error)]
            if not unknown:
                raise
            hint = did_you_mean(unknown[0], [*inspect.signature(self.make.creator()).parameters, LIMIT])
            raise InputError(f"{self.settings.id} takes no env.kwargs.{unknown[0]}. {hint}") from None

    def _check_first_observation(self, observation: object) -> None:
        for part in (part for view in self.spaces.views for part in view.parts):
            try:
                found = f"{np.size(part.pick(observation))} numbers"
            except (LookupError, TypeError):
                found = "nothing"
            if found != f"{part.size} numbers":
                raise InputError(
                    f"{self.settings.id} declares {part.name!r} with the shape {part.shape}, and its reset "
                    f"gave {found}. Correct its observation_space."
                )


def _declares_axes(env: gym.Env) -> bool:
    axes = getattr(env, "axes", None)
    if not (isinstance(axes, tuple | list) and axes and all(isinstance(axis, Axis) for axis in axes)):
        return False
    if not (hasattr(env, "get_state") and hasattr(env, "set_state")):
        raise InputError(
            f"{type(env).__name__} has `axes`, so it needs get_state() and set_state(state) too."
        )
    return True


def _wrappers(settings: EnvSettings) -> list[Callable[[gym.Env], gym.Env]]:
    wrappers: list[Callable[[gym.Env], gym.Env]] = []
    for name, kwargs in calls(settings.wrappers):
        full = name if ":" in name else f"gymnasium.wrappers:{name}"
        wrapper = find_callable(full, "env.wrappers", settings.import_from)
        if wrapper in (gym.wrappers.NormalizeObservation, gym.wrappers.NormalizeReward):
            raise InputError(
                f"env.wrappers: {name} keeps statistics that evaluation and the saved agent would not have. "
                "Use algo.normalize_observations and algo.normalize_rewards."
            )
        # YAML has only lists, and Gymnasium's wrappers insist on tuples for shapes.
        shapes = {
            key: tuple(value) for key, value in kwargs.items() if key == "shape" and isinstance(value, list)
        }
        wrappers.append(with_arguments(wrapper, kwargs | shapes, "env.wrappers", later=1))
    if settings.frame_stack > 1:
        wrappers.append(partial(gym.wrappers.FrameStackObservation, stack_size=settings.frame_stack))
    return wrappers
