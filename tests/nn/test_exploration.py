import pytest
import torch
from torch import nn

from rlexp.nn.heads import STD_FLOOR, LatticeHead
from tests.helpers import SMALL, run_steps, tiny

LATENT, ACTIONS, SAMPLES = 5, 3, 200_000


@pytest.mark.parametrize("alpha", [0, 0.7])
@pytest.mark.parametrize("scale", [0, 1])
def test_held_matrices_and_the_marginal_both_have_the_covariance_of_the_formula(alpha, scale):
    torch.manual_seed(0)
    head = LatticeHead(nn.Sequential(nn.Linear(LATENT, ACTIONS)), alpha, 1, squashed=False).requires_grad_(
        False
    )
    head.log_std.uniform_(-1, 1)[0, 0] = 50  # past the clip at ln 10
    x, weight = scale * torch.randn(LATENT), head.net[0].weight
    variances = (head.log_std.exp().clamp(max=10) ** 2 / LATENT) @ x**2
    expected = (variances[:ACTIONS] + STD_FLOOR**2).diag()
    if alpha:
        expected += alpha**2 * weight @ variances[ACTIONS:].diag() @ weight.T

    held = head.act_with(x.expand(SAMPLES, -1), torch.randn(SAMPLES, *head.log_std.shape))
    marginal, spreads = head.policy(x), expected.diag().sqrt()
    for actions in (held, marginal.sample((SAMPLES,))):
        assert ((actions.T.cov() - expected) / spreads.outer(spreads)).abs().max() < 0.015
        assert ((actions.mean(0) - head.net(x)) / spreads).abs().max() < 0.015
    stock = torch.distributions.MultivariateNormal(head.net(x), expected)
    torch.testing.assert_close(marginal.log_prob(held[:9]), stock.log_prob(held[:9]), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("exploration", ["gsde", "lattice"])
@pytest.mark.parametrize("algo", ["ppo", "sac"])
def test_held_noise_changes_every_period_and_differs_by_env(build, algo, exploration):
    """The observation and the weights stand still, so only the matrices can move an action far."""
    still = {
        "algo.lr": 1e-30,
        "algo.normalize_observations": False,
        "algo.activation": "tanh",
        "algo.initial_std": 3,
    }
    overrides = {"algo.exploration": exploration, "algo.noise_period": 3, "env.num_envs": 16}
    timing = {"algo.rollout": 4} if algo == "ppo" else {"algo.warmup": 0, "algo.updates_per_step": 1 / 16}
    algorithm = build(algo, SMALL[algo] | tiny("Constant") | still | overrides | timing | {"steps": 16 * 12})
    actions = []
    for iteration in range(algorithm.iterations):
        run_steps(algorithm.plan(iteration))
        actions.append(algorithm.buffer.rows["action"].clone())
    actions = (torch.cat(actions) if algo == "ppo" else actions[-1][: 12 * 16]).view(12, 16)
    changes = actions.diff(dim=0).abs().amax(1) > 6 * STD_FLOOR
    assert changes.tolist() == [False, False, True] * 3 + [False, False]
    assert (actions.std(1) > 6 * STD_FLOOR).all()


@pytest.mark.parametrize("batch", [(), (1,), (4,), (2, 3)])
@pytest.mark.parametrize(
    "overrides",
    [
        *(
            tiny("Echo", actions=actions)
            for actions in ("infinite", "float64", "shifted", "several", "binary")
        ),
        *(tiny("Echo") | {"algo.exploration": kind} for kind in ("gsde", "lattice")),
    ],
)
def test_there_is_one_log_probability_and_one_entropy_per_sample(build, overrides, batch):
    policy = build("ppo", SMALL["ppo"] | overrides).model.policy({"observation": torch.randn(*batch, 1)})
    assert policy.log_prob(policy.sample()).shape == policy.entropy().shape == batch
