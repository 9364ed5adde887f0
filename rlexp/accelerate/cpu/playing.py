"""Binds a linked tape to the tensors of each member, which all run the same code."""

import ctypes
from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

from rlexp.accelerate.cpu.linking import Crew, Linked
from rlexp.accelerate.cpu.tape import Call, Spot
from rlexp.accelerate.plan import Step


class Player:
    """Steps never overlap, so all the tapes use the same scratch memory, which stays in the CPU's cache."""

    def __init__(self, library: ctypes.CDLL, linked: Sequence[Linked], members: int, lanes: int) -> None:
        self._library, self._lanes = library, lanes
        # Members take turns with a lane's memory, unless a tape breaks off with their results still in it.
        sizes = [
            max(each.scratch_bytes * (member < lanes or len(each.pieces) > 1) for each in linked)
            for member in range(members)
        ]
        self._scratch = [torch.zeros(size, dtype=torch.uint8) for size in sizes]

    def steps(self, linked: Linked, inputs: Sequence[Sequence[Tensor]]) -> list[Step]:
        """`inputs` has each member's."""
        turns = len(inputs) if linked.pieces[1:] else self._lanes
        slots = [
            [*own, *linked.constants, self._scratch[member % turns]] for member, own in enumerate(inputs)
        ]
        steps: list[Step] = []
        for piece in linked.pieces:
            if isinstance(piece, Call):
                steps += [_operator(piece.map(Spot, partial(_tensor, own))) for own in slots]
            else:
                steps.append(_Native(self._library, piece, slots, self._lanes).run)
        return steps


class _Native:
    def __init__(self, library: ctypes.CDLL, name: str, slots: list[list[Tensor]], lanes: int) -> None:
        tables = torch.tensor([[tensor.data_ptr() for tensor in (own[-1], *own[:-1])] for own in slots])
        members = torch.tensor([table.data_ptr() for table in tables])
        self._pointed_at = slots, tables, members
        piece = ctypes.cast(library[name], ctypes.c_void_p)
        self._crew = Crew(piece, members.data_ptr(), len(slots), lanes)
        self._fails = partial(library.fails, ctypes.byref(self._crew))

    def run(self) -> None:
        if self._fails():
            raise RuntimeError(self._crew.error.decode(errors="replace"))


def _tensor(slots: Sequence[Tensor], spot: Spot) -> Tensor:
    home = slots[spot.slot]
    start = (home.storage_offset() * home.itemsize + spot.offset) // spot.dtype.itemsize
    return torch.empty(0, dtype=spot.dtype).set_(home.untyped_storage(), start, spot.shape, spot.stride)


def _operator(call: Call) -> Step:
    namespace, _, name = str(call.target).partition("::")
    name, _, overload = name.partition(".")
    operator = getattr(getattr(getattr(torch.ops, namespace), name), overload or "default")

    def run() -> None:
        results = operator(*call.args, **call.kwargs)
        for spot, result in zip(call.results, tree_leaves(results) if call.results else (), strict=True):
            if spot is not None and result is not None:
                spot.copy_(result)

    return run
