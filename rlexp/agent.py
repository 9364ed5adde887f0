"""A trained agent: raw observations in, the env's own actions and reward units out."""

import os
from collections.abc import Mapping
from functools import cached_property

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from rlexp.algos import MODELS
from rlexp.build import choose_device
from rlexp.envs.source import EnvSource
from rlexp.envs.spaces import ActionDecoder, Spaces
from rlexp.errors import InputError
from rlexp.recipe import Recipe
from rlexp.runs.checkpoints import load_checkpoint
from rlexp.runs.folder import RunFolder

VALUE_BATCH = 1024  # bounds the memory that a large map takes


class Agent:
    """A copy of a model's weights at one step. Nothing done with it changes a run."""

    def __init__(
        self, recipe: Recipe, spaces: Spaces, weights: Mapping[str, Tensor], step: int, device: str = "cpu"
    ) -> None:
        self.recipe, self.spaces, self.step = recipe, spaces, step
        self.device = choose_device(device)
        with torch.random.fork_rng(devices=[]):
            self.model = MODELS[recipe.algo.name](recipe.algo, spaces)
        self.model.load_state_dict(weights)
        self.model.to(self.device).requires_grad_(False).eval()
        self._decoder = ActionDecoder(spaces).to(self.device)

    @cached_property
    def env_source(self) -> EnvSource:
        """Found on first use: acting needs neither the env nor its packages."""
        return EnvSource(self.recipe.env)

    @torch.inference_mode()
    def act(self, observation: ArrayLike, deterministic: bool = True) -> np.ndarray:
        """The action for one observation, or an array of actions for a batch."""
        rows, batch_shape = self._rows(observation)
        policy = self.model.policy(rows)
        actions = self._decoder.to_numpy(
            self._decoder(policy.deterministic_sample if deterministic else policy.sample())
        )
        return actions.reshape(batch_shape + self.spaces.action_shape)[()]

    @torch.inference_mode()
    def value(self, observation: ArrayLike) -> np.ndarray:
        """The critic's state value, in the env's reward units, for one observation or a batch."""
        rows, batch_shape = self._rows(observation)
        values = torch.cat([self.model.value(part) for part in rows.split(VALUE_BATCH)])
        return values.numpy(force=True).reshape(batch_shape)[()]

    def _rows(self, observation: ArrayLike) -> tuple[Tensor, tuple[int, ...]]:
        array, shape = np.array(observation, dtype=np.float32, order="C"), self.spaces.observation_shape
        batch_dims = array.ndim - len(shape)
        if batch_dims < 0 or array.shape[batch_dims:] != shape:
            raise InputError(
                f"Expected an observation of shape {shape} or a batch of them, not {array.shape}."
            )
        rows = torch.from_numpy(array.reshape(-1, self.spaces.observation_size))
        return rows.to(self.device), array.shape[:batch_dims]


def load(
    run: str | os.PathLike[str], *, seed: int | None = None, step: int | None = None, device: str = "cpu"
) -> Agent:
    """The agent of a run folder, at its newest checkpoint or at `step`."""
    folder = RunFolder.open(run)
    recipe, checkpoint = folder.read_recipe(), load_checkpoint(folder, step)
    models = checkpoint["models"]
    if seed is not None and seed not in models:
        raise InputError(f"{run} did not train seed {seed}. It has {', '.join(map(str, models))}.")
    weights = models[min(models) if seed is None else seed]
    return Agent(recipe, Spaces(**checkpoint["spaces"]), weights, checkpoint["step"], str(device))
