"""How an env's observations, however nested, pack into one float32 vector and one uint8 row of pixels."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any, Literal, Self

import numpy as np
from gymnasium import spaces

from rlexp.errors import InputError, did_you_mean
from rlexp.recipe import EnvSettings

MAX_LEVELS = 65_536  # one-hot inputs
Path = tuple[str | int, ...]


@dataclass(frozen=True)
class Part:
    """One leaf of an observation. Each entry of a choice is one of `counts` integers from `firsts`."""

    path: Path
    kind: Literal["number", "choice", "image"]
    shape: tuple[int, ...]
    dtype: str
    firsts: tuple[int, ...] = ()
    counts: tuple[int, ...] = ()

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def name(self) -> str:
        return _dotted(self.path) or "observation"

    def pick(self, observation: Any) -> Any:
        for key in self.path:
            observation = observation[key]
        return observation


@dataclass(frozen=True)
class View:
    """The parts that one reader sees. Column `key` holds numbers, then choices; `pixels_key` holds images."""

    key: str
    parts: tuple[Part, ...]

    @property
    def pixels_key(self) -> str:
        return f"{self.key}_pixels"

    def of_kind(self, kind: str) -> list[Part]:
        return [part for part in self.parts if part.kind == kind]

    @cached_property
    def places(self) -> list[tuple[Part, str, slice]]:
        """Each part, with its column and its span in it."""
        places, ends = [], {self.key: 0, self.pixels_key: 0}
        for part in (*self.of_kind("number"), *self.of_kind("choice"), *self.of_kind("image")):
            column = self.pixels_key if part.kind == "image" else self.key
            places.append((part, column, slice(ends[column], ends[column] + part.size)))
            ends[column] += part.size
        return places

    @cached_property
    def columns(self) -> dict[str, tuple[str, int]]:
        """The dtype and width of each column. The vector is always there, if only with a width of 0."""
        columns = {self.key: ("float32", 0)}
        for part, column, span in self.places:
            columns[column] = ("uint8" if part.kind == "image" else "float32", span.stop)
        return columns

    @property
    def vector_size(self) -> int:
        return self.columns[self.key][1]

    def write(self, observation: Any, columns: Mapping[str, np.ndarray], row: int) -> None:
        for part, column, span in self.places:
            columns[column][row, span] = np.ravel(part.pick(observation))

    def pack(self, observation: Any) -> tuple[dict[str, np.ndarray], tuple[int, ...]]:
        """Checks one observation, or a batch with its leading dimensions on every part.

        Returns the columns, with a row each, and the batch's shape.
        """
        arrays = {part: self._checked(part, observation) for part in self.parts}
        batch_shapes = {array.shape[: array.ndim - len(part.shape)] for part, array in arrays.items()}
        if len(batch_shapes) > 1:
            raise InputError(f"The observation's parts have different batch shapes: {sorted(batch_shapes)}.")
        rows = prod(batch_shape := batch_shapes.pop())
        packed = {column: np.empty((rows, width), dtype) for column, (dtype, width) in self.columns.items()}
        for part, column, span in self.places:
            packed[column][:, span] = arrays[part].reshape(rows, part.size)
        return packed, batch_shape

    def _checked(self, part: Part, observation: Any) -> np.ndarray:
        bare = len(self.parts) == 1 and not isinstance(observation, Mapping | tuple)
        named = bool(part.path) and isinstance(part.path[0], str)
        try:
            array = np.asarray(observation if bare and named else part.pick(observation))
        except (LookupError, TypeError):
            expected = ", ".join(repr(part.name) for part in self.parts)
            raise InputError(
                f"The observation has no part {part.name!r}. It should have {expected}."
            ) from None
        batch_dims = array.ndim - len(part.shape)
        if batch_dims < 0 or array.shape[batch_dims:] != part.shape or array.dtype.kind not in "biuf":
            raise InputError(
                f"Expected {part.name!r} to be numbers of shape {part.shape} or a batch of them, "
                f"not {array.dtype} of shape {array.shape}."
            )
        if part.kind == "choice":
            levels = array.reshape(-1, part.size) - part.firsts
            if ((levels < 0) | (levels >= part.counts) | (levels % 1 != 0)).any():
                raise InputError(f"{part.name!r} holds a value that is not in its discrete space.")
        elif part.kind == "image" and array.dtype != np.uint8 and (array != array.astype(np.uint8)).any():
            raise InputError(f"{part.name!r} is an image, and should hold whole numbers from 0 to 255.")
        return array

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        return cls(data["key"], tuple(Part(**part) for part in data["parts"]))


def views_of(space: spaces.Space, settings: EnvSettings) -> tuple[View, ...]:
    """The actor's view, then the view of what only the critic sees, if there is any."""
    leaves = dict(_leaves(space, ()))
    secret = _chosen(leaves, settings.critic_observe, "env.critic_observe")
    if settings.observe is None:
        seen = [path for path in leaves if path not in secret]
    else:
        seen = _chosen(leaves, settings.observe, "env.observe")
    stacked = settings.frame_stack > 1
    parts = {path: _part(path, leaf, stacked) for path, leaf in leaves.items()}

    def view(key: str, paths: Sequence[Path]) -> View:
        for path in (path for path in paths if parts[path] is None):
            usable = [_dotted(other) for other in seen if parts[other]]
            fix = f"Leave it out with env.observe=[{','.join(usable)}], or convert" if usable else "Convert"
            raise InputError(
                f"The observation {_dotted(path) or 'space'!r} is {type(leaves[path]).__name__}, which no "
                f"network here reads. {fix} it in env.wrappers."
            )
        return View(key, tuple(part for path in paths if (part := parts[path]) and part.size))

    views = view("observation", seen), view("privileged", [path for path in secret if path not in seen])
    if not views[0].parts:
        raise InputError("The actor would observe nothing. Check env.observe and env.critic_observe.")
    return tuple(view for view in views if view.parts)


