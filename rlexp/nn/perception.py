"""From the packed columns of one view to the features that heads and critics read."""

from collections.abc import Callable, Mapping, Sequence
from operator import itemgetter

import torch
from torch import Tensor, nn

from rlexp.nn.normalizers import ObservationNormalizer, Watch

Columns = Mapping[str, Tensor]
IMAGES_MEASURED = 32  # per batch; each one already has thousands of pixels


class Vectors(nn.Module):
    """Standardizes a vector's numbers, and makes the choices at its end one-hot."""

    owners: Tensor
    levels: Tensor

    def __init__(self, size: int, choices: Sequence[range], normalize: bool) -> None:
        super().__init__()
        self.normalizer = ObservationNormalizer(size, normalize)
        self.numbers = size - len(choices)
        owners = [self.numbers + index for index, levels in enumerate(choices) for _ in levels]
        self.register_buffer("owners", torch.tensor(owners, dtype=torch.long), persistent=False)
        levels = [float(level) for options in choices for level in options]
        self.register_buffer("levels", torch.tensor(levels), persistent=False)
        self.size = self.numbers + len(owners)

    def forward(self, vector: Tensor) -> Tensor:
        if self.size == self.numbers:
            return self.normalizer(vector)
        one_hot = (vector.index_select(-1, self.owners) == self.levels).float()
        return torch.cat([self.normalizer(vector)[..., : self.numbers], one_hot], -1)


def image_dimensions(shape: Sequence[int]) -> tuple[int, int, int, bool]:
    """Channels (with frames folded in), height and width, and whether the channels come last."""
    *frames, first, middle, last = (1, *shape) if len(shape) == 2 else shape
    count, channels_last = frames[0] if frames else 1, len(shape) > 2 and last <= first
    return (count * last, first, middle, True) if channels_last else (count * first, middle, last, False)


class Image(nn.Module):
    """Hands one image to `net` as floats [n, channels, height, width], in [0, 1] or standardized."""

    def __init__(self, shape: Sequence[int], start: int, net: nn.Module, normalize: bool) -> None:
        super().__init__()
        self.channels, self.height, self.width, self.channels_last = image_dimensions(shape)
        self.span = slice(start, start + self.channels * self.height * self.width)
        self.colours = shape[-1] if self.channels_last else 1
        self.normalizer = ObservationNormalizer(self.channels, normalize)
        self.net = net

    def arranged(self, pixels: Tensor) -> Tensor:
        """[n, height, width, channels], the layout that convolutions are fastest on."""
        frames = pixels[..., self.span].reshape(
            -1, self.channels // self.colours, self.height, self.width, self.colours
        )
        return frames.permute(0, 2, 3, 1, 4).flatten(3).contiguous() / 255

    def samples(self, pixels: Tensor) -> Tensor:
        return self.arranged(pixels[:: len(pixels) // IMAGES_MEASURED | 1]).flatten(0, 2)

    def forward(self, pixels: Tensor) -> Tensor:
        features = self.net(self.normalizer(self.arranged(pixels)).permute(0, 3, 1, 2))
        return features.flatten(1).unflatten(0, pixels.shape[:-1])


class Images(nn.ModuleList):
    def forward(self, pixels: Tensor) -> Tensor:
        return torch.cat([image(pixels) for image in self], -1)


class Rowwise(nn.Module):
    """Lets a user's network take and give exactly one batch dimension."""

    def __init__(self, net: nn.Module) -> None:
        super().__init__()
        self.net = net

    def forward(self, vector: Tensor) -> Tensor:
        return self.net(vector.flatten(0, -2)).flatten(1).unflatten(0, vector.shape[:-1])


class Perception(nn.Module):
    """The extractor reads the images if there are any, and otherwise the vector.

    A frozen extractor is a fixed function of the observation, so it runs once, in `condense`, and its
    output is stored and standardized like any other numbers.
    """

    def __init__(
        self,
        key: str,
        pixels_key: str | None,
        vectors: Vectors,
        extractor: nn.Module | None,
        frozen: bool,
        size: int,
    ) -> None:
        super().__init__()
        self.key, self.pixels_key, self.frozen, self.size = key, pixels_key, frozen, size
        self.vectors, self.extractor = vectors, extractor

    def condense(self, columns: Columns) -> dict[str, Tensor]:
        """What the buffer keeps of an observation, and `forward` reads."""
        vector = columns[self.key]
        if self.extractor is None or not self.frozen:
            return {key: columns[key] for key in (self.key, self.pixels_key) if key}
        if self.pixels_key:
            return {self.key: torch.cat([self.extractor(columns[self.pixels_key]), vector], -1)}
        return {self.key: self.extractor(vector)}

    def forward(self, stored: Columns) -> Tensor:
        features = self.vectors(stored[self.key])
        if self.extractor is None or self.frozen:
            return features
        if not self.pixels_key:
            return self.extractor(features)
        seen = self.extractor(stored[self.pixels_key])
        return torch.cat([seen, features], -1) if self.vectors.size else seen

    def watches(self) -> list[Watch]:
        """Each normalizer that training keeps up, with the rows of a stored batch that it measures."""
        watches = [Watch(self.vectors.normalizer, itemgetter(self.key))] * bool(self.vectors.size)
        if self.pixels_key and not self.frozen:
            images = [
                image for image in self.modules() if isinstance(image, Image) and image.normalizer.enabled
            ]
            watches += [Watch(image.normalizer, _sampler(image, self.pixels_key)) for image in images]
        return watches


def _sampler(image: Image, key: str) -> Callable[[Columns], Tensor]:
    return lambda stored: image.samples(stored[key])
