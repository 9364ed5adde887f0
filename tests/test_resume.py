import json
import os
import resource
import signal
from pathlib import Path

import numpy as np
import pytest
import torch

import rlexp
from rlexp.envs import journal
from rlexp.runs.folder import RunFolder
from tests.helpers import SKETCH, SMALL, assert_identical, metrics, python, tiny, untimed, weights


class Terminate(rlexp.Hook):
    def __init__(self, iteration):
        self.at = iteration

    def on_iteration_end(self, run):
        if (run.iteration, run.seed) == (self.at, 0):
            os.kill(os.getpid(), signal.SIGTERM)


class Iterations(rlexp.Hook):
    def on_start(self, run):
        self.seen = [run.iteration]

    def on_iteration_end(self, run):
        self.seen.append(run.iteration)


def interrupted(train, recipe, overrides, iteration, out="a"):
    with pytest.raises(SystemExit, match="143"):
        train(recipe, overrides, out=out, hooks=[Terminate(iteration)])
    return out


def summary(out):
    return json.loads(Path(out, "summary.json").read_text())


def newest(out):
    return torch.load(max(Path(out, "checkpoints").glob("step-*")), weights_only=True)


def test_a_run_killed_at_random_moments_ends_as_one_left_alone():
    result = python("-m", "tests.kills", 3)
    assert "ended identical" in result.stdout, result.stderr


@pytest.mark.parametrize(
    ("algo", "overrides"),
    [
        ("ppo", {"env.id": "Hopper-v5", "algo.exploration": "gsde", "algo.noise_period": 3}),
        ("td3", {"env.id": "Ant-v5", "env.workers": 2, "env.kwargs.max_episode_steps": 7}),
        ("sac", {"env.id": "Acrobot-v1", "env.backend": "gymnasium", "env.frame_stack": 2}),
        ("sac", tiny("Cue", observations="mixed") | {"buffer.size": 25, "speed": "eager"}),
        ("ppo", {"env.id": "CartPole-v1", "env.backend": "gymnasium", "seeds": 2} | SKETCH),
    ],
)
def test_a_resume_is_exact_and_hooks_go_on_counting(train, algo, overrides, capsys):
    settings, at = SMALL[algo] | {"eval.episodes": 1} | overrides, 2 if algo == "ppo" else 18
    whole, hook = train(algo, settings), Iterations()
    resumed = rlexp.resume(interrupted(train, algo, settings, at), hooks=[hook])
    assert_identical(weights(resumed), weights(whole))
    assert untimed(resumed) == untimed(whole) and "afresh" not in capsys.readouterr().err
    assert hook.seen[:2] == [at, at + 1] and resumed.summary["seeds"] == whole.summary["seeds"]


@pytest.mark.parametrize("env", [tiny("Careless"), {"env.id": "Pendulum-v1", "env.backend": "envpool"}])
def test_an_env_that_cannot_be_put_back_starts_afresh_with_nothing_across_the_gap(train, env, capsys):
    rlexp.resume(interrupted(train, "sac", SMALL["sac"] | env, 12))
    rows = newest("a")["training"]["seeds"][0]["rows"]
    assert "start afresh" in capsys.readouterr().err and len(rows["action"]) == 60
    assert rows["next.done"][22:24].all() and not rows["next.terminated"].any()
    continues = (rows["observation"][2:] == rows["next.observation"][:-2]).all(-1)
    assert continues.equal(~rows["next.done"][:-2, 0])


def test_the_journal_forgets_finished_and_overlong_episodes(monkeypatch):
    monkeypatch.setattr(journal, "TRIM_EVERY", 4)
    monkeypatch.setattr(journal, "MAX_STEPS", 10)
    kept = journal.Journal(2)
    kept.begin(0, None, 5)
    for step in range(100):
        if step % 7 == 0:
            kept.begin(1, None, step)
        kept.note(np.array([0, step]))
    endless, latest = kept.entries()
    assert endless is None and latest["actions"].tolist() == [98, 99] and len(kept._actions) < 14


def test_steps_extends_a_finished_run_with_no_second_warm_up(train, capsys):
    settings = SMALL["sac"] | {"algo.lr_schedule": "constant"}
    whole = train("sac-pendulum", settings | {"steps": 100})
    train("sac-pendulum", settings, out="a")
    before = untimed("a")
    assert rlexp.resume("a").summary["steps"] == 60 and untimed("a") == before
    assert rlexp.resume("a", {"steps": 100}).summary["status"] == "finished"
    assert_identical(weights("a"), weights(whole))
    assert untimed("a")[: len(before)] == before and rlexp.load("a").recipe.steps == 100


@pytest.mark.parametrize(
    ("overrides", "message"),
    [({"steps": 20}, "has done 60"), ({"algo.lr": 1}, "algo.lr cannot be changed"), ({"stps": 5}, "'steps'")],
)
def test_a_wrong_resume_changes_nothing(train, overrides, message):
    train("sac-pendulum", SMALL["sac"], out="a")
    before = {path: path.read_bytes() for path in Path("a").rglob("*") if path.is_file()}
    with pytest.raises(rlexp.InputError, match=message):
        rlexp.resume("a", overrides)
    assert before == {path: path.read_bytes() for path in Path("a").rglob("*") if path.is_file()}


def test_a_checkpoint_holds_only_the_filled_rows(train):
    interrupted(train, "sac-pendulum", SMALL["sac"] | {"steps": 1e6, "seeds": 2, "speed": "traced"}, 15)
    (file,) = Path("a/checkpoints").iterdir()
    assert file.stat().st_size < 300_000 and len(newest("a")["training"]["seeds"][1]["rows"]["action"]) == 30


