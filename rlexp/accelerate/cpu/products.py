"""Spells a tape's matrix products as direct calls to the libraries inside torch: its BLAS, and oneDNN."""

import ctypes
from functools import cache
from math import ceil
from pathlib import Path
from typing import NamedTuple

import torch

from rlexp.accelerate.cpu.tape import Spot

SGEMM, BRGEMM = "sgemm_", "_ZN2at6native7cpublas6brgemmEllllllbPKfS3_Pfb"
ROWS, COLUMNS, DEPTH = 256, 64, 256  # a tile, whose operands stay in the cache
FEW_ROWS = 12  # with fewer, transposing the weights costs more than oneDNN saves
SHARED_WORK = 2**19  # multiply-adds that repay waking the other threads

_BLAS = """
extern "C" void sgemm_(const char*, const char*, const int*, const int*, const int*, const float*,
                       float*, const int*, float*, const int*, const float*, float*, const int*);
namespace at { int get_num_threads(); }
struct Matrix {
    float* data; int leading; char way;
    Matrix from(long i, long j) {
        return {data + (way == 'N' ? i * leading + j : j * leading + i), leading, way};
    }
};
static void blas(Matrix a, Matrix b, Matrix c, int m, int n, int k) {
    const float one = 1, zero = 0;  // BLAS counts by columns, so it is asked for the transposed product
    sgemm_(&b.way, &a.way, &n, &m, &k, &one, b.data, &b.leading, a.data, &a.leading,
           &zero, c.data, &c.leading);
}
"""
# oneDNN's kernel takes only row-major operands, and slows down on ones whose rows lie far apart.
_ONEDNN = f"""
namespace at::native::cpublas {{
void brgemm(long, long, long, long, long, long, bool, const float*, const float*, float*, bool);
}}
static Matrix compact(Matrix x, int m, int n, float* to) {{
    if (x.way == 'N') for (int i = 0; i < m; i++) std::copy_n(x.from(i, 0).data, n, to + i * n);
    else for (int j = 0; j < n; j += 16) for (int i = 0; i < m; i += 16) {{
        float *source = x.from(i, j).data, *target = to + i * n + j;
        int rows = std::min(16, m - i), columns = std::min(16, n - j);
        if (rows * columns == 256) at::vec::transpose_mxn<float, 16, 16>(source, x.leading, target, n);
        else at::vec::transpose_mxn<float>(source, x.leading, target, n, columns, rows);
    }}
    return {{to, n, 'N'}};
}}
static void onednn(Matrix a, Matrix b, Matrix c, int m, int n, int k) {{
    alignas(64) float left[{ROWS * DEPTH}], right[{DEPTH * COLUMNS}];
    for (int done = 0; done < k; done += {DEPTH}) {{
        int depth = std::min({DEPTH}, k - done);
        Matrix x = a.way == 'T' ? compact(a.from(0, done), m, depth, left) : a.from(0, done);
        for (int j = 0; j < n; j += {COLUMNS}) {{
            int width = std::min({COLUMNS}, n - j);
            Matrix y = b.from(done, j);
            if (y.way == 'T' || (y.leading > 128 && m > 64)) y = compact(y, depth, width, right);
            at::native::cpublas::brgemm(
                m, width, depth, x.leading, y.leading, c.leading, done, x.data, y.data, c.data + j, false);
        }}
    }}
}}
"""


class _Layout(NamedTuple):
    way: str  # N for row-major, T for column-major
    leading: int


@cache
def exported(symbol: str) -> bool:
    libraries = (Path(torch.__file__).parent / "lib").glob("libtorch_cpu.so")
    return any(hasattr(ctypes.CDLL(str(library)), symbol) for library in libraries)


def uses_onednn() -> bool:
    """MKL keeps its best code for Intel's CPUs. On AMD's it leaves AVX-512 unused."""
    amd = "AMD" in torch.cpu.get_capabilities().get("cpu_name", "")
    return amd and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512") and exported(BRGEMM)


def prelude() -> str:
    return _BLAS + _ONEDNN * uses_onednn()


def product(left: Spot, right: Spot, out: Spot, threads: int) -> str:
    """Of matrices, or of stacks of them. Empty if it stays with torch."""
    spots = left, right, out
    layouts = [layout for spot in spots if (layout := _layout(spot))]
    if len(layouts) < 3 or layouts[2].way != "N" or not exported(SGEMM):
        return ""
    count, (m, n), k = out.shape[0] if out.shape[2:] else 1, out.shape[-2:], left.shape[-1]
    a, b, c = (
        f"Matrix{{(float*)({spot.address}) + each * {spot.stride[0]}L, {leading}, '{way}'}}"
        for spot, (way, leading) in zip(spots, layouts, strict=True)
    )
    each = f"for (long each = 0; each < {count}; each++)"
    if not uses_onednn() or (m < FEW_ROWS and layouts[1].way == "T"):
        return (
            f"{_sharing(threads > 1 and count % threads == 0, 1)}{each} blas({a}, {b}, {c}, {m}, {n}, {k});"
        )

    shared = threads > 1 and count * m * n * k >= SHARED_WORK
    rows, columns = _shares(count, m, n, threads if shared else 1)
    return (
        f"{_sharing(shared, 3)}{each} for (int i = 0; i < {m}; i += {rows}) "
        f"for (int j = 0; j < {n}; j += {columns}) onednn({a}.from(i, 0), {b}.from(0, j), {c}.from(i, j), "
        f"std::min({rows}, {m} - i), std::min({columns}, {n} - j), {k});"
    )


def _shares(count: int, m: int, n: int, threads: int) -> tuple[int, int]:
    """The largest parts of an m x n result that give every thread one."""
    rows, columns = ceil(m / ceil(m / ROWS)), n
    while count * ceil(m / rows) * ceil(n / columns) < threads and (rows > FEW_ROWS or columns > COLUMNS):
        if columns > max(rows, COLUMNS):
            columns = ceil(columns / (2 * COLUMNS)) * COLUMNS
        else:
            rows = ceil(rows / 2)
    return rows, columns


def _sharing(shared: bool, loops: int) -> str:
    """A run gives up a thread while its pictures are made, so the count is asked for each time."""
    return f"#pragma omp parallel for collapse({loops}) num_threads(at::get_num_threads())\n" * shared


def _layout(matrix: Spot) -> _Layout | None:
    if matrix.dtype != torch.float32 or 0 in matrix.shape or max(*matrix.shape, *matrix.stride) >= 2**31:
        return None
    for way, order in (("N", 1), ("T", -1)):
        (lines, length), (between, within) = matrix.shape[-2:][::order], matrix.stride[-2:][::order]
        if (within == 1 or length == 1) and (between >= length or lines == 1):
            return _Layout(way, between if lines > 1 else length)
    return None
