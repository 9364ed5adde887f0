import math

import pytest
import torch
from tensordict import TensorDict

from rlexp.nn.distributions import Gaussian
from tests.helpers import SMALL, run_steps, tiny


def test_losses_match_hand_computed_numbers(build, monkeypatch):
    overrides = {"algo.net": [], "algo.gamma": 0.5, "algo.initial_temperature": 2, "env.num_envs": 4}
    algorithm = build("sac", tiny("Constant") | overrides)
    monkeypatch.setattr(Gaussian, "noise", lambda self, _: torch.zeros_like(self.loc))
    for parameter in algorithm.model.parameters():
        parameter.data.zero_()
    for twin, bias in zip(algorithm.model.twins, (1, 4), strict=True):
        twin[0].bias.data.fill_(bias)
    targets = algorithm.loss.target_qvalue_network_params["module", "0"]
    targets["weight"].data.zero_()
    targets["bias"].data.copy_(torch.tensor([[10.0], [6.0]]))

    zeros, done = torch.zeros(2, 1), torch.ones(2, 1, dtype=torch.bool)
    outcome = {
        "features": zeros,
        "critic_features": zeros,
        "reward": zeros + 1,
        "done": done,
        "terminated": torch.tensor([[False], [True]]),
    }
    losses = algorithm.losses(
        TensorDict(features=zeros, critic_features=zeros, action=zeros, next=outcome, batch_size=[2])
    )

    log_prob = -0.5 * math.log(2 * math.pi)
    cut, terminated = 1 + 0.5 * (6 - 2 * log_prob), 1
    squared_errors = [(q - target) ** 2 for q in (1, 4) for target in (cut, terminated)]
    assert losses["loss_qvalue"].item() == pytest.approx(sum(squared_errors) / 2)
    assert losses["loss_actor"].item() == pytest.approx(2 * log_prob - 1)
    # The target entropy is minus the action count, whatever the env count.
    assert losses["loss_alpha"].item() == pytest.approx(-math.log(2) * (log_prob - 1))


def test_the_model_is_what_the_loss_trains_and_the_targets_follow_by_tau(build):
    algorithm = build("sac-pendulum", SMALL["sac"] | {"algo.tau": 0.25})
    key = ("module", "0", "weight")
    online, target = (
        algorithm.loss.qvalue_network_params[key],
        algorithm.loss.target_qvalue_network_params[key],
    )
    before = online.detach().clone()
    run_steps((*algorithm.explore * 5, *algorithm.update))

    assert not online.equal(before) and not online[0].equal(online[1])
    assert torch.stack([twin[0].weight for twin in algorithm.model.twins]).equal(online)
    assert algorithm.model.log_temperature == algorithm.loss.log_alpha != 0
    torch.testing.assert_close(target, 0.75 * before + 0.25 * online)


def test_the_value_is_the_soft_value(build):
    model = build("sac-pendulum", SMALL["sac"] | {"algo.initial_temperature": 0.5}).model
    observations = {"observation": torch.randn(5, 3)}
    features = model.actor_features(observations).expand(20_000, 5, 3)
    actions, log_probs = model.policy(observations).rsample_and_log_prob((20_000,))
    q = torch.minimum(*(twin(features, actions)[..., 0] for twin in model.twins))
    torch.testing.assert_close(model.value(observations), (q - 0.5 * log_probs).mean(0), atol=0.02, rtol=0)


def test_the_discrete_value_is_the_soft_value(build):
    model = build("sac", {"env.id": "CartPole-v1", "algo.net": [], "algo.initial_temperature": 2}).model
    for parameter in model.parameters():
        parameter.data.zero_()
    for twin, values in zip(model.twins, ([1.0, 8], [3.0, 5]), strict=True):
        twin[0].bias.data.copy_(torch.tensor(values))
    observation = {"observation": torch.zeros(2, 4)}
    assert model.value(observation).tolist() == pytest.approx([(1 + 5) / 2 + 2 * math.log(2)] * 2)
    assert model.q_values(observation, torch.tensor([1, 0])).tolist() == [[8, 1], [5, 3]]


@pytest.mark.parametrize("algo", ["sac", "td3"])
@pytest.mark.parametrize("envs", [1, 8, 4096])
@pytest.mark.parametrize("rate", [0.1, 1, 2.5])
def test_updates_are_counted_per_transition_after_warmup(build, algo, envs, rate):
    overrides = {"env.num_envs": envs, "algo.updates_per_step": rate, "algo.warmup": 4096, "steps": 6 * 4096}
    algorithm = build(f"{algo}-pendulum", overrides | {"algo.net": []})
    updates = {step for plan in algorithm.update_cycle for step in plan}
    plans = map(algorithm.plan, range(algorithm.iterations))
    planned = sum(step in updates for plan in plans for step in plan)
    assert planned == sum(algorithm.workload()[step] for step in updates) == 5 * 4096 * rate


def test_the_labs_entropy_bonus_is_the_one_in_n_that_the_targets_hold(build):
    settings = {"env.id": "CartPole-v1", "algo.gamma": 0.5, "algo.n_step": 3, "algo.initial_temperature": 7}
    model = build("sac", settings).model
    policy = model.policy({"observation": torch.zeros(1, 4)})
    torch.testing.assert_close(model.behave(policy)[1], 4 * policy.entropy())  # 7 / (1 + 0.5 + 0.25)
