import torch

from rlexp.nn.networks import mlp
from rlexp.recipe import load_recipe


def test_bfloat16_rounds_training_alone():
    nets = []
    for precision in ("float32", "bfloat16"):
        torch.manual_seed(0)
        nets.append(mlp(3, 2, load_recipe("ppo", {"precision": precision})))
    inputs = torch.randn(32, 3)
    exact, rounded = (net(inputs) for net in nets)
    assert rounded.dtype == torch.float32 and 1e-5 < (rounded - exact).abs().max() < 1e-2
    assert nets[1].eval()(inputs).equal(exact)
