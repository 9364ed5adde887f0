import math

import numpy as np
import pytest
import torch

import rlexp
from rlexp.critic import optimal
from rlexp.critic.dynamics import dynamics_of
from rlexp.critic.episodes import record_episodes
from rlexp.critic.grid import Grid
from rlexp.critic.reference import horizon, monte_carlo
from tests.critic.known import GAMMA, R, cost_matrix, quadratic
from tests.helpers import SKETCH, SMALL, tiny

GAIN = [-0.3, -0.8]


def steer(agent, log_std=-20.0):
    agent.model.head.net[0].weight[0] = torch.tensor(GAIN) / 2  # the env's actions reach 2
    agent.model.head.log_std.fill_(log_std)
    return agent


@pytest.mark.parametrize("env", ["Linear", "HostLinear-v0"])
def test_the_reference_matches_the_closed_form(blank, surveyed, env):
    arrays = surveyed(steer(blank("ppo", {"env.id": f"tests.critic.known:{env}"})))
    expected = quadratic(arrays, cost_matrix(GAIN))
    np.testing.assert_allclose(arrays["reference"], expected, atol=1e-4)
    np.testing.assert_allclose(arrays["error"], -expected, atol=1e-4)
    np.testing.assert_allclose(
        arrays["action"], GAIN[0] * arrays["x"] + GAIN[1] * arrays["y"][:, None], atol=1e-6
    )
    points = arrays["episode_points"]
    np.testing.assert_allclose(
        arrays["episode_return"], -np.einsum("eti,ij,etj->et", points, cost_matrix(GAIN), points), atol=1e-5
    )


def test_the_optimal_value_matches_riccati_and_is_solved_once_per_problem(blank, surveyed, monkeypatch):
    solved, solve = [], optimal._solve
    monkeypatch.setattr(optimal, "_solve", lambda *problem: solved.append(1) or solve(*problem))
    arrays = surveyed(steer(blank("ppo")))
    np.testing.assert_allclose(arrays["optimal"], quadratic(arrays, cost_matrix()), atol=0.01)
    np.testing.assert_allclose(
        arrays["regret"], quadratic(arrays, cost_matrix() - cost_matrix(GAIN)), atol=0.01
    )
    assert np.array_equal(surveyed(blank("td3"))["optimal"], arrays["optimal"]) and len(solved) == 1
    assert not np.allclose(
        surveyed(blank("td3", {"algo.gamma": 0.5}))["optimal"], arrays["optimal"], atol=0.1
    )


def test_no_optimal_value_is_claimed_where_it_cannot_be_known(blank, surveyed):
    assert "optimal" not in surveyed(blank("td3", {"env.kwargs.noise": 0.1}))
    escaping = surveyed(blank("td3", {"env.kwargs.growth": 1.4, "algo.gamma": 0.7}))["optimal"]
    assert np.isnan(escaping[-1, -1]) and escaping[2, 4] == pytest.approx(0, abs=0.01)


def test_a_stochastic_policy_is_rolled_out_with_its_noise(blank, surveyed):
    arrays = surveyed(steer(blank("ppo", {"critic.rollouts": 200}), log_std=math.log(0.1)))
    matrix = cost_matrix(GAIN)
    noise_cost = 0.2**2 * (R + GAMMA * 0.3**2 * matrix[1, 1]) / (1 - GAMMA)
    assert (quadratic(arrays, matrix) - arrays["reference"]).mean() == pytest.approx(noise_cost, rel=0.04)


def test_sacs_reference_includes_the_entropy_bonus_in_reward_units(blank, surveyed):
    agent = blank("sac", {"algo.initial_temperature": 0.5, "critic.rollouts": 100})
    agent.model.head.net[0].bias[1] = math.log(0.01)
    agent.model.rewards.scale.fill_(4)
    arrays = surveyed(agent)
    entropy = math.log(0.01 * math.sqrt(2 * math.pi * math.e))
    bonus = 4 * 0.5 * entropy * (1 - GAMMA ** horizon(GAMMA)) / (1 - GAMMA)
    assert (arrays["reference"] - quadratic(arrays, cost_matrix([0, 0]))).mean() == pytest.approx(
        bonus, rel=0.01
    )
    np.testing.assert_allclose(arrays["policy_return"], quadratic(arrays, cost_matrix([0, 0])), atol=0.05)
    assert np.mean(arrays["episode_return"][:, -1]) == pytest.approx(bonus, rel=0.05)


def test_the_q_views_of_known_twins(blank, surveyed):
    """Q1 is -|a - x / 2| in the agent's units, and Q2 is that plus 3."""
    agent = blank("td3", {"algo.net": [2], "critic.states": [[1, 0], [-0.4, 1]]})
    for twin, bias in zip(agent.model.twins, (0, 3), strict=True):
        twin[0].weight.copy_(torch.tensor([[-0.5, 0, 1], [0.5, 0, -1]]))
        twin[2].weight.fill_(-1)
        twin[2].bias.fill_(bias)
    arrays = surveyed(agent)
    np.testing.assert_allclose(arrays["disagreement"], 3, atol=1e-6)
    np.testing.assert_allclose(arrays["greedy_action"], np.tile(arrays["x"], (9, 1)), atol=0.07)
    np.testing.assert_allclose(arrays["value"], np.tile(-np.abs(arrays["x"]) / 2, (9, 1)), atol=1e-6)
    assert arrays["q_actions"][arrays["q_values"][:, 0].argmax(-1)] == pytest.approx([1, -0.4], abs=1e-6)
    assert arrays["mean_disagreement"] == pytest.approx(3)


