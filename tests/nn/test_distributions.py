import pytest
import torch
from torch import distributions as stock

from rlexp.nn.distributions import Categorical, CorrelatedGaussian, Gaussian, Squashed
from rlexp.nn.heads import CategoricalHead


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def test_gaussian_matches_torch():
    loc, log_std = torch.randn(2, 5, 4, 3)
    ours, theirs = Gaussian(loc, log_std), stock.Independent(stock.Normal(loc, log_std.exp()), 1)
    action = ours.sample()
    torch.testing.assert_close(ours.log_prob(action), theirs.log_prob(action))
    torch.testing.assert_close(ours.entropy(), theirs.entropy())
    torch.testing.assert_close(ours.sample((20_000,)).std(0), log_std.exp(), rtol=0.03, atol=0)


def test_categorical_matches_torch():
    logits = torch.randn(5, 4)
    ours, theirs = Categorical(logits), stock.Categorical(logits=logits)
    actions = ours.sample((20_000,))
    torch.testing.assert_close(ours.log_prob(actions), theirs.log_prob(actions))
    torch.testing.assert_close(ours.entropy(), theirs.entropy())
    frequencies = torch.nn.functional.one_hot(actions).float().mean(0)
    torch.testing.assert_close(frequencies, theirs.probs, atol=0.015, rtol=0)


def test_squashed_gaussian_matches_torch():
    loc, log_std = torch.randn(2, 6, 3, dtype=torch.float64) / 2
    action, log_prob = Squashed(Gaussian(loc, log_std)).rsample_and_log_prob()
    theirs = stock.TransformedDistribution(stock.Normal(loc, log_std.exp()), stock.TanhTransform())
    torch.testing.assert_close(log_prob, theirs.log_prob(action).sum(-1))


def test_a_saturated_action_keeps_its_true_log_probability():
    action, log_prob = Squashed(Gaussian(torch.tensor([20.0]), torch.zeros(1))).from_noise(torch.zeros(1))
    assert action == 1
    assert log_prob.item() == pytest.approx(-0.918939 + 40 - 1.386294)


def test_correlated_gaussian_matches_torch():
    loc, factor = torch.randn(5, 4, 3), torch.rand(5, 4, 3, 3).tril() + torch.eye(3)
    ours, theirs = CorrelatedGaussian(loc, factor), stock.MultivariateNormal(loc, scale_tril=factor)
    action = ours.sample()
    torch.testing.assert_close(ours.log_prob(action), theirs.log_prob(action))
    torch.testing.assert_close(ours.entropy(), theirs.entropy())


def test_several_choices_are_independent_and_stay_in_range():
    head, features = CategoricalHead(torch.nn.Identity(), [2, 4]), torch.randn(5, 8)
    ours, first, second = head.policy(features), features[:, :2], features[:, 4:]
    theirs = stock.Categorical(logits=first), stock.Categorical(logits=second)
    actions = ours.sample((500,))
    assert actions.amax((0, 1)).tolist() == [1, 3]
    expected = theirs[0].log_prob(actions[..., 0]) + theirs[1].log_prob(actions[..., 1])
    torch.testing.assert_close(ours.log_prob(actions), expected)
    torch.testing.assert_close(ours.entropy(), theirs[0].entropy() + theirs[1].entropy())
