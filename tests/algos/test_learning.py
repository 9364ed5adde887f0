"""Whole runs on envs whose values and best actions are known."""

import numpy as np
import pytest

import rlexp
from tests.helpers import metrics, tiny

QUICK = {
    "ppo": {"env.num_envs": 8, "algo.rollout": 16, "algo.epochs": 4, "algo.minibatches": 1, "steps": 12_000},
    "sac": {"algo.batch_size": 64, "algo.warmup": 100, "algo.tau": 0.2, "steps": 900},
}
QUICK["td3"] = QUICK["sac"] | {"algo.tau": 0.4}
COMMON = {"algo.net": [16, 16], "algo.lr": 0.01, "algo.lr_schedule": "linear", "algo.gamma": 0.9}
# Too cold to add an entropy bonus to the value.
COLD = {"ppo": {}, "td3": {}, "sac": {"algo.initial_temperature": 1e-9}}


@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize("algo", ["ppo", "sac", "td3"])
def test_a_time_limit_is_not_the_end_of_the_world(train, algo, normalize):
    overrides = tiny("Constant") | COMMON | QUICK[algo] | COLD[algo] | {"algo.normalize_rewards": normalize}
    assert rlexp.load(train(algo, overrides)).value([0.3]) == pytest.approx(1 / (1 - 0.9), rel=0.03)


@pytest.mark.parametrize("algo", ["ppo", "sac", "td3"])
def test_termination_is(train, algo):
    env = tiny("Counting", length=3, terminates=True, reward=100)
    run = train(algo, env | COMMON | QUICK[algo] | COLD[algo] | {"algo.normalize_rewards": True})
    assert rlexp.load(run).value([[0], [1], [2]]) == pytest.approx([271, 190, 100], rel=0.03)
    assert {row["train/return"] for row in metrics(run) if "train/return" in row} == {300}


@pytest.mark.parametrize(
    ("algo", "actions", "low", "high"),
    [
        ("ppo", "lopsided", [-1, 0], [1, 100]),
        ("sac", "lopsided", [-1, 0], [1, 100]),
        ("ppo", "float64", np.full((2, 2), -0.1), np.full((2, 2), 0.1)),
        ("td3", "lopsided", [-1, 0], [1, 100]),
        ("ppo", "shifted", -1, 1),
        ("sac", "shifted", -1, 1),
        ("ppo", "several", [3, -2], [4, 2]),
        ("ppo", "binary", [0, 0], [1, 1]),
    ],
)
def test_the_best_action_is_learned_from_observations_near_1000(train, algo, actions, low, high):
    daring = (
        {"algo.initial_temperature": 0.1, "algo.target_entropy": -8}
        if (algo, actions) == ("sac", "lopsided")
        else {}
    )
    overrides = tiny("Echo", actions=actions, offset=1000) | COMMON | QUICK[algo] | daring
    chosen = rlexp.load(train(algo, overrides)).act([[999], [1001]])
    assert (np.abs(chosen - [low, high]) <= 0.05 * np.subtract(high, low)).all()


@pytest.mark.parametrize("algo", ["sac", "td3"])
def test_n_step_values_are_right_at_both_kinds_of_end(train, algo):
    settings = (
        COMMON | QUICK[algo] | COLD[algo] | {"algo.n_step": 3, "env.num_envs": 2, "algo.layer_norm": True}
    )
    assert rlexp.load(train(algo, tiny("Constant") | settings)).value([0.3]) == pytest.approx(10, rel=0.03)
    ending = rlexp.load(train(algo, tiny("Counting", length=4, terminates=True) | settings))
    assert ending.value([[0], [1], [2], [3]]) == pytest.approx([3.439, 2.71, 1.9, 1], rel=0.03)


@pytest.mark.parametrize("exploration", ["gsde", "lattice"])
@pytest.mark.parametrize("algo", ["ppo", "sac"])
def test_state_dependent_noise_learns(train, algo, exploration):
    daring = {"algo.initial_temperature": 0.1, "algo.target_entropy": -8} if algo == "sac" else {}
    run = train(algo, tiny("Echo") | COMMON | QUICK[algo] | daring | {"algo.exploration": exploration})
    assert rlexp.evaluate(rlexp.load(run), 10).returns.min() > 0.9


def test_the_temperature_brings_the_entropy_to_its_target(train):
    run = train("sac", tiny("Echo") | COMMON | QUICK["sac"] | {"algo.target_entropy": 0.5, "steps": 1200})
    assert [row["train/entropy"] for row in metrics(run) if "train/entropy" in row][-1] == pytest.approx(
        0.5, abs=0.15
    )


@pytest.mark.parametrize(
    ("recipe", "score"),
    [
        ("ppo-cartpole", 475),
        *(
            pytest.param(recipe, score, marks=pytest.mark.slow)
            for recipe, score in {
                **dict.fromkeys(("ppo-pendulum", "sac-pendulum", "td3-pendulum"), -150),
                **dict.fromkeys(("sac-mountaincar", "td3-mountaincar"), 90),
                "sac-cartpole": 490,
                "ppo-acrobot": -78,
                "ppo-mountaincar": -120,
            }.items()
        ),
    ],
)
def test_shipped_recipes_solve_gymnasiums_own_envs(train, recipe, score):
    assert rlexp.evaluate(rlexp.load(train(recipe, {})), episodes=100, seed=0).returns.mean() >= score
