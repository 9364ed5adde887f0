from contextlib import ExitStack

import gymnasium as gym
import numpy as np
import pytest
import torch

from rlexp.envs.finding import find_env
from rlexp.envs.tensor import TensorEnv
from rlexp.recipe import EnvSettings

IDS = ["Pendulum-v1", "CartPole-v1", "Acrobot-v1", "MountainCar-v0", "MountainCarContinuous-v0"]


def tensor_env(name, count):
    torch.manual_seed(0)
    env = find_env(EnvSettings(id=name, num_envs=count)).make_batch(0, torch.device("cpu"), ExitStack())
    assert isinstance(env, TensorEnv)
    return env


@pytest.mark.parametrize("name", IDS)
def test_steps_match_gymnasium_from_random_states(name):
    env, twin, rng = tensor_env(name, 400), gym.make(name).unwrapped, np.random.default_rng(0)
    low, high = np.array([(axis.low, axis.high) for axis in env.task.axes]).T
    state = env.reset().set("state", torch.tensor(rng.uniform(low, high, (400, len(low)))).float())
    terminations = 0
    for _ in range(5):
        action = env.action_spec.rand()  # continuous ones reach past the bounds
        outcome = env.step(state.clone().set("action", action))["next"]
        for row, own_action in enumerate(env.decoder.to_numpy(env.decoder(action))):
            twin.reset()
            twin.state = state["state"][row].double().numpy()
            observation, reward, terminated, _, _ = twin.step(own_action)
            # At its top speeds the acrobot is stiff enough to magnify float32's rounding.
            tolerance = 5e-3 if name == "Acrobot-v1" else 1e-5
            np.testing.assert_allclose(outcome["observation"][row], observation, atol=tolerance)
            assert outcome["reward"][row].item() == pytest.approx(reward, abs=2e-5)
            assert outcome["terminated"][row].item() == terminated
            terminations += terminated
        state = outcome.exclude("reward")
    assert terminations > 0 or name == "Pendulum-v1"


@pytest.mark.parametrize("name", IDS)
def test_a_float64_episode_stays_with_gymnasium(name):
    env, twin = tensor_env(name, 1), gym.make(name)
    twin.reset(seed=0)
    twin.action_space.seed(0)
    state, over = torch.tensor(np.array([twin.unwrapped.state]), dtype=torch.float64), False
    for _ in range(100):
        action = twin.action_space.sample()
        state, _, terminated = env.task.step(state, torch.tensor(np.array([action])).double())
        observation, _, over, _, _ = twin.step(action)
        np.testing.assert_allclose(env.task.observe(state)[0], observation, atol=1e-4)
        assert terminated.item() == over
        if over:
            break


@pytest.mark.parametrize("name", IDS)
def test_first_states_and_time_limit_match_gymnasium(name):
    env, twin = tensor_env(name, 2000), gym.make(name)
    theirs = np.array([twin.reset(seed=seed)[0] for seed in range(2000)])
    start = env.reset()
    levels, span = [0, 0.25, 0.5, 0.75, 1], np.ptp(theirs, axis=0)
    gaps = np.quantile(start["observation"], levels, axis=0) - np.quantile(theirs, levels, axis=0)
    assert (np.abs(gaps) <= 0.08 * span).all()

    start["age"][0], start["age"][1] = twin.spec.max_episode_steps - 1, twin.spec.max_episode_steps - 2
    step, following = env.step_and_maybe_reset(start.set("action", env.action_spec.zero()))
    assert step["next", "done"][:2, 0].tolist() == [True, False]
    assert not step["next", "terminated"][0]
    assert following["age"][:2, 0].tolist() == [0, twin.spec.max_episode_steps - 1]
