from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
import torch

import rlexp
from rlexp.envs.finding import find_env
from rlexp.recipe import EnvSettings
from tests.helpers import QUIET, SMALL, as_arguments, cli, tiny


@pytest.mark.parametrize(
    ("settings", "backend"),
    [
        ({}, "tensor"),
        ({"kwargs": {"max_episode_steps": 7}}, "tensor"),
        ({"kwargs": {"g": 3.0}}, "gymnasium"),
        ({"backend": "gymnasium"}, "gymnasium"),
    ],
)
def test_the_tensor_version_is_used_only_where_it_is_the_same_env(settings, backend):
    assert find_env(EnvSettings(id="Pendulum-v1", num_envs=1, **settings)).backend == backend


@pytest.mark.parametrize(
    ("algo", "overrides", "message"),
    [
        ("ppo", {}, "env.id=Pendulum-v1"),
        ("ppo", {"env.id": "Pendlum-v1"}, "Did you mean 'Pendulum-v1'"),
        ("ppo", {"env.id": "halfcheetah"}, "Did you mean 'HalfCheetah-v5'"),
        ("ppo", {"env.id": "nowhere:Env-v0"}, "No module named 'nowhere'"),
        ("ppo-pendulum", {"env.kwargs.gg": 3}, "Did you mean 'g'"),
        ("ppo-pendulum", {"env.kwargs.g": 3, "env.backend": "tensor"}, "no tensor version that takes g"),
        ("ppo-pendulum", {"critic.dims": [0, 2]}, "from 0 to 1"),
        ("ppo-pendulum", {"device": "cuda:99"}, "device=auto"),
        ("ppo", tiny("Cue", observations="wordy"), r"'task.mission' is Text.*env.observe=\[cue\]"),
        ("ppo", tiny("Cue", observations="lying"), r"shape \(3,\), and its reset gave 2 numbers"),
        ("ppo", tiny("Cue", observations="nested") | {"env.observe": ["nxt"]}, "Did you mean 'next'"),
        ("ppo", tiny("Cue") | {"env.critic_observe": ["a"]}, "not a Dict"),
        ("ppo", tiny("Cue", observations="wordy") | {"env.observe": []}, "observe nothing"),
        ("ppo", tiny("Echo", actions="pair"), "actions are Tuple.*env.wrappers"),
        ("sac", tiny("Echo", actions="several"), "Use ppo"),
        ("td3", {"env.id": "CartPole-v1"}, "Use ppo"),
        ("td3", tiny("Echo", actions="infinite"), "env.action_limit"),
        ("td3", tiny("Echo", actions="huge"), "env.action_limit"),
        ("sac", {"env.id": "CartPole-v1", "algo.target_entropy": -1}, "below 0.693"),
        ("ppo-cartpole", {"algo.exploration": "gsde"}, "needs Box actions"),
        ("ppo-cartpole", {"env.wrappers": ["ClipActon"]}, "Did you mean 'ClipAction'"),
        ("ppo-cartpole", {"env.wrappers": [{"TimeLimit": {"steps": 3}}]}, "mean 'max_episode_steps'"),
        ("ppo-cartpole", {"env.wrappers": ["TimeLimit"]}, "missing a required argument"),
        ("ppo-cartpole", {"env.wrappers": ["NormalizeObservation"]}, "algo.normalize_observations"),
        ("ppo-cartpole", {"env.workers": 17}, "more than env.num_envs"),
        ("ppo-cartpole", {"env.backend": "torchrl"}, "is a tensor env"),
        ("ppo-cartpole", {"env.backend": "envpool", "env.frame_stack": 2}, "env.frame_stack is for Gym"),
        ("ppo-cartpole", {"env.backend": "envpool", "env.kwargs.sed": 2}, "takes no env.kwargs.sed"),
        ("ppo-cartpole", {"buffer.device": "cuda:99"}, "buffer.device=auto"),
        ("ppo", {"env.id": "builtins:object"}, "should make one Gymnasium env"),
        ("sac", tiny("Echo", actions="infinite"), "env.action_limit"),
        ("sac", tiny("Echo", actions="huge"), "env.action_limit"),
        ("sac-pendulum", {"steps": 1e13, "buffer.size": 1e13}, "Lower buffer.size"),
    ],
)
def test_what_cannot_train_is_refused_before_anything_is_written(algo, overrides, message, tmp_path):
    with pytest.raises(rlexp.InputError, match=message):
        rlexp.run(algo, QUIET | overrides)
    assert not any(tmp_path.iterdir())


def test_no_two_envs_share_a_random_stream():
    source = find_env(EnvSettings(id="Pendulum-v1", num_envs=4, backend="gymnasium"))
    batches = [source.make_batch(seed, torch.device("cpu"), ExitStack()) for seed in (0, 1)]
    training = [batch.reset()["observation"].numpy() for batch in batches]
    evaluation = [source.make().reset(seed=seed)[0] for seed in range(100)]
    assert len(np.unique(np.vstack([*training, evaluation]), axis=0)) == 108


def test_an_env_beside_the_recipe_is_found_again_from_another_folder(monkeypatch):
    Path("project").mkdir()
    Path("project/mine.yaml").write_text("extends: ppo\nenv: {id: 'my_env:Mine-v0'}")
    registration = "gymnasium.register('Mine-v0', 'tests.tiny_envs:Constant'); print('chatter')"
    Path("project/my_env.py").write_text(f"import gymnasium; {registration}")
    assert cli("run", "project/mine.yaml", *as_arguments(QUIET | SMALL["ppo"]), "--out", "a").returncode == 0
    monkeypatch.chdir("a/checkpoints")
    assert cli("eval", "..", "--json").stdout.startswith('{"step": 240, "seed": 0, "return": 5.0')
