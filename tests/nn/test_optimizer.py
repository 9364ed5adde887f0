import copy

import pytest
import torch

from rlexp.nn.networks import mlp
from rlexp.nn.optimizer import Adam
from rlexp.recipe import load_recipe


def settings(**changes):
    return load_recipe("ppo", {"algo": changes}).algo


@pytest.mark.parametrize("max_norm", [None, 0.1])
def test_matches_torch(max_norm):
    torch.manual_seed(0)
    ours, inputs = mlp(3, 2, load_recipe("ppo", {"algo.net": [8]})), torch.randn(16, 3)
    theirs = copy.deepcopy(ours)
    optimizer = Adam(ours.parameters(), settings(lr=0.01, lr_schedule="constant", max_grad_norm=max_norm), 30)
    reference = torch.optim.Adam(theirs.parameters(), 0.01)
    for _ in range(30):
        optimizer.descend((ours(inputs) - 1).square().mean())
        reference.zero_grad()
        (theirs(inputs) - 1).square().mean().backward()
        torch.nn.utils.clip_grad_norm_(theirs.parameters(), max_norm or torch.inf)
        reference.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


@pytest.mark.parametrize(
    ("schedule", "rates"),
    [("constant", [1, 1, 1, 1]), ("linear", [1, 0.75, 0.5, 0.25]), ("cosine", [1, 0.85355, 0.5, 0.14645])],
)
def test_schedules(schedule, rates):
    weight = torch.zeros((), requires_grad=True)
    optimizer = Adam([weight], settings(lr=1, lr_schedule=schedule, max_grad_norm=None), 4)
    assert [optimizer.descend(weight * 1)["lr"].item() for _ in rates] == pytest.approx(rates, abs=1e-5)
    assert weight.item() == pytest.approx(
        -sum(rates), abs=1e-4
    )  # under a constant gradient, a step is the rate
