import json
import random
from pathlib import Path

import numpy as np
import pytest
import torch

import rlexp
from tests.helpers import SKETCH, SMALL, assert_identical, metrics, tiny, untimed, weights

MEAN = "perception.vectors.normalizer.mean"


@pytest.mark.parametrize("env", [{}, {"env.backend": "gymnasium"}, tiny("Careless")])
@pytest.mark.parametrize("algo", ["ppo", "sac", "td3"])
def test_the_recorded_recipe_repeats_the_run_and_another_seed_does_not(train, algo, env):
    first = train(f"{algo}-pendulum", SMALL[algo] | env)
    again = rlexp.run(first.path / "recipe.yaml")
    other = rlexp.run(first.path / "recipe.yaml", {"seed": 1})
    assert_identical(weights(first), weights(again))
    assert untimed(first) == untimed(again)
    assert not weights(first)[MEAN].equal(weights(other)[MEAN])


@pytest.mark.parametrize(("algo", "env"), [("ppo", {}), ("sac", tiny("Careless")), ("td3", {})])
def test_reports_do_not_change_training(train, algo, env):
    never = {"algo.gamma": 0.9, "log.every": 0, "checkpoint.every": 0}
    often = SKETCH | {
        "critic.video": True,
        "algo.gamma": 0.9,
        "eval.every": 40,
        "critic.every": 40,
        "eval.video": True,
        "eval.video_seconds": 0.1,
    }
    quiet, busy = (train(f"{algo}-pendulum", SMALL[algo] | env | reports) for reports in (never, often))
    assert_identical(weights(quiet), weights(busy))
    assert (busy.path / "media/critic.mp4").exists() and not (quiet.path / "media").exists()


def test_reports_come_at_the_first_step_past_each_multiple_and_at_the_end(train):
    run = train(
        "ppo-pendulum", SMALL["ppo"] | SKETCH | {"steps": 500, "eval.every": 200, "critic.every": 300}
    )
    assert [row["step"] for row in metrics(run) if "eval/return" in row] == [240, 400, 560]
    assert sorted(path.name for path in run.path.glob("media/*")) == [
        "critic.npz",
        "value-000000320.png",
        "value-000000560.png",
    ]
    assert (run.summary["format"], run.summary["status"], run.summary["steps"]) == (2, "finished", 560)


def test_the_callers_generators_and_threads_are_left_alone(train):
    def draws(action):
        random.seed(0), np.random.seed(0), torch.manual_seed(0)
        action()
        return random.random(), np.random.rand(), torch.rand(()).item(), torch.get_num_threads()

    assert draws(lambda: None) == draws(
        lambda: rlexp.evaluate(rlexp.load(train("ppo-pendulum", SMALL["ppo"])))
    )


@pytest.mark.parametrize(
    ("env", "error", "message"),
    [
        (tiny("Faulty"), OSError, "fell over"),
        (tiny("Constant", reward="nan"), rlexp.TrainingError, "infinite reward at step 4"),
    ],
)
def test_a_failed_run_says_so_and_saves_no_broken_weights(train, env, error, message):
    with pytest.raises(error, match=message):
        train("ppo", SMALL["ppo"] | env, out="a")
    assert json.loads(Path("a/summary.json").read_text())["status"] == "failed"
    assert not list(Path("a").rglob("*.pt"))


@pytest.mark.gpu
@pytest.mark.parametrize("algo", ["ppo", "sac"])
def test_a_gpu_run_is_the_default_repeats_and_loads_on_the_cpu(train, algo):
    overrides = SMALL[algo] | {"device": "auto"}
    quiet, busy = (train(f"{algo}-pendulum", overrides | {"eval.every": every}) for every in (0, 25))
    assert quiet.summary["device"].startswith("cuda")
    assert_identical(weights(quiet), weights(busy))
    on_cpu, on_gpu = (rlexp.load(quiet, device=device).act([1, 0, 0]) for device in ("cpu", "cuda"))
    np.testing.assert_allclose(on_cpu, on_gpu, atol=1e-3)


@pytest.mark.gpu
@pytest.mark.parametrize("recipe", ["ppo-pendulum", "sac-pendulum"])
def test_recipes_learn_under_cuda_graphs(train, recipe):
    run = train(recipe, {"device": "cuda", "speed": "compiled", "eval.episodes": 100})
    assert run.summary["seeds"][0]["eval_return"] >= -175
