"""The CPU's compiled path: its rewrites, its tapes and its cache."""

import itertools
import random

import pytest
import torch

from rlexp.accelerate.cpu import library, products, rewrites
from rlexp.accelerate.cpu.tape import _Life, _packed
from rlexp.accelerate.inductor import compile_for_cpu
from rlexp.accelerate.noise import noise_as_arguments
from rlexp.accelerate.stacking import counterparts
from rlexp.accelerate.trace import trace
from tests.helpers import SMALL
from tests.tensor_envs import Point


def test_the_fast_tanh_is_tanh():
    x = torch.cat([torch.linspace(-30, 30, 2_000_001), torch.logspace(-30, 0, 1000)])
    fast, true = rewrites.tanh(x), x.double().tanh()
    assert ((fast - true).abs() <= 6e-7 * true.abs()).all() and fast.abs().max() <= 1
    ends = rewrites.tanh(torch.tensor([torch.inf, -torch.inf, torch.nan]))
    assert ends.tolist() == pytest.approx([1, -1, torch.nan], nan_ok=True)


def test_scratch_memory_is_reused_and_never_shared_by_the_living():
    generator = random.Random(0)
    for _ in range(200):
        births = sorted(generator.randrange(20) for _ in range(12))
        lives = [_Life(first, first + generator.randrange(6), generator.randrange(999)) for first in births]
        offsets, total = _packed(lives)
        for (a, at), (b, bt) in itertools.combinations(zip(lives, offsets, strict=True), 2):
            assert a.last < b.first or at + a.bytes <= bt or bt + b.bytes <= at
        assert all(at + life.bytes <= total for life, at in zip(lives, offsets, strict=True))
    assert _packed([_Life(step, step + 1, 64) for step in range(9)])[1] == 128


def test_a_shuffle_is_drawn_as_torch_draws_it():
    order = torch.zeros(50, dtype=torch.long)
    module, _ = trace(lambda: order.copy_(torch.rand(50).argsort()), [order])
    module, (noise,) = noise_as_arguments(module, members=3)
    torch.manual_seed(0)
    noise.draw()
    torch.manual_seed(0)
    assert noise.values.equal(torch.rand(3, 50).argsort()) and "sort" not in module.code


class Member:
    """Products in every layout, operators left to torch, a literal, and a variance that keeps state."""

    SHAPES = ((1, 9, 7), (9, 1, 7), (5, 6, 1), (5, 6, 3), (33, 5, 8))

    def __init__(self, seed):
        generator = torch.Generator().manual_seed(seed)
        self.pool, self.long = (torch.randn(size, generator=generator) for size in ((2, 40, 40), (300_000,)))
        self.out, self.row = torch.zeros(len(self.SHAPES), 4, 33, 9), torch.tensor([1])
        self.spread, self.ranked = torch.zeros(2), torch.zeros(3)
        self.tensors = [self.pool, self.long, self.out, self.row, self.spread, self.ranked]

    def multiply(self):
        for out, (rows, columns, inner) in zip(self.out, self.SHAPES, strict=True):
            for index, (left, right) in enumerate(itertools.product((self.pool, self.pool.mT), repeat=2)):
                left, right = left[:, 1 : rows + 1, :inner], right[:, 2 : inner + 2, :columns]
                out[index, :rows, :columns] = (left @ right)[1] if index % 3 else left[0] @ right[1]

    def measure(self):
        self.spread.copy_(torch.stack([self.long.var(), self.long[self.row][0]]))

    def rank(self):
        product = self.pool[0] @ self.pool[1].T + 4 * torch.eye(40)
        factor = torch.linalg.cholesky_ex(product @ product.T).L
        self.ranked.copy_(factor.diagonal().topk(3).values * torch.tensor([1.0, 2.0, 3.0]) + product.sum())

    def steps(self):
        return self.multiply, self.measure, self.rank


def compiled(members):
    graphs = [trace(step, members[0].tensors) for step in members[0].steps()]
    return compile_for_cpu(graphs, counterparts([member.tensors for member in members]))


@pytest.fixture
def two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


@pytest.mark.parametrize("count", [pytest.param(1, marks=pytest.mark.slow), 5])
def test_every_member_gets_what_torch_gives_it(count, two_threads):
    ours, theirs = ([Member(seed) for seed in range(count)] for _ in range(2))
    steps = compiled(ours)
    ours[0].out.zero_()
    for step in [*steps * 20, *(step for member in theirs for step in member.steps())]:
        step()
    torch.testing.assert_close(*([m.tensors for m in side] for side in (ours, theirs)), rtol=1e-4, atol=1e-4)

    ours[-1].row.fill_(10**6)
    with pytest.raises(RuntimeError, match="index out of bounds"):
        steps[1]()


@pytest.mark.slow
def test_products_are_left_to_torch_where_it_exports_no_blas(monkeypatch, tmp_path):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(products, "exported", lambda symbol: False)
    ours, theirs = [Member(0), Member(1)], Member(1)
    compiled(ours)[0]()
    theirs.multiply()
    torch.testing.assert_close(ours[1].out, theirs.out)


def test_a_second_run_compiles_nothing_and_a_damaged_cache_is_rebuilt(monkeypatch, tmp_path):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
    number = torch.ones(1)

    def tripled():
        graph = trace(lambda: number.mul_(3), [number])
        number.fill_(1)
        compile_for_cpu([graph], counterparts([[number]]))[0]()
        return number.item()

    assert tripled() == 3
    (entry,) = (tmp_path / "rlexp").iterdir()
    with monkeypatch.context() as warm:
        warm.delattr(library, "_build")
        assert tripled() == 3
    whole = entry.read_bytes()
    entry.write_bytes(whole[:40])
    assert tripled() == 3 and len(entry.read_bytes()) == len(whole)


def test_compiling_shows_none_of_inductors_own_deprecations(monkeypatch, tmp_path, recwarn):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
    state = matrix, total = torch.eye(3), torch.zeros(())
    graph = trace(lambda: total.copy_((2 * matrix).diagonal().sum()), state)
    total.zero_()
    compile_for_cpu([graph], counterparts([state]))[0]()
    assert total == 6 and FutureWarning not in [warning.category for warning in recwarn]


def fingerprint(algorithm):
    state = [*algorithm.state().values(), *algorithm.buffer.rows.values(True, True)]
    return library.fingerprint([trace(step, state) for step in algorithm.workload()], 1)


@pytest.mark.parametrize("algo", ["ppo", "sac", "td3"])
def test_the_cache_follows_the_code_and_not_the_seed_rate_or_length(build, algo, monkeypatch):
    settings = SMALL[algo] | {"env.id": "tests.tensor_envs:Point", "buffer.size": 10**6}
    first = fingerprint(build(algo, settings))
    assert fingerprint(build(algo, settings | {"seed": 5, "algo.lr": 0.1, "steps": 9000})) == first
    assert fingerprint(build(algo, settings | {"algo.net": [16, 17]})) != first
    edits = set()
    for scale in (2.0, 3.0):  # a literal's value is not in the graph's code
        monkeypatch.setattr(Point, "observe", lambda _, state, scale=scale: state * torch.tensor([scale, 1]))
        edits.add(fingerprint(build(algo, settings)))
    assert len(edits | {first}) == 3
