"""Joins each unbroken run of a tape's kernels and matrix products into one function of one library."""

import ctypes
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import torch

from rlexp.accelerate.cpu import products
from rlexp.accelerate.cpu.tape import Call, Kernel, Tape

PRELUDE = """
#include <torch/csrc/inductor/cpp_prefix.h>
struct Crew { void (*piece)(char**); char*** members; long count, lanes; char error[512]; };
static bool lane_fails(Crew* crew, long lane) try {
    for (; lane < crew->count; lane += crew->lanes) crew->piece(crew->members[lane]);
    return false;
} catch (const std::exception& error) {
    #pragma omp critical
    snprintf(crew->error, sizeof crew->error, "%s", error.what());
    return true;
}
extern "C" int fails(Crew* crew) {
    if (crew->lanes == 1) return lane_fails(crew, 0);
    int failed = 0;
    #pragma omp parallel for num_threads(crew->lanes) reduction(|: failed)
    for (long lane = 0; lane < crew->lanes; lane++) failed |= lane_fails(crew, lane);
    return failed;
}
"""


class Crew(ctypes.Structure):
    """A piece, each member's table of slots, and how many threads share the members out."""

    _fields_ = (
        ("piece", ctypes.c_void_p),
        ("members", ctypes.c_void_p),
        ("count", ctypes.c_long),
        ("lanes", ctypes.c_long),
        ("error", ctypes.c_char * 512),
    )


@dataclass(frozen=True)
class Linked:
    """A tape whose `pieces` are the names of functions in the library, and the calls left to torch."""

    pieces: list[str | Call]
    constants: list[torch.Tensor]
    scratch_bytes: int


def link(tapes: Sequence[Tape], threads: int) -> tuple[str, list[Linked]]:
    """The library's source, and how to play each tape with it."""
    kernels: dict[str, str] = {}
    functions, linked = list[str](), []
    for tape in tapes:
        pieces: list[str | Call] = []
        lines = [_line(call, kernels, threads) for call in tape.calls]
        for native, run in groupby(zip(lines, tape.calls, strict=True), lambda pair: bool(pair[0])):
            if native:
                pieces.append(name := f"piece{len(functions)}")
                body = "\n".join(line for line, _ in run)
                functions.append(f'extern "C" void {name}(char** slots) {{\n{body}\n}}')
            else:
                pieces += [call for _, call in run]
        linked.append(Linked(pieces, tape.constants, tape.scratch_bytes))
    sources = [f"#define kernel {name}\n{source}\n#undef kernel" for source, name in kernels.items()]
    return "\n".join([PRELUDE, products.prelude(), *sources, *functions]), linked


def _line(call: Call, kernels: dict[str, str], threads: int) -> str:
    """Empty if the call stays with torch."""
    if isinstance(kernel := call.target, Kernel):
        name = kernels.setdefault(_adapted(kernel), f"kernel{len(kernels)}")
        pointers = (f"({kind})({spot.address})" for kind, spot in zip(kernel.types, call.args, strict=True))
        return f"{name}({', '.join(pointers)});"
    if call.target in ("aten::mm.out", "aten::bmm.out"):
        return products.product(call.args[0], call.args[1], call.kwargs["out"], threads)
    return ""


def _adapted(kernel: Kernel) -> str:
    """Safe for several members at once, and told which of its pointers overlap no other."""
    alone = iter(kernel.alone)
    source = re.sub(r"^( *static) (?=\w+Helper<)", r"\1 thread_local ", kernel.source, flags=re.MULTILINE)
    return re.sub(
        r"(?<=kernel\()[^)]*",
        lambda found: re.sub(r"\*", lambda _: "* __restrict__" if next(alone) else "*", found[0]),
        source,
        count=1,
    )
