import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from rlexp.nn.normalizers import ObservationNormalizer, RewardNormalizer, measure


@settings(derandomize=True, database=None, deadline=None, max_examples=30)
@given(st.integers(1, 200), st.sampled_from([(0, 1e-7), (1000, 1), (-5, 1e6)]))
def test_any_scale_in_any_batches_comes_out_standard(batch, shape):
    rows = shape[0] + shape[1] * torch.randn(200, 2, generator=torch.Generator().manual_seed(0))
    normalizer = ObservationNormalizer(2, enabled=True)
    for part in rows.split(batch):
        normalizer.absorb(measure(part))
    expected = (rows.double() - rows.double().mean(0)) / rows.double().std(0, correction=0)
    torch.testing.assert_close(normalizer(rows), expected.float(), atol=1e-4, rtol=0)


def test_a_constant_observation_stays_at_zero():
    normalizer = ObservationNormalizer(1, enabled=True)
    for _ in range(50):
        normalizer.absorb(measure(torch.full((7, 1), 1000.1)))
    assert normalizer(torch.tensor([1000.1])) == 0 and normalizer.gain == 1


@pytest.mark.parametrize(("returns", "scale"), [([1, 7], 5), ([-3, -3], 3), ([0, 0], 1)])
def test_rewards_are_divided_by_the_size_of_returns(returns, scale):
    normalizer = RewardNormalizer(enabled=True)
    normalizer.absorb(measure(torch.tensor(returns)[:, None]))
    assert normalizer(torch.tensor([15.0])).item() == pytest.approx(15 / scale)
