"""All that decides a model's shape, as a checkpoint records it."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from rlexp.algos import MODELS, Model
from rlexp.algos.extractors import Donor
from rlexp.envs.spaces import Spaces
from rlexp.errors import InputError
from rlexp.recipe import Recipe
from rlexp.recipe.loading import resolve
from rlexp.runs.checkpoints import Which, load_checkpoint
from rlexp.runs.folder import RunFolder


@dataclass(frozen=True)
class Blueprint:
    """`donor` describes the run that lent its extractor, so that this run opens without that one."""

    recipe: Recipe
    spaces: Spaces
    donor: Blueprint | None = None
    weights: Mapping[str, Tensor] | None = None

    @classmethod
    def for_new_run(cls, recipe: Recipe, spaces: Spaces) -> Blueprint:
        try:
            return cls(recipe, spaces, cls.saved(recipe.extractor.run)[0] if recipe.extractor.run else None)
        except InputError as error:
            raise InputError(f"extractor.run: {error}") from None

    @classmethod
    def saved(
        cls, run: str | os.PathLike[str], seed: int | None = None, step: Which = None
    ) -> tuple[Blueprint, int, int]:
        """A run's blueprint with the weights of one checkpoint, with their seed and step."""
        folder = RunFolder.open(run)
        checkpoint = load_checkpoint(folder, step)
        models = checkpoint["models"]
        if seed not in models and seed in checkpoint["failures"]:
            raise InputError(
                f"Seed {seed} of {run} failed before its first checkpoint. {checkpoint['failures'][seed]}"
            )
        if seed is not None and seed not in models:
            raise InputError(f"{run} did not train seed {seed}. It has {', '.join(map(str, models))}.")
        seed = min(models.keys() - checkpoint["failures"].keys()) if seed is None else seed
        return cls.from_dict(folder.read_recipe(), checkpoint, models[seed]), seed, checkpoint["steps"][seed]

    @classmethod
    def from_dict(
        cls, recipe: Recipe, data: Mapping[str, Any], weights: Mapping[str, Tensor] | None = None
    ) -> Blueprint:
        donor = data["donor"] and cls.from_dict(resolve(data["donor"]["recipe"]), data["donor"])
        return cls(recipe, Spaces.from_dict(data["spaces"]), donor, weights)

    def as_dict(self) -> dict[str, Any]:
        donor = self.donor and {"recipe": self.donor.recipe.model_dump(mode="json"), **self.donor.as_dict()}
        return {"spaces": self.spaces.as_dict(), "donor": donor}

    def build(self) -> Model:
        donor = None
        if self.donor:
            lender = self.donor.build()
            donor = Donor(lender.spaces.views[0], lender.perception, lender.head.net)
        model = MODELS[self.recipe.algo.name](self.recipe, self.spaces, donor)
        if self.weights is not None:
            model.load_state_dict(self.weights)
        return model