def _leaves(space: spaces.Space, path: Path) -> Iterator[tuple[Path, spaces.Space]]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, inner in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
            yield from _leaves(inner, (*path, _plain(key)))
    else:
        yield path, space


def _plain(key: Any) -> str | int:
    """A checkpoint holds only built-in types; NumPy scalars and str or int enums equal theirs."""
    if isinstance(key, str):
        return "".join(key)
    if isinstance(key, int | np.integer):
        return int(key)
    raise InputError(f"The observation key {key!r} should be text or a whole number.")


def _dotted(path: Path) -> str:
    return ".".join(map(str, path))


def _chosen(leaves: Mapping[Path, spaces.Space], names: Sequence[str], setting: str) -> list[Path]:
    """The leaves at or under each dotted name, in the space's order."""
    above = {path: [_dotted(path[:depth]) for depth in range(1, len(path) + 1)] for path in leaves}
    valid = {name for options in above.values() for name in options}
    for name in (name for name in names if name not in valid):
        hint = did_you_mean(name, valid) or "It is not a Dict or a Tuple."
        raise InputError(f"{setting}: the observation has no key {name!r}. {hint}")
    return [path for path in leaves if set(above[path]) & set(names)]


def _part(path: Path, space: spaces.Space, stacked: bool) -> Part | None:
    shape, dtype = tuple(map(int, space.shape or ())), str(space.dtype)
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        counts = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec)
        firsts = np.ravel(space.start)
        if counts.sum() > MAX_LEVELS or np.abs(firsts).max() > 2**23:  # float32 must hold each one exactly
            raise InputError(
                f"The observation {_dotted(path) or 'space'!r} is {space}. The limit is {MAX_LEVELS:,} "
                "values, near 0. Convert it to a Box in env.wrappers."
            )
        return Part(path, "choice", shape, dtype, tuple(firsts.tolist()), tuple(counts.tolist()))
    if isinstance(space, spaces.Box):
        image = dtype == "uint8" and 2 + stacked <= len(shape) <= 4
        return Part(path, "image" if image else "number", shape, dtype)
    return Part(path, "number", shape, dtype) if isinstance(space, spaces.MultiBinary) else None
