import json
import shutil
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


def test_format_1_says_that_it_cannot_be_resumed():
    with pytest.raises(rlexp.InputError, match="format 1"):
        rlexp.resume(shutil.copytree(FIXTURES / "sac", "a"), {"steps": 100})


@pytest.mark.parametrize("algo", ["ppo", "sac", "td3"])
def test_format_2_folders_still_open_and_resume(algo, capsys):
    fixtures = FIXTURES.with_name("format-2")
    expected = json.loads((fixtures / "expected.json").read_text())[algo]
    for step in (None, "best"):
        agent = rlexp.load(fixtures / algo, step=step)
        assert agent.act(expected["observation"]).tolist() == pytest.approx(expected["action"], abs=1e-5)
        assert agent.value(expected["observation"]) == pytest.approx(expected["value"], rel=1e-4)

    run = rlexp.resume(shutil.copytree(fixtures / algo, "a"), {"steps": 2 * agent.step})
    assert metrics(run)[: len(metrics(fixtures / algo))] == metrics(fixtures / algo)
    assert rlexp.load(run).value(expected["observation"]) == pytest.approx(expected["later_value"], rel=0.02)
    assert algo == "ppo" or "afresh" not in capsys.readouterr().err  # Pendulum's sines may round otherwise