def test_a_tabulated_policy_gives_the_returns_of_the_network(blank):
    torch.manual_seed(0)
    agent = blank("td3", {"env.id": "Pendulum-v1", "algo.net": [32, 32]})
    for parameter in agent.model.parameters():
        parameter.normal_(std=0.4)
    with dynamics_of(agent) as dynamics:
        states = Grid(dynamics.axes, 90).points
        table, exact = (monte_carlo(dynamics, states, 1, tabulate).total for tabulate in (True, False))
    assert 0 < (table - exact).abs().quantile(0.99) < 0.002 * exact.abs().mean()


@pytest.mark.parametrize("algo", ["ppo", "sac", "td3"])
def test_cells_are_the_agents_values_in_raw_units(train, algo):
    run = train(
        f"{algo}-pendulum", SMALL[algo] | SKETCH | {"algo.normalize_rewards": True, "algo.gamma": 0.9}
    )
    agent, arrays = rlexp.load(run), np.load(run.path / "media/critic.npz")
    assert (arrays["x"][0], arrays["y"][-1]) == (-np.pi, 8) and agent.model.rewards.scale > 5
    expected = [[agent.value([np.cos(x), np.sin(x), y]) for x in arrays["x"]] for y in arrays["y"]]
    np.testing.assert_allclose(arrays["value"], expected, rtol=1e-4, atol=1e-3)


def test_gymnasiums_own_steps_give_the_tensor_tasks_reference(blank, surveyed):
    settings = {"env.id": "MountainCar-v0", "critic.rollouts": 1, "critic.episodes": 1}
    agents = [blank("ppo", settings | kwargs) for kwargs in ({}, {"env.kwargs.goal_velocity": 0})]
    for agent in agents:
        agent.model.head.net[0].bias[2] = 50
    fast, slow = (surveyed(agent)["reference"] for agent in agents)
    assert agents[1].env_source.task is None and fast.max() == -1
    np.testing.assert_allclose(fast, slow, atol=1e-4)


@pytest.mark.parametrize(
    ("kwargs", "returns", "tails", "scalars"),
    [
        # It terminates, so every return is whole.
        (
            {"length": 3, "terminates": True},
            [1.75, 1.5, 1],
            [0] * 3,
            {"bias": 6 - 4.25 / 3, "explained_variance": 0},
        ),
        # A registered time limit is played past.
        ({"length": -1, "max_episode_steps": 3}, [2] * 3, [2**-10, 2**-9, 2**-8], {"bias": 4, "rmse": 4}),
        # It cuts itself short, so its returns end in the critic's guess, and say how much.
        ({"length": 3}, [2.5, 3, 4], [1 / 8, 1 / 4, 1 / 2], {"bias": 6 - 9.5 / 3, "tail": 7 / 24}),
    ],
)
def test_the_tail_at_a_time_limit(blank, kwargs, returns, tails, scalars):
    agent = blank("ppo", tiny("Constant", **kwargs) | {"algo.gamma": 0.5})
    agent.model.critic[0].bias.fill_(6)
    episodes = record_episodes(agent, 2, ())
    assert episodes.realised[1] == pytest.approx(returns, abs=0.02) and episodes.tail[1] == pytest.approx(
        tails
    )
    assert {name: episodes.scalars()[f"critic/{name}"] for name in scalars} == pytest.approx(
        scalars, abs=0.02
    )


def test_no_bias_is_claimed_when_no_return_is_known(blank):
    assert record_episodes(blank("ppo", tiny("Constant") | {"algo.gamma": 0.99}), 1, ()).scalars() == {}


def test_a_slice_is_labelled_and_greyed_where_no_data_went(blank, surveyed):
    agent = blank(
        "ppo", {"env.id": "Hopper-v5", "critic.dims": [4, 2], "critic.episodes": 1, "critic.resolution": 12}
    )
    statistics = agent.model.perception.vectors.normalizer
    statistics.mean.fill_(100), statistics.variance.fill_(1)
    agent.model.critic[0].weight[0, [4, 2, 0]] = torch.tensor([1.0, 10, 0.01])
    arrays = surveyed(agent, seen=[[102.95, 97.05]])
    assert (arrays["x_label"], arrays["y_label"]) == ("observation[4]", "observation[2]") and "slice" in str(
        arrays["note"]
    )
    np.testing.assert_allclose(arrays["value"], arrays["x"] + 10 * arrays["y"][:, None] + 1, rtol=1e-5)
    assert np.argwhere(arrays["visited"]).tolist() == [[0, 11]]


def test_maps_have_64_cells_a_side_by_default(train):
    files = rlexp.examine(
        train("ppo-pendulum", SMALL["ppo"] | {"algo.gamma": 0.5, "eval.video_seconds": 0.1})
    )
    assert np.load(files["critic/arrays"])["value"].shape == (64, 64)
