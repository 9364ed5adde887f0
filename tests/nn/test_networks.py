import pytest
import torch

from rlexp.accelerate.trace import trace
from rlexp.nn.networks import mlp
from rlexp.recipe import load_recipe
from tests.helpers import SMALL, run_steps


def test_bfloat16_rounds_training_alone():
    nets = []
    for precision in ("float32", "bfloat16"):
        torch.manual_seed(0)
        nets.append(mlp(3, 2, load_recipe("ppo", {"precision": precision})))
    inputs = torch.randn(32, 3)
    exact, rounded = (net(inputs) for net in nets)
    assert rounded.dtype == torch.float32 and 1e-5 < (rounded - exact).abs().max() < 1e-2
    assert nets[1].eval()(inputs).equal(exact)


@pytest.mark.parametrize("algo", ["ppo", "sac", "td3"])
def test_bfloat16_reaches_the_updates(build, algo):
    algorithm = build(f"{algo}-pendulum", SMALL[algo] | {"precision": "bfloat16"})
    run_steps(algorithm.plan(0))
    update = algorithm.plan(algorithm.iterations - 1)[-1]
    assert "torch.bfloat16" in trace(update, list(algorithm.state().values()))[0].code
