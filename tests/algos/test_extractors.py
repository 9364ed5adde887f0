import shutil

import numpy as np
import pytest
import torch

import rlexp
from tests.extractors import conv
from tests.helpers import SMALL, assert_identical, run_steps, tiny
from tests.tiny_envs import Cue

MIXED = tiny("Cue", observations="mixed", continuous=True)
CONV = {"extractor.make": "tests.extractors:conv"}


def extractor(run):
    return rlexp.load(run).model.perception.extractor


@pytest.mark.parametrize("algo", ["ppo", "sac", "td3"])
def test_frozen_stays_as_made_and_unfrozen_learns(train, algo):
    frozen, free = (
        extractor(train(algo, SMALL[algo] | MIXED | CONV | {"extractor.frozen": frozen}))[0].net
        for frozen in (True, False)
    )
    assert_identical(frozen.state_dict(), conv().state_dict())
    assert not free[0].weight.equal(conv()[0].weight)
    assert_identical(free[1].named_buffers(), conv()[1].named_buffers())


def test_frozen_has_no_gradient_is_in_eval_mode_and_never_runs_in_an_update(build):
    algorithm = build("sac", SMALL["sac"] | MIXED | CONV | {"extractor.frozen": True})
    net, calls = algorithm.model.perception.extractor, []
    run_steps(algorithm.collect * 4)
    net.register_forward_hook(lambda *_: calls.append(1))
    run_steps(algorithm.update)
    assert not calls and not any(parameter.requires_grad for parameter in net.parameters())
    assert not any(module.training for module in net.modules())


@pytest.mark.parametrize("frozen", [True, False])
def test_a_vector_extractor_learns_and_is_saved_with_the_run(train, frozen):
    linear = {"make": "torch.nn:Linear", "kwargs": {"in_features": 5, "out_features": 7}, "frozen": frozen}
    run = train("ppo", tiny("Cue", observations="discrete") | {"extractor": linear, "steps": 2048})
    assert rlexp.evaluate(rlexp.load(run), 20).returns.tolist() == [1] * 20
    assert_identical(extractor(run).state_dict(), extractor(run).state_dict())


@pytest.mark.parametrize("kind", ["mixed", "nested"])
def test_an_earlier_runs_extractor_is_kept_after_that_run_is_gone(train, kind):
    env = tiny("Cue", observations=kind)
    donor = rlexp.load(train("ppo", SMALL["ppo"] | env, out="donor")).model
    borrowing = env | {"extractor.frozen": True, "steps": 2048, "seed": 1}
    train("ppo", borrowing | {"extractor.run": "donor"}, out="heir")
    train("sac", SMALL["sac"] | env | {"extractor.run": "heir"}, out="third")
    shutil.rmtree("donor")

    heir = rlexp.load("heir")
    assert rlexp.evaluate(heir, 20).returns.tolist() == [1] * 20
    columns = {
        key: torch.from_numpy(column)
        for key, column in heir.spaces.views[0].pack(Cue(kind).show(1))[0].items()
    }
    if kind == "mixed":
        lent, read = donor.perception.extractor(columns["observation_pixels"]), columns["observation_pixels"]
    else:
        lent = torch.nn.Sequential(*list(donor.head.net)[:-1])(donor.actor_features(columns))
        read = columns["observation"]
    assert heir.model.perception.extractor(read).equal(lent)
    assert not extractor("third")(read).equal(lent)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (CONV | {"extractor.kwargs.channels": 1}, r"shape \(3, 4, 4\)"),
        (CONV | {"extractor.kwargs.chanels": 1}, "Did you mean 'channels'"),
        ({"extractor.make": "tests.extractors:cnv"}, "Did you mean 'conv'"),
        ({"extractor.make": "nets.py:conv"}, "module's name"),
        ({"extractor.make": "builtins:object"}, "should return a torch.nn.Module"),
        ({"extractor.run": "nowhere"}, "extractor.run: nowhere is not a run folder"),
        ({"extractor.frozen": True}, "needs extractor.make"),
    ],
)
def test_a_wrong_extractor_is_refused(train, overrides, message):
    with pytest.raises(rlexp.InputError, match=message):
        train("ppo", SMALL["ppo"] | MIXED | overrides)


def test_a_donor_with_other_observations_is_refused(train):
    train("ppo-pendulum", SMALL["ppo"], out="donor")
    with pytest.raises(rlexp.InputError, match=r"was trained on .*\(3,\)"):
        train("ppo", SMALL["ppo"] | MIXED | {"extractor.run": "donor"})


@pytest.mark.slow
def test_a_pretrained_resnet_stays_pretrained_and_its_features_suffice(train):
    timm = pytest.importorskip("timm")
    kwargs = {"model_name": "resnet18.a1_in1k", "pretrained": True, "num_classes": 0}
    settings = {"extractor": {"make": "timm:create_model", "kwargs": kwargs, "frozen": True}, "steps": 2048}
    agent = rlexp.load(train("ppo", tiny("Cue", observations="rgb") | settings))
    assert_identical(
        agent.model.perception.extractor[0].net.state_dict(), timm.create_model(**kwargs).state_dict()
    )
    assert np.all(rlexp.evaluate(agent, 20).returns == 1)
