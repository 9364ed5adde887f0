"""Builds the perception of a view: with the built-in CNN, a user's network, or an earlier run's."""

from collections.abc import Callable
from copy import deepcopy
from typing import NamedTuple

import torch
from torch import Tensor, nn

from rlexp.envs.observations import View
from rlexp.errors import InputError
from rlexp.importing import find_callable, with_arguments
from rlexp.nn.networks import cnn
from rlexp.nn.perception import Image, Images, Perception, Rowwise, Vectors, image_dimensions
from rlexp.recipe import Recipe


class Donor(NamedTuple):
    """What an earlier run lends: its actor's view and perception, and its policy's network."""

    view: View
    perception: Perception
    policy: nn.Sequential


class Borrowed(nn.Module):
    """An earlier run's way from a raw vector to features, with its statistics as they stood."""

    def __init__(self, donor: Donor) -> None:
        super().__init__()
        self.perception = donor.perception
        self.hidden = nn.Sequential(*list(donor.policy)[:-1] if donor.perception.extractor is None else ())

    def forward(self, vector: Tensor) -> Tensor:
        return self.hidden(self.perception(self.perception.condense({self.perception.key: vector})))


def build_perception(view: View, recipe: Recipe, donor: Donor | None = None) -> Perception:
    """The recipe's extractor serves the actor's view; the critic's own view gets the built-in networks."""
    custom, normalize = recipe.extractor, recipe.algo.normalize_observations
    actors = view.key == "observation"
    make, frozen = _maker(recipe) if custom.make and actors else None, custom.frozen and actors
    parts = view.of_kind("choice")
    choices = [range(a, a + n) for part in parts for a, n in zip(part.firsts, part.counts, strict=True)]
    pixels_key = view.pixels_key if view.of_kind("image") else None
    vectors = Vectors(view.vector_size, choices, normalize)

    extractor: nn.Module
    if donor:
        extractor = _borrow(view, donor, str(custom.run))
        vectors = vectors if pixels_key else Vectors(view.vector_size, (), normalize=False)
    elif pixels_key:
        extractor = Images(
            Image(
                part.shape,
                span.start,
                make() if make else cnn(*image_dimensions(part.shape)[:3]),
                normalize and not make,
            )
            for part, column, span in view.places
            if column == pixels_key
        )
    elif make and frozen:  # running statistics would shift its inputs from under it
        extractor = nn.Sequential(Vectors(view.vector_size, choices, normalize=False), Rowwise(make()))
    elif make:
        extractor = Rowwise(make())
    else:
        return Perception(view.key, None, vectors, None, False, vectors.size)

    # Always eval mode: dropout or batch statistics would make the policy depend on its batch.
    extractor.eval()
    if frozen or donor:
        extractor.requires_grad_(not frozen)
    outputs = _output_size(extractor, view, pixels_key, view.vector_size if frozen else vectors.size)
    if frozen:
        vectors = (
            Vectors(outputs + view.vector_size, choices, normalize)
            if pixels_key
            else Vectors(outputs, (), normalize)
        )
    size = vectors.size if frozen else outputs + vectors.size * bool(pixels_key)
    return Perception(view.key, pixels_key, vectors, extractor, frozen, size)


def _maker(recipe: Recipe) -> Callable[[], nn.Module]:
    settings = recipe.extractor
    found = find_callable(str(settings.make), "extractor.make", recipe.env.import_from)

    def make() -> nn.Module:
        if not isinstance(net := with_arguments(found, settings.kwargs, "extractor.kwargs")(), nn.Module):
            raise InputError(
                f"extractor.make={settings.make} should return a torch.nn.Module, not {type(net).__name__}."
            )
        return deepcopy(net)  # the callable may hand out the same network every time

    return make


def _borrow(view: View, donor: Donor, run: str) -> nn.Module:
    def needs(view: View) -> list[tuple]:
        return [(part.name, part.shape, *part.counts) for part in view.of_kind("image") or view.parts]

    images = bool(view.of_kind("image"))
    if [need[1:] for need in needs(view)] != [need[1:] for need in needs(donor.view)] or images != bool(
        donor.perception.pixels_key
    ):
        raise InputError(
            f"extractor.run={run} was trained on {needs(donor.view)}, and this env gives {needs(view)}."
        )
    return (
        donor.perception.extractor if images and donor.perception.extractor is not None else Borrowed(donor)
    )


@torch.no_grad()
def _output_size(extractor: nn.Module, view: View, pixels_key: str | None, vector_size: int) -> int:
    blank = (
        torch.zeros(2, view.columns[pixels_key][1], dtype=torch.uint8)
        if pixels_key
        else torch.zeros(2, vector_size)
    )
    try:
        return extractor(blank).shape[-1]
    except (RuntimeError, AttributeError) as error:
        images = view.of_kind("image")
        shape = image_dimensions(images[0].shape)[:3] if images else (vector_size,)
        raise InputError(
            f"The extractor should map a float batch of shape {shape} to a tensor, and failed: {error}"
        ) from None
