"""A trained agent: raw observations in, the env's own actions and reward units out."""

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlexp.algos import Model
from rlexp.blueprint import Blueprint
from rlexp.devices import choose_device
from rlexp.envs.actions import ActionDecoder
from rlexp.envs.finding import find_env
from rlexp.envs.observations import View
from rlexp.envs.source import EnvSource
from rlexp.errors import InputError
from rlexp.recipe import Recipe
from rlexp.runs.checkpoints import Which
from rlexp.seeding import random_state_kept

VALUE_BATCH = 256  # bounds the memory of a large map, and keeps its activations in the cache


class Agent:
    """A copy of a model's weights at one step. Nothing done with it changes a run.

    A batch of Dict or Tuple observations has its batch dimensions on every part, as in Gymnasium.
    """

    def __init__(self, recipe: Recipe, model: Model, seed: int, step: int, device: str = "cpu") -> None:
        """Takes `model` over."""
        self.recipe, self.spaces, self.seed, self.step = recipe, model.spaces, seed, step
        self.device = choose_device(device)
        self.model = model.to(self.device).requires_grad_(False).eval()
        self.decoder = ActionDecoder(self.spaces.actions).to(self.device)

    @cached_property
    def env_source(self) -> EnvSource:
        """Found on first use: acting needs neither the env nor its packages."""
        return find_env(self.recipe.env, choose_device("cpu" if self.recipe.device == "cpu" else "auto"))

    @torch.inference_mode()
    def act(self, observation: Any, deterministic: bool = True) -> np.ndarray:
        """The action for one observation, or an array of actions for a batch."""
        columns, batch_shape = self._packed(observation, self.spaces.views[:1])
        actions = self.env_actions(
            self.model.mode(columns) if deterministic else self.model.policy(columns).sample()
        )
        return actions.reshape(batch_shape + self.spaces.actions.shape)[()]

    @torch.inference_mode()
    def value(self, observation: Any) -> np.ndarray:
        """The critic's state value, in the env's reward units, for one observation or a batch."""
        columns, batch_shape = self._packed(observation, self.spaces.views)
        return self.packed_values(columns).numpy(force=True).reshape(batch_shape)[()]

    def packed_values(self, columns: Mapping[str, Tensor]) -> Tensor:
        pieces = zip(*(column.split(VALUE_BATCH) for column in columns.values()), strict=True)
        return torch.cat([self.model.value(dict(zip(columns, piece, strict=True))) for piece in pieces])

    def env_actions(self, actions: Tensor) -> np.ndarray:
        """The env's own form of a batch of the model's actions."""
        return self.decoder.to_numpy(self.decoder(actions))

    def _packed(self, observation: Any, views: Sequence[View]) -> tuple[dict[str, Tensor], tuple[int, ...]]:
        packed, batch_shapes = zip(*(view.pack(observation) for view in views), strict=True)
        if len(set(batch_shapes)) > 1:
            raise InputError(f"The observation's parts have different batch shapes: {list(batch_shapes)}.")
        columns = {
            key: torch.from_numpy(column).to(self.device) for view in packed for key, column in view.items()
        }
        return columns, batch_shapes[0]


def load(
    run: str | os.PathLike[str], *, seed: int | None = None, step: Which = None, device: str = "cpu"
) -> Agent:
    """The agent of a run folder, at its newest checkpoint, at `step`, or at its `"best"` evaluation."""
    blueprint, seed, step = Blueprint.saved(run, seed, step)
    with random_state_kept():
        return Agent(blueprint.recipe, blueprint.build(), seed, step, str(device))
