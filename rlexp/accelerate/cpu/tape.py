"""Records what a compiled graph calls, and on which memory. Shapes are static, so it never changes."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor
from torch._subclasses import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from rlexp.accelerate.trace import storage_of

SCRATCH = -1  # the slot of the memory that holds nothing between steps
CACHE_LINE = 64


@dataclass(frozen=True)
class Spot:
    """Where a tensor lies: `offset` bytes after the start of the graph's input or constant `slot`."""

    slot: int
    offset: int
    dtype: torch.dtype
    shape: tuple[int, ...]
    stride: tuple[int, ...]

    @property
    def address(self) -> str:
        """In C++, from a table of slots that begins with the scratch memory."""
        return f"slots[{self.slot - SCRATCH}] + {self.offset}"


@dataclass(frozen=True)
class Kernel:
    """Inductor's C++ source, the types of its pointers, and which of them share memory with no other."""

    source: str
    types: list[str]
    alone: list[bool]


@dataclass(frozen=True)
class Call:
    """A kernel, or an operator by name. An operator's fresh `results` are copied to their spots."""

    target: Kernel | str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    results: list[Any]

    def map(self, kind: type, change: Callable[[Any], Any]) -> "Call":
        return Call(self.target, *tree_map_only(kind, change, (self.args, self.kwargs, self.results)))


@dataclass(frozen=True)
class Tape:
    calls: list[Call]
    constants: list[Tensor]
    scratch_bytes: int


class _Recorder(TorchDispatchMode):
    """Only views and allocations really happen."""

    def __init__(self) -> None:
        super().__init__()
        self.calls: list[Call] = []
        self.written: set[Hashable] = set()

    def note(self, call: Call, outputs: Any) -> None:
        self.calls.append(call)
        self.written |= set(map(storage_of, _tensors(outputs)))

    def __torch_dispatch__(self, func: Any, types: Any, args: tuple = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func.is_view or torch.Tag.inplace_view in func.tags or "empty" in func._schema.name:
            return func(*args, **kwargs)
        given = dict(zip((each.name for each in func._schema.arguments), args, strict=False)) | kwargs
        changed = [
            given.get(each.name)
            for each in func._schema.arguments
            if each.alias_info and each.alias_info.is_write
        ]
        if func._schema.returns and all(result.alias_info for result in func._schema.returns):
            self.note(Call(func.name(), args, kwargs, []), changed)
            return tuple(changed) if func._schema.returns[1:] else changed[0]
        with FakeTensorMode() as faking:
            fake_args, fake_kwargs = tree_map_only(Tensor, faking.from_tensor, (args, kwargs))
            fakes = func(*fake_args, **fake_kwargs)
        results = tree_map_only(
            Tensor, lambda fake: torch.empty_strided(fake.shape, fake.stride(), dtype=fake.dtype), fakes
        )
        self.note(Call(func.name(), args, kwargs, tree_leaves(results)), [changed, results])
        return results


_recorder: ContextVar[_Recorder] = ContextVar("recorder")


@contextmanager
def kernels_unbuilt() -> Iterator[None]:
    """What Inductor compiles in here is fit only for `record`, and needs no C++ compiler yet."""
    from torch._inductor.async_compile import AsyncCompile

    def stand_in(_: AsyncCompile, types: list[str], source: str) -> Callable[..., None]:
        def kernel(*pointers: Tensor) -> None:
            storages = list(map(storage_of, pointers))
            alone = [storages.count(storage) == 1 for storage in storages]
            outputs = [each for each, kind in zip(pointers, types, strict=True) if "const" not in kind]
            _recorder.get().note(Call(Kernel(source, types, alone), pointers, {}, []), outputs)

        return kernel

    with patch.object(AsyncCompile, "cpp_pybinding", stand_in):
        yield


def record(compiled: Callable[..., Any], inputs: Sequence[Tensor]) -> Tape:
    recorder = _Recorder()
    token = _recorder.set(recorder)
    try:
        with recorder:
            compiled(*inputs)
    finally:
        _recorder.reset(token)

    # Of each storage: its slot, and how far its own start is from the slot's.
    homes = {
        storage_of(tensor): (slot, -tensor.storage_offset() * tensor.itemsize)
        for slot, tensor in reversed(list(enumerate(inputs)))
    }
    constants, lives = list[Tensor](), dict[Hashable, _Life]()
    for moment, call in enumerate(recorder.calls):
        for tensor in _tensors([call.args, call.kwargs, call.results]):
            if (storage := storage_of(tensor)) in homes:
                continue
            memory = tensor.untyped_storage()
            if storage in recorder.written:
                lives[storage] = replace(lives.get(storage, _Life(moment, 0, memory.nbytes())), last=moment)
            else:
                homes[storage] = len(inputs) + len(constants), 0
                constants.append(torch.empty(0, dtype=torch.uint8).set_(memory).clone())
    offsets, scratch_bytes = _packed(list(lives.values()))
    homes |= {storage: (SCRATCH, offset) for storage, offset in zip(lives, offsets, strict=True)}

    def spot(tensor: Tensor) -> Spot:
        slot, start = homes[storage_of(tensor)]
        offset = int(start + tensor.storage_offset() * tensor.itemsize)
        return Spot(slot, offset, tensor.dtype, tuple(tensor.shape), tensor.stride())

    return Tape([call.map(Tensor, spot) for call in recorder.calls], constants, scratch_bytes)


@dataclass(frozen=True)
class _Life:
    first: int
    last: int
    bytes: int


def _packed(lives: Sequence[_Life]) -> tuple[list[int], int]:
    """Offsets at which no two that live at once overlap, and the bytes that takes. They come by birth."""
    offsets, total, held = [], 0, list[tuple[int, int, int]]()
    for life in lives:
        held = sorted(block for block in held if block[2] >= life.first)
        at, size = 0, -(-life.bytes // CACHE_LINE) * CACHE_LINE
        for start, end, _ in held:
            if at + size <= start:
                break
            at = max(at, end)
        held.append((at, at + size, life.last))
        offsets.append(at)
        total = max(total, at + size)
    return offsets, total


def _tensors(tree: Any) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, Tensor)]
