import json
from pathlib import Path

import pytest

import rlexp
from tests.helpers import SMALL, metrics

FIXTURES = Path(__file__).parent / "format-1"


def test_a_run_never_overwrites(train):
    Path("a").mkdir()
    Path("a/notes.txt").write_text("mine")
    with pytest.raises(rlexp.InputError, match="never overwrites"):
        train("ppo-pendulum", SMALL["ppo"], out="a")
    assert [path.name for path in Path("a").iterdir()] == ["notes.txt"]


def test_default_folders_are_distinct_and_stay_under_runs(train, tmp_path):
    first, second = (train("ppo-pendulum", SMALL["ppo"] | {"name": "../x y"}).path for _ in range(2))
    assert first != second and first.parent == second.parent == tmp_path / "runs/-x-y"


def test_the_newest_checkpoints_are_kept_and_load_by_step(train):
    run = train("ppo-pendulum", SMALL["ppo"] | {"checkpoint.every": 80, "checkpoint.keep": 2})
    assert (rlexp.load(run).step, rlexp.load(run, step=160, seed=0).step) == (240, 160)
    with pytest.raises(rlexp.InputError, match="It has 160, 240"):
        rlexp.load(run, step=80)
    with pytest.raises(rlexp.InputError, match="did not train seed 4"):
        rlexp.load(run, seed=4)


def test_a_later_format_is_refused():
    Path("summary.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(rlexp.InputError, match="Upgrade"):
        rlexp.load(".")


@pytest.mark.parametrize("algo", ["ppo", "sac"])
def test_format_1_folders_still_open(algo):
    agent, expected = rlexp.load(FIXTURES / algo), json.loads((FIXTURES / "expected.json").read_text())[algo]
    assert agent.act([0.6, 0.8, 1]).tolist() == pytest.approx(expected["action"], abs=1e-5)
    assert agent.value([0.6, 0.8, 1]) == pytest.approx(expected["value"], rel=1e-4)
    recorded = metrics(FIXTURES / algo)[-1]["eval/return"]
    assert rlexp.evaluate(agent).returns.mean() == pytest.approx(recorded, rel=1e-3)
