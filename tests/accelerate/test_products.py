"""Matrix products as a compiled CPU run calls them, against float64."""

import ctypes
import itertools
import platform
import random
import sys

import pytest
import torch
from torch._inductor import config
from torch._inductor.codecache import CppCodeCache

from rlexp.accelerate.cpu import library, linking, products
from rlexp.accelerate.cpu.tape import Spot

pytestmark = pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64"), reason="other builds leave products to torch"
)
SIDES = (1, 2, 11, 12, 16, 17, 63, 64, 65, 129, 256, 257, 530)  # around each edge of a tile


def window(count, rows, columns, transposed, fill):
    """Matrices within larger ones, so that a stray read or write shows."""
    whole = torch.full((count, *((columns + 2, rows + 3) if transposed else (rows + 2, columns + 3))), fill)
    return whole, (whole.mT if transposed else whole)[:, 1 : rows + 1, 1 : columns + 1]


def test_torch_still_exports_both_libraries():
    assert products.exported(products.SGEMM) and products.exported(products.BRGEMM)


def test_every_layout_tile_and_share_gives_the_product_and_touches_nothing_else(monkeypatch):
    torch.manual_seed(0)
    generator, tensors, lines, cases = random.Random(0), [], [], []
    for onednn, threads, *ways in list(itertools.product((False, True), (1, 2, 7), (0, 1), (0, 1))) * 3:
        monkeypatch.setattr(products, "uses_onednn", lambda onednn=onednn: onednn)
        count, (m, n, k) = generator.randint(1, 3), generator.choices(SIDES, k=3)
        left = window(count, m, k, ways[0], torch.nan)[1].normal_()
        right = window(count, k, n, ways[1], torch.nan)[1].normal_()
        whole, out = window(count, m, n, False, 7.0)
        spots = [
            Spot(len(tensors) + index, 0, each.dtype, tuple(each.shape), each.stride())
            for index, each in enumerate((left, right, out))
        ]
        tensors += [left, right, out]
        lines.append(products.product(*spots, threads))
        cases.append((left, right, out, whole))
    assert all(lines) and sum("onednn(" in line for line in lines) > 24

    body = "\n".join(lines)
    source = f'{linking.PRELUDE}{products.prelude()}extern "C" void all(char** slots) {{\n{body}\n}}'
    with config.patch(library.OPTIONS):
        multiply_all = CppCodeCache.load(source, extra_flags=("-w",)).all
    multiply_all((ctypes.c_void_p * (len(tensors) + 1))(0, *(each.data_ptr() for each in tensors)))

    for left, right, out, whole in cases:
        torch.testing.assert_close(out.double(), left.double() @ right.double(), rtol=0, atol=2e-4)
        out.fill_(7)
        assert (whole == 7).all()


@pytest.mark.parametrize("threads", [2, 3, 16, 64])
def test_a_hidden_layer_has_a_share_for_every_thread(threads):
    rows, columns = products._shares(1, 256, 256, threads)
    assert threads <= -(-256 // rows) * -(-256 // columns) < 2 * threads