@pytest.mark.parametrize("damage", ["cut", "flipped"])
def test_a_damaged_checkpoint_falls_back_to_the_one_before(train, damage, capsys):
    settings = SMALL["sac"] | {"checkpoint.every": 10}
    whole = train("sac-pendulum", settings)
    file = max(Path(interrupted(train, "sac-pendulum", settings, 22), "checkpoints").iterdir())
    content, weight = file.read_bytes(), weights("a")["head.net.0.weight"].numpy().tobytes()
    file.write_bytes(content[:-100] if damage == "cut" else content.replace(weight, weight[::-1]))
    assert rlexp.load("a").step == 40 and f"{file.name} is damaged" in capsys.readouterr().err
    assert_identical(weights(rlexp.resume("a")), weights(whole))
    assert untimed("a") == untimed(whole)


def test_a_full_disk_stops_the_run_and_spares_the_last_checkpoint(train):
    class Fill(rlexp.Hook):
        def on_iteration_end(self, run):
            if run.steps == 30:
                resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))

    limits, settings = (
        resource.getrlimit(resource.RLIMIT_FSIZE),
        SMALL["sac"] | {"checkpoint": {"every": 20, "keep": 1}},
    )
    try:
        with pytest.raises(rlexp.TrainingError, match="make room"):
            train("sac-pendulum", settings, out="a", hooks=[Fill()])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [path.name for path in Path("a/checkpoints").iterdir()] == ["step-000000020.pt"]
    assert_identical(weights(rlexp.resume("a")), weights(train("sac-pendulum", settings)))


def test_two_processes_cannot_write_one_folder(train):
    interrupted(train, "ppo-pendulum", SMALL["ppo"], 1)
    with RunFolder.open("a").locked():
        result = python("-m", "rlexp", "resume", "a")
    assert result.returncode == 2 and "Another process" in result.stderr


def test_an_evaluation_that_breaks_loses_no_training_and_is_made_up_for(train, monkeypatch):
    whole = train("ppo-pendulum", SMALL["ppo"])
    with monkeypatch.context() as breaking, pytest.raises(ZeroDivisionError):
        breaking.setattr("rlexp.lane.evaluate", lambda _: 1 / 0)
        train("ppo-pendulum", SMALL["ppo"], out="a")
    assert (summary("a")["status"], rlexp.load("a").step) == ("failed", 240)
    assert untimed(rlexp.resume("a")) == untimed(whole)


def test_a_hook_that_raises_does_not_make_a_resume_repeat_a_row(train):
    class Broken(rlexp.Hook):
        def on_evaluation(self, run, evaluation):
            raise KeyError

    with pytest.raises(KeyError):
        train("ppo-pendulum", SMALL["ppo"] | {"eval.every": 80}, out="a", hooks=[Broken()])
    assert [row["step"] for row in metrics(rlexp.resume("a")) if "eval/return" in row] == [80, 160, 240]


def test_the_best_policy_is_kept_through_rotation(train):
    run = train(
        "ppo-cartpole", SMALL["ppo"] | {"steps": 800, "eval.every": 80, "checkpoint.keep": 1, "algo.lr": 0.3}
    )
    scores = {row["step"]: row["eval/return"] for row in metrics(run) if "eval/return" in row}
    best = rlexp.load(run, step="best")
    assert best.step == max(scores, key=scores.get) < 800
    assert rlexp.evaluate(best).returns.mean() == scores[best.step]


@pytest.mark.parametrize("algo", ["ppo", "sac", "td3"])
@pytest.mark.parametrize("what", ["observation", "reward", "loss"])
def test_a_nan_names_its_kind_and_step_and_leaves_the_last_healthy_checkpoint(train, algo, what):
    envs, at, saved = (4, 25, 80) if algo == "ppo" else (2, 14, 20)
    settings = SMALL[algo] | tiny("Poisoned", what=what, at=at) | {"checkpoint.every": saved, "log.every": 0}
    step = {"ppo": "160", "sac": r"(28|3\d)", "td3": r"(28|3\d)"}[algo] if what == "loss" else envs * at
    with pytest.raises(rlexp.TrainingError, match=rf"{what}.* at step {step}\."):
        train(algo, settings | {"algo.normalize_rewards": False}, out="a")
    assert summary("a")["status"] == "failed" and rlexp.load("a").step == saved
    assert all(tensor.isfinite().all() for tensor in weights("a").values())


def test_a_checkpoint_with_a_gpus_random_state_resumes_on_a_cpu(train):
    file = max(Path(interrupted(train, "ppo-pendulum", SMALL["ppo"], 1), "checkpoints").iterdir())
    checkpoint = newest("a")
    checkpoint["training"]["random"]["torch_cuda"] = [torch.zeros(16, dtype=torch.uint8)]
    torch.save(checkpoint, file)
    Path("a/recipe.yaml").write_text(Path("a/recipe.yaml").read_text().replace("device: cpu", "device: cuda"))
    assert rlexp.resume("a", {"device": "cpu"}).summary["status"] == "finished"


@pytest.mark.gpu
@pytest.mark.parametrize("seeds", [1, 3])
@pytest.mark.parametrize("algo", ["ppo", "sac", "td3"])
def test_a_gpu_run_resumes_exactly_and_also_on_a_cpu(train, algo, seeds):
    settings = f"{algo}-pendulum", SMALL[algo] | {"device": "cuda", "seeds": seeds}
    at = 2 if algo == "ppo" else 18
    assert_identical(weights(rlexp.resume(interrupted(train, *settings, at))), weights(train(*settings)))
    assert rlexp.resume(interrupted(train, *settings, at, "b"), {"device": "cpu"}).summary["device"] == "cpu"
