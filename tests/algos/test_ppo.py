import math

import pytest
import torch
from tensordict import TensorDict

from tests.helpers import SMALL, run_steps, tiny

RAW = {"algo.normalize_observations": False, "algo.normalize_rewards": False, "algo.net": []}


def with_value_equal_to_observation(build, overrides):
    algorithm = build("ppo", tiny("Constant") | RAW | {"algo.minibatches": 1} | overrides)
    algorithm.model.critic[0].weight.data.fill_(1)
    return algorithm


def column(*values):
    return torch.tensor(values)[:, None]


def estimate(algorithm):
    run_steps(step for step in algorithm.plan(1) if step in (algorithm.begin_estimates, *algorithm.estimate))


def test_gae_matches_hand_computed_numbers(build):
    overrides = {"env.num_envs": 1, "algo.rollout": 5, "algo.gamma": 0.5, "algo.gae_lambda": 0.5}
    algorithm = with_value_equal_to_observation(build, overrides)
    rows = algorithm.buffer.rows
    rows["observation"][:] = column(1.0, 2, 3, 4, 5)
    rows["next", "observation"][:] = column(2.0, 10, 4, 10, 6)
    rows["next", "reward"][:] = 1
    rows["next", "done"][[1, 3]] = True
    rows["next", "terminated"][3] = True
    estimate(algorithm)
    # The TD errors are 1, 4 (cut: bootstraps from 10), 0, -3 (terminated: does not) and -1.
    assert rows["advantage"][:, 0].tolist() == [1 + 4 / 4, 4, 0 - 3 / 4, -3, -1]
    assert rows["value_target"][:, 0].tolist() == [3, 6, 2.25, 1, 4]


@pytest.mark.parametrize("rollout", [1, 17, 48, 50])
def test_gae_in_spans_equals_gae_over_the_whole_rollout(build, rollout):
    algorithm = with_value_equal_to_observation(build, {"env.num_envs": 3, "algo.rollout": rollout})
    rows = algorithm.buffer.rows
    for key in ("observation", ("next", "observation"), ("next", "reward")):
        rows[key].normal_()
    rows["next", "done"].bernoulli_(0.1)
    rows["next", "terminated"].bernoulli_(0.5).logical_and_(rows["next", "done"])
    estimate(algorithm)

    later = 0
    for now in reversed(rows.reshape(rollout, 3).unbind(0)):
        outcome = now["next"]
        error = (
            outcome["reward"] + 0.99 * ~outcome["terminated"] * outcome["observation"] - now["observation"]
        )
        later = error + 0.99 * 0.95 * ~outcome["done"] * later
        torch.testing.assert_close(now["advantage"], later)


def test_loss_matches_hand_computed_numbers(build):
    overrides = {
        "algo.initial_std": 1,
        "algo.entropy_weight": 0.1,
        "algo.value_weight": 0.25,
        "algo.clip": 0.3,
    }
    algorithm = with_value_equal_to_observation(build, overrides)
    log_prob = -0.5 * math.log(2 * math.pi)  # of action 0 under the first policy
    batch = TensorDict(
        features=column(0.0, 1, 2),
        critic_features=column(0.0, 1, 2),
        action=torch.zeros(3, 1),
        action_log_prob=log_prob - torch.tensor([0.5, 1, 2]).log(),  # ratios 0.5, 1 and 2
        advantage=column(10.0, 20, 30),  # -1, 0 and 1 once normalized
        value_target=column(3.0, 1, 2),
        batch_size=[3],
    )
    losses = algorithm.loss(batch)
    assert losses["loss_objective"].item() == pytest.approx(-(-0.7 + 0 + 1.3) / 3)
    assert losses["loss_critic"].item() == pytest.approx(0.25 * 9 / 3)
    assert losses["loss_entropy"].item() == pytest.approx(-0.1 * (0.5 - log_prob))


@pytest.mark.parametrize(
    "env",
    [
        {},
        {"env.backend": "gymnasium"},
        {"env.id": "CartPole-v1"},
        {"env.id": "CartPole-v1", "env.backend": "gymnasium"},
        tiny("Cue", observations="mixed"),
        tiny("Echo", actions="several"),
        tiny("Echo") | {"algo.exploration": "gsde"},
        tiny("Echo") | {"algo.exploration": "lattice", "algo.noise_period": 3},
    ],
)
def test_the_ratio_is_one_before_the_first_update_of_every_iteration(build, env):
    algorithm = build("ppo-pendulum", SMALL["ppo"] | env | {"algo.lr": 0.02})
    for iteration in range(3):
        plan = algorithm.plan(iteration)
        if iteration < algorithm.warmup_iterations:
            run_steps(plan)
            continue
        first_update = plan.index(algorithm.update[0])
        run_steps(plan[:first_update])
        losses = algorithm.loss(algorithm.prepared(algorithm.buffer.rows.clone()))
        assert [losses["max_ratio"], losses["mean_ratio"]] == pytest.approx([1, 1], abs=1e-5)
        assert algorithm.model.perception.vectors.normalizer.count > 0

        run_steps(plan[first_update:])
        assert algorithm.loss(algorithm.prepared(algorithm.buffer.rows.clone()))["max_ratio"] > 1.001


@pytest.mark.parametrize("minibatches", [2, 64, 65])
def test_minibatches_that_do_not_divide_the_rollout_use_every_sample(build, minibatches):
    overrides = {"env.num_envs": 1, "algo.rollout": 65, "algo.minibatches": minibatches, "algo.epochs": 1}
    algorithm, seen = build("ppo-pendulum", overrides), []
    algorithm.loss.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]["action"]))
    run_steps(algorithm.plan(0))
    assert len(torch.cat(seen).unique()) == 65
    assert all(map(math.isfinite, algorithm.drain_metrics().values()))
