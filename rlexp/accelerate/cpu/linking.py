"""Joins each unbroken run of a tape's kernels and matrix products into one function of one library."""

import ctypes
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from pathlib import Path

import torch

from rlexp.accelerate.cpu.tape import SCRATCH, Call, Kernel, Spot, Tape

PRELUDE = """
#include <torch/csrc/inductor/cpp_prefix.h>
using Blas = void (*)(const char*, const char*, const int*, const int*, const int*, const float*,
                      const char*, const int*, const char*, const int*, const float*, char*, const int*);
struct Crew { void (*piece)(char**, Blas); Blas blas; char*** members; long count, lanes; char error[512]; };
static void multiply(Blas blas, char ta, char tb, int m, int n, int k, char* a, int lda, char* b, int ldb,
                     char* c, int ldc) {
    const float one = 1, zero = 0;
    blas(&ta, &tb, &m, &n, &k, &one, a, &lda, b, &ldb, &zero, c, &ldc);
}
static bool lane_fails(Crew* crew, long lane) try {
    for (; lane < crew->count; lane += crew->lanes) crew->piece(crew->members[lane], crew->blas);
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
        ("blas", ctypes.c_void_p),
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


@cache
def blas() -> int | None:
    """The address of the `sgemm` that torch itself uses, in the builds that export it."""
    for library in (Path(torch.__file__).parent / "lib").glob("libtorch_cpu.so"):
        if sgemm := getattr(ctypes.CDLL(str(library)), "sgemm_", None):
            return ctypes.cast(sgemm, ctypes.c_void_p).value
    return None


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
                functions.append(f'extern "C" void {name}(char** slots, Blas blas) {{\n{body}\n}}')
            else:
                pieces += [call for _, call in run]
        linked.append(Linked(pieces, tape.constants, tape.scratch_bytes))
    sources = [f"#define kernel {name}\n{source}\n#undef kernel" for source, name in kernels.items()]
    return "\n".join([PRELUDE, *sources, *functions]), linked


def _line(call: Call, kernels: dict[str, str], threads: int) -> str:
    """Empty if the call stays with torch."""
    if isinstance(kernel := call.target, Kernel):
        name = kernels.setdefault(_adapted(kernel), f"kernel{len(kernels)}")
        pointers = (f"({kind})({_at(spot)})" for kind, spot in zip(kernel.types, call.args, strict=True))
        return f"{name}({', '.join(pointers)});"
    if call.target in ("aten::mm.out", "aten::bmm.out") and blas():
        return _product(call.args[0], call.args[1], call.kwargs["out"], threads)
    return ""


def _product(left: Spot, right: Spot, out: Spot, threads: int) -> str:
    """BLAS counts by columns, so it is asked for the transposed product."""
    layouts = [layout for spot in (right, left, out) if (layout := _layout(spot))]
    if len(layouts) < 3 or layouts[2][0] != "N":
        return ""
    count = out.shape[0] if out.shape[2:] else 1
    operands = ", ".join(
        f"{_at(spot)} + each * {spot.stride[0] * spot.dtype.itemsize}L, {leading}"
        for spot, (_, leading) in zip((right, left, out), layouts, strict=True)
    )
    sizes = f"{out.shape[-1]}, {out.shape[-2]}, {left.shape[-1]}"
    sharing = f"#pragma omp parallel for num_threads({threads})\n" * (threads > 1 and count % threads == 0)
    return (
        f"{sharing}for (long each = 0; each < {count}; each++) "
        f"multiply(blas, '{layouts[0][0]}', '{layouts[1][0]}', {sizes}, {operands});"
    )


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


def _layout(matrix: Spot) -> tuple[str, int] | None:
    """Whether BLAS must transpose it, and its leading dimension."""
    if matrix.dtype != torch.float32 or 0 in matrix.shape or max(*matrix.shape, *matrix.stride) >= 2**31:
        return None
    for way, order in (("N", 1), ("T", -1)):
        (lines, length), (between, within) = matrix.shape[-2:][::order], matrix.stride[-2:][::order]
        if (within == 1 or length == 1) and (between >= length or lines == 1):
            return way, between if lines > 1 else length
    return None


def _at(spot: Spot) -> str:
    """A table begins with the scratch memory."""
    return f"slots[{spot.slot - SCRATCH}] + {spot.offset}"
