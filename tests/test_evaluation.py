import gymnasium as gym
import numpy as np
import pytest

import rlexp
from rlexp import evaluation
from tests.helpers import SMALL, tiny


def test_short_episodes_are_not_favoured(train):
    result = rlexp.evaluate(rlexp.load(train("ppo", SMALL["ppo"] | tiny("Uneven"))), episodes=70)
    assert result.lengths.tolist() == result.returns.tolist() == [2, 100] * 35
    assert result.metrics() == {"return": 51, "return_std": 49, "length": 51}


def test_returns_are_those_of_a_plain_gymnasium_loop(train):
    agent, env = rlexp.load(train("ppo-cartpole", SMALL["ppo"])), gym.make("CartPole-v1")
    expected = []
    for seed in (5, 6, 7):
        (observation, _), total, over = env.reset(seed=seed), 0, False
        while not over:
            observation, reward, terminated, truncated, _ = env.step(agent.act(observation))
            total, over = total + reward, terminated or truncated
        expected.append(total)
    assert rlexp.evaluate(agent, episodes=3, seed=5).returns.tolist() == expected


def test_frames_include_the_first_and_the_last(train):
    result = rlexp.evaluate(
        rlexp.load(train("ppo", SMALL["ppo"] | tiny("Painted", length=3))), 2, frames=True
    )
    assert [film[:, 0, 0, 0].tolist() for film in result.frames] == [[0, 5, 10, 15]] * 2
    assert result.frames[0].dtype == np.uint8


def test_an_endless_episode_is_cut_with_a_warning(train, monkeypatch):
    monkeypatch.setattr(evaluation, "ENDLESS_CUT", 30)
    with pytest.warns(UserWarning, match="max_episode_steps"):
        run = train("ppo", SMALL["ppo"] | tiny("Constant", length=-1))
    assert run.summary["seeds"] == [{"seed": 0, "eval_return": 30}]
