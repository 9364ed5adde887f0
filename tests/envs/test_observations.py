"""Every kind of observation, under the base recipes' defaults."""

import numpy as np
import pytest
import torch

import rlexp
from tests.algos.test_learning import COMMON, QUICK
from tests.helpers import SMALL, run_steps, tiny
from tests.tiny_envs import Cue

KINDS = [kind for kind in Cue.KINDS if kind not in ("secret", "wordy", "lying")]


@pytest.mark.parametrize("kind", KINDS)
def test_ppos_defaults_reach_the_best_return(train, kind):
    brief = {"steps": 512, "algo.rollout": 16, "algo.epochs": 2} if kind == "gray" else {"steps": 2048}
    agent = rlexp.load(train("ppo", tiny("Cue", observations=kind) | brief))
    assert rlexp.evaluate(agent, 20).returns.tolist() == [1] * 20
    assert [agent.act(Cue(kind).show(cue)) for cue in (0, 1)] == [0, 1]


@pytest.mark.parametrize("kind", ["nested", "mixed"])
@pytest.mark.parametrize("algo", ["sac", "td3"])
def test_off_policy_algorithms_reach_it_too(train, algo, kind):
    settings = {"steps": 500, "algo": {"warmup": 200, "lr": 1e-3, "net": [64, 64], "batch_size": 32}}
    run = train(algo, tiny("Cue", observations=kind, continuous=True) | settings | {"eval.episodes": 20})
    assert run.summary["seeds"][0]["eval_return"] == 1


def test_stacked_frames_remember(train):
    settings = tiny("Flash") | {"steps": 2048, "eval.episodes": 40}
    single, stacked = (train("ppo", settings | {"env.frame_stack": frames}) for frames in (1, 2))
    assert single.summary["seeds"][0]["eval_return"] < 0.7
    assert stacked.summary["seeds"][0]["eval_return"] == 1


@pytest.mark.parametrize("shape", [(5, 7), (5, 7, 3), (3, 5, 7), (2, 5, 7, 3), (2, 3, 5, 7)])
def test_an_image_reaches_its_network_as_channels_height_width(shape):
    from rlexp.nn.perception import Image

    image = torch.randint(256, shape, dtype=torch.uint8)
    expected = (image.movedim(-1, -3) if shape[-1] == 3 else image).reshape(-1, 5, 7) / 255
    assert Image(shape, 0, torch.nn.Identity(), False)(image.reshape(1, -1))[0].equal(expected.flatten())


def test_images_stay_bytes_in_the_buffer(build):
    algorithm = build("sac", SMALL["sac"] | tiny("Cue", observations="mixed"))
    run_steps(algorithm.explore)
    rows = algorithm.buffer.rows
    assert rows["observation_pixels"].dtype == rows["next", "observation_pixels"].dtype == torch.uint8
    assert rows["observation_pixels"][0].sum() == 255
    assert rows["observation"][0].tolist() == pytest.approx([0.2, 1])


@pytest.mark.parametrize("algo", ["ppo", "sac", "td3"])
def test_the_critic_sees_what_the_actor_does_not(train, algo):
    env = tiny("Cue", observations="secret", continuous=True, pays_cue=True) | {"env.critic_observe": ["cue"]}
    cold = {"algo.initial_temperature": 1e-9} if algo == "sac" else {}
    agent = rlexp.load(train(algo, env | COMMON | QUICK[algo] | cold | {"steps": QUICK[algo]["steps"] // 3}))
    both = {"blind": [[0], [0]], "cue": [[0], [1]]}
    assert agent.value(both) == pytest.approx([0, 1], abs=0.05)
    assert agent.act(both).tolist() == [agent.act({"blind": [0]}).tolist()] * 2


def test_observe_leaves_the_other_keys_out(train):
    run = train("ppo", tiny("Cue", observations="wordy") | {"env.observe": ["cue"], "steps": 2048})
    assert rlexp.load(run).act({"cue": [[0], [1]]}).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"gear": 3}, "not in its discrete space"),
        ({"speed": "fast"}, "to be numbers"),
        ({"camera": np.full((4, 4, 3), 0.5)}, "0 to 255"),
        ({"speed": [[0], [0]]}, "different batch shapes"),
        ({"gear": None}, "no part 'gear'"),
    ],
)
def test_a_wrong_observation_is_refused(build, change, message):
    algorithm = build("ppo", SMALL["ppo"] | tiny("Cue", observations="mixed"))
    observation = {key: part for key, part in (Cue("mixed").show(0) | change).items() if part is not None}
    with pytest.raises(rlexp.InputError, match=message):
        rlexp.Agent(None, algorithm.model, 0, 0).act(observation)
