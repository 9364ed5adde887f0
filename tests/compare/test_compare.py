import json
from html.parser import HTMLParser
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import rlexp
from rlexp.compare.statistics import can_tell, improvement, interval, iqm
from tests.compare.made_up import write_run
from tests.helpers import SKETCH, SMALL, cli


def test_the_statistics_match_hand_computed_cases():
    assert iqm([100, 1, 2, 3, 4, 5, 6, -100]) == 3.5 and iqm([1, 2, 9]) == 4 and iqm([0, 1, 2, 6, 50]) == 3
    assert improvement([1, 2, 3], [2, 0]) == (0 + 1 + 0.5 + 1 + 1 + 1) / 6
    # Of the 27 resamples of three seeds, one in 27 (over 2.5%) is all the lowest, and one all the highest.
    assert interval([0, 3, 9]).tolist() == [0, 9] and interval([7, 7, 7, 7]).tolist() == [7, 7]
    # Fully apart, three against three has p = 2 / 20 and four against four has p = 2 / 70.
    assert not can_tell([4, 5, 6], [1, 2, 3]) and can_tell([5, 6, 7, 8], [1, 2, 3, 4])


def test_the_interval_of_many_seeds_is_the_normal_one():
    low, high = interval(np.random.default_rng(0).normal(size=2000))
    assert high - low == pytest.approx(
        2 * 1.96 * np.sqrt(1.195 / 2000), rel=0.1
    )  # the trimmed mean's variance


def test_runs_group_by_what_can_change_learning():
    write_run("runs/a", [1, 2, 3], {"algo.lr": 0.1})
    harmless = {
        "seed": 3,
        "name": "x",
        "speed": "eager",
        "eval.every": 5,
        "env.backend": "gymnasium",
        "env.workers": 2,
    }
    write_run("runs/deep/b", [4, 50], {"algo.lr": 0.1} | harmless)
    write_run("runs/c", [10, 20, 30, 40, 60], {"algo.lr": 0.2})
    report = rlexp.compare_runs(["runs", "runs/c"], target=20)
    assert [(each["name"], each["seeds"], each["iqm"]) for each in report["groups"]] == [
        ("algo.lr=0.2", 5, 30),
        ("algo.lr=0.1", 5, 3),
    ]
    assert report["pairs"] == [
        {
            "first": "algo.lr=0.2",
            "second": "algo.lr=0.1",
            "probability_of_improvement": pytest.approx(21 / 25),
            "verdict": "too few seeds to tell",
        }
    ]
    arrivals = [each["to_target"] for each in report["groups"]]
    assert arrivals == [
        {"reached": 4, "steps": 300, "seconds": 6},
        {"reached": 1, "steps": None, "seconds": None},
    ]
    assert report["notes"] == report["left_out"] == []


def test_envs_are_kept_apart_and_nothing_is_dropped_in_silence():
    write_run("r/a", [1, None, 3])
    write_run("r/again", [1])
    write_run("r/b", [500], recipe="ppo-cartpole")
    write_run("r/c", [7], {"env.kwargs.g": 1})
    write_run("r/d", [9], {"seed": 5}, status="interrupted")
    write_run("r/e", [9], {"seed": 6}, status="failed")
    write_run("r/f", [9])
    Path("r/f/summary.json").write_text("{")
    report = rlexp.compare_runs("r")
    assert len({each["name"] for each in report["groups"]}) == 3 and report["pairs"] == []
    reasons = {each["run"]: each["reason"].split()[0] for each in report["left_out"]}
    assert reasons == {
        "r/a": "failed:",
        "r/again": "repeats",
        "r/d": "unfinished",
        "r/e": "failed",
        "r/f": "unreadable:",
    }
    assert [note.split()[0] for note in report["notes"]] == ["Too", "Returns", "Failed"]


def test_names_stay_text_in_the_page_and_the_table():
    name = "</td><script>alert(1)</script>[red]$\\frac$\x1b[2J"
    write_run("r/a", [1, 2], {"env.kwargs.label": name})
    write_run("r/<b>\x1b[2J", [1], status="failed")
    result = cli("compare", "r", "--out", "out")
    assert "</td><script>alert(1)</script>[red]" in result.stdout and "\x1b" not in result.stdout

    tags = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.feed(Path("out/compare.html").read_text())
    assert not {"script", "b", "link"} & {tag for tag, _ in tags}
    assert [attributes["src"][:22] for tag, attributes in tags if tag == "img"] == ["data:image/png;base64,"]
    assert json.loads(cli("compare", "r", "--json").stdout) == json.loads(
        Path("out/compare.json").read_text()
    )


def test_real_runs_get_curves_and_maps_and_go_to_wandb(train):
    for algo in ("ppo", "td3"):
        run = train(
            f"{algo}-pendulum", SMALL[algo] | SKETCH | {"seeds": 2, "algo.gamma": 0.9}, out=f"r/{algo}"
        )
    result = cli("compare", "r", "--out", "out", "--json", "--wandb")
    (td3,) = (group for group in json.loads(result.stdout)["groups"] if "td3" in group["name"])
    assert td3["scores"] == [each["eval_return"] for each in run.summary["seeds"]]
    assert Path("out/compare.html").read_text().count("<img") == 2
    logged = sorted(path.suffix for path in Path("out/wandb").glob("offline-run-*/files/media/*/*"))
    assert logged == [".html", ".json", ".json", ".png", ".png"]


def test_a_wandb_project_is_read_through_its_public_api(monkeypatch):
    config = write_run("local", [1]).model_dump(mode="json") | {"_wandb": {}}

    def remote(name, state, config, score=0):
        rows = [{"step": 5, "eval/return": score}, {"step": 6, "eval/return": None, "train/return": 0}]
        return SimpleNamespace(id=name, state=state, config=config, scan_history=lambda: iter(rows))

    runs = [
        remote("a", "finished", config | {"seed": 1}, 5),
        remote("b", "crashed", config),
        remote("c", "finished", {}),
    ]
    monkeypatch.setattr("wandb.Api", lambda: SimpleNamespace(runs={"team/project": runs}.get))
    monkeypatch.setattr("rlexp.tracking.wandb.configured_mode", lambda: ("online", ""))
    report = rlexp.compare_runs(["local", "wandb:team/project"])
    assert report["groups"][0]["scores"] == [1, 5]
    assert [each["reason"] for each in report["left_out"]] == ["unfinished (crashed)", "not an rlexp run"]
