"""Any TorchRL env from a user's factory. Its tensors never leave their device."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from tensordict import TensorDictBase
from torch import Tensor
from torchrl import data as specs
from torchrl.envs import EnvBase, SerialEnv

from rlexp.envs.observations import View
from rlexp.envs.simulators import Simulators
from rlexp.envs.source import EnvSource
from rlexp.envs.spaces import Spaces
from rlexp.errors import InputError
from rlexp.recipe import EnvSettings

USUAL_KEYS = ("observation", "pixels")
BOOKKEEPING = {"step_count", "is_init", "episode_reward"}


class TorchRLSource(EnvSource):
    backend = "torchrl"
    side_by_side = 4096

    def __init__(self, settings: EnvSettings, make: Callable[[int], EnvBase], made: EnvBase) -> None:
        """`made` is used next if it fits, since some simulators can be made only once in a process."""
        super().__init__(settings)
        self._make, self._spare = make, made
        self._refuse_gymnasium_settings()
        if len(made.batch_size) > 1 or any(len(keys) != 1 for keys in (made.action_keys, made.reward_keys)):
            raise InputError(
                f"{settings.id} should have one action, one reward and at most one batch dimension."
            )
        if "done" not in made.done_keys:
            raise InputError(f"{settings.id} should have `done` at the root of its done_spec.")
        observations = _space(made.observation_spec_unbatched)
        if settings.observe is None:
            keys = made.observation_spec.keys()
            names = [key for key in keys if key not in {*BOOKKEEPING, *settings.critic_observe}]
            usual = [key for key in names if key in USUAL_KEYS]
            settings = settings.model_copy(update={"observe": usual or names})
        self.spaces = Spaces.of(observations, _space(_action_spec(made), acting=True), settings)

    def simulators(self, count: int, render: bool = False) -> Simulators:
        env, self._spare = self._spare, None
        if env is not None and count != self.settings.num_envs:
            env.close(raise_if_closed=False)
            env = None
        env = self._make(count) if env is None else env
        if not env.batch_size:
            makers = [lambda first=env: first, *[partial(self._make, 1)] * (count - 1)]
            env = SerialEnv(count, makers)
        return TorchRLSimulators(env, self.spaces.views)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_spare": None}


class TorchRLSimulators(Simulators):
    on_host = False

    def __init__(self, env: EnvBase, views: Sequence[View]) -> None:
        super().__init__(views, env.batch_size[0])
        self.use_tables({dtype: torch.from_numpy(table) for dtype, table in self.tables.items()})
        self.env, self._action_spec = env, _action_spec(env)

    @torch.no_grad()
    def reset(self, seeds: Sequence[int]) -> None:
        self.env.set_seed(seeds[0] % 2**31)
        self._standing = self.env.reset()
        self._write(self._standing, self.sheet.current)

    @torch.no_grad()
    def step(self, actions: Tensor | np.ndarray, rows: Sequence[int] | None = None) -> None:
        env, spec = self.env, self._action_spec
        actions = torch.as_tensor(actions, device=self._standing["done"].device)
        if rows is not None:
            every = actions.new_zeros(self.count, *actions.shape[1:])
            every[list(rows)] = actions
            actions = every
        if isinstance(spec, specs.OneHot):
            actions = torch.nn.functional.one_hot(actions, spec.n)
        self._standing[env.action_key] = actions.to(spec.dtype).reshape(self.count, *spec.shape)
        step, self._standing = env.step_and_maybe_reset(self._standing)
        outcome, sheet = step["next"], self.sheet
        self._write(outcome, sheet.reached)
        self._write(self._standing, sheet.current)
        for column, key in (
            (sheet.reward, env.reward_key),
            (sheet.terminated, "terminated"),
            (sheet.done, "done"),
        ):
            column.copy_(outcome[key].reshape(self.count, 1))

    def close(self) -> None:
        self.env.close(raise_if_closed=False)

    def _write(self, observations: TensorDictBase, side: Mapping[str, Tensor]) -> None:
        for part, column, span in (place for view in self.views for place in view.places):
            side[column][:, span] = part.pick(observations).reshape(self.count, part.size)


def _action_spec(env: EnvBase) -> specs.TensorSpec:
    return env.full_action_spec_unbatched[env.action_key]


def _space(spec: specs.TensorSpec, acting: bool = False) -> gym.Space:
    """The Gymnasium space with the same values. A one-hot action becomes a choice."""
    if isinstance(spec, specs.Composite):
        return gym.spaces.Dict([(key, _space(inner)) for key, inner in spec.items()])
    if isinstance(spec, specs.NonTensor) or (acting and isinstance(spec, specs.MultiOneHot)):
        return gym.Space()
    shape = tuple(spec.shape)
    if isinstance(spec, specs.OneHot):
        return gym.spaces.Discrete(spec.n) if acting else gym.spaces.MultiBinary(shape)
    if isinstance(spec, specs.MultiCategorical):
        return gym.spaces.MultiDiscrete(spec.nvec.numpy(force=True).reshape(shape))
    if isinstance(spec, specs.Categorical):
        count = int(spec.space.n)
        return gym.spaces.MultiDiscrete(np.full(shape, count)) if shape else gym.spaces.Discrete(count)
    if spec.dtype == torch.uint8 and not acting:
        return gym.spaces.Box(0, 255, shape, np.uint8)
    if acting and isinstance(spec, specs.Bounded):
        low, high = (bound.numpy(force=True).reshape(shape) for bound in (spec.space.low, spec.space.high))
        return gym.spaces.Box(low, high, shape, low.dtype.type)
    return gym.spaces.Box(-np.inf, np.inf, shape)
