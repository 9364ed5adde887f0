from pathlib import Path

import numpy as np
import pytest

import rlexp
from rlexp import exporting
from tests.helpers import SMALL, python, tiny
from tests.tiny_envs import Cue

onnxruntime = pytest.importorskip("onnxruntime")
EAGER = {"speed": "eager", "algo.lr": 0.01}


@pytest.mark.parametrize(
    ("algo", "overrides"),
    [
        ("sac", tiny("Echo", offset=1000)),
        ("ppo", tiny("Echo", actions="float64") | {"algo.exploration": "lattice"}),
        ("ppo", tiny("Echo", actions="several")),
        ("td3", tiny("Cue", observations="nested", continuous=True)),
        ("ppo", tiny("Cue", observations="rgb", continuous=True) | {"env.frame_stack": 2}),
        (
            "sac",
            tiny("Cue", observations="mixed")
            | {"extractor": {"make": "tests.extractors:conv", "frozen": True}},
        ),
    ],
)
def test_onnxruntime_gives_the_agents_actions_on_the_envs_observations(train, algo, overrides):
    run = train(algo, SMALL[algo] | EAGER | overrides)
    agent, session = rlexp.load(run), onnxruntime.InferenceSession(rlexp.export(run, "policy.onnx"))
    env = agent.env_source.make()
    observations, parts = [env.reset(seed=seed)[0] for seed in range(7)], agent.spaces.views[0].parts
    inputs = {part.name: np.array([part.pick(each) for each in observations], part.dtype) for part in parts}
    (actions,) = session.run(None, inputs)
    expected = np.array([agent.act(each) for each in observations])
    assert actions.dtype == env.action_space.dtype
    np.testing.assert_allclose(actions, expected, atol=1e-5, rtol=1e-6)


def test_a_pt2_file_takes_the_envs_own_structure_and_needs_no_rlexp(train):
    run = train("td3", SMALL["td3"] | EAGER | tiny("Cue", observations="tuple", continuous=True))
    rlexp.export(run, "policy", "pt2")
    Path("policy").rename("policy.pt2")
    script = (
        "import sys, torch; sys.modules['rlexp'] = None; policy = torch.export.load('policy.pt2').module();"
        "print(policy((torch.tensor([1]), torch.tensor([1]))).item())"
    )
    assert float(python("-c", script).stdout) == pytest.approx(
        rlexp.load(run).act(Cue("tuple").show(1))[0], abs=1e-6
    )


def test_a_file_that_disagrees_is_not_written(train, monkeypatch):
    run, right = train("ppo-pendulum", SMALL["ppo"] | EAGER), exporting._Policy.forward
    monkeypatch.setattr(
        exporting._Policy, "forward", lambda self, observation: right(self, observation) + 0.01
    )
    with pytest.raises(rlexp.TrainingError, match="not written"):
        rlexp.export(run, "policy.pt2")
    assert not list(Path().glob("*policy*"))
    with pytest.raises(rlexp.InputError, match="onnx or pt2"):
        rlexp.export(run, "policy.zip")


def test_a_missing_extra_gives_the_command_that_installs_it(monkeypatch):
    monkeypatch.setattr("rlexp.errors.find_spec", lambda _: None)
    with pytest.raises(rlexp.InputError, match=r"pip install 'rlexp\[onnx\]'"):
        rlexp.export("a", "policy.onnx")
