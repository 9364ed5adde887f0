"""Many agents as one program."""

import numpy as np
import pytest
import torch

import rlexp
from rlexp.build import build_runner
from rlexp.recipe import load_recipe
from rlexp.recipe.schema import BATCHABLE
from rlexp.train import Order
from rlexp.train import train as train_together
from tests.accelerate.test_modes import CASES
from tests.algos.test_learning import COLD, COMMON, QUICK
from tests.helpers import QUIET, SKETCH, SMALL, assert_identical, everything, metrics, tiny, weights


def trained(build, case, speed="traced", meddle=lambda team: None, device="cpu"):
    recipe, overrides = CASES[case]
    team = build(recipe, overrides | {"seeds": 3}, device)
    runner = build_runner(team, speed, print)
    meddle(team)
    for iteration in range(team[0].iterations):
        runner.run(team[0].plan(iteration))
    return [everything(algorithm) for algorithm in team]


@pytest.fixture
def shared_noise(monkeypatch):
    """Draws depend only on their shape, so that a seed gets the same ones alone and among others."""

    def fixed(draw):
        def drawn(*size, **options):
            shape = size[0] if size and not isinstance(size[0], int) else size
            order = torch.arange(1, np.prod(shape) + 1, device=options["device"]).reshape(shape)
            return draw((order * 0.61803 % 0.98 + 0.01).to(options.get("dtype", torch.float32)))

        return drawn

    def install():
        monkeypatch.setattr(torch, "rand", fixed(lambda uniform: uniform))
        monkeypatch.setattr(torch, "randn", fixed(lambda uniform: 3 * uniform - 1.5))
        monkeypatch.setattr(torch, "randn_like", lambda like: torch.randn(like.shape, device=like.device))

    return install


@pytest.mark.parametrize("case", ["ppo", "ppo-discrete-host", "sac", "td3", "sac-lattice", "sac-frozen"])
def test_the_batched_program_computes_what_each_seed_does_alone(build, case, shared_noise):
    recipe, overrides = CASES[case]
    teams = {speed: build(recipe, overrides | {"seeds": 3}) for speed in ("eager", "traced")}
    shared_noise()
    for speed, team in teams.items():
        runner = build_runner(team, speed, print)
        for iteration in range(team[0].iterations):
            runner.run(team[0].plan(iteration))
    alone, together = ([everything(algorithm) for algorithm in team] for team in teams.values())
    torch.testing.assert_close(together, alone, rtol=2e-3, atol=2e-3)
    assert not together[0]["optimizer.momentum"].allclose(together[1]["optimizer.momentum"])


@pytest.mark.parametrize(
    ("case", "speed", "device"),
    [
        *((case, "traced", "cpu") for case in ("ppo", "sac-host", "td3", "ppo-pixels")),
        *((case, "compiled", "cpu") for case in ("ppo", "sac")),
        *(
            pytest.param(case, "compiled", "cuda", marks=pytest.mark.gpu)
            for case in ("ppo", "sac-host", "td3")
        ),
    ],
)
def test_one_seeds_data_rate_and_nan_leave_the_others_bit_identical(build, case, speed, device):
    def meddle(team):
        team[1].optimizer.peak_lr.fill_(torch.nan)
        team[1].experience.standing.observation.add_(1)

    plain, meddled = trained(build, case, speed, device=device), trained(build, case, speed, meddle, device)
    assert meddled[1]["optimizer.momentum"].isnan().any()
    for seed in (0, 2):
        assert_identical(meddled[seed], plain[seed])


@pytest.mark.parametrize("case", ["ppo", "ppo-discrete-host", "sac"])
def test_compiled_seeds_agree_with_traced_ones(build, case):
    torch.testing.assert_close(trained(build, case, "compiled"), trained(build, case), rtol=1e-3, atol=1e-4)


def test_a_seed_starts_from_the_weights_and_envs_of_its_own_run(build):
    overrides = SMALL["sac"] | {"env.backend": "gymnasium"}
    team, alone = (
        build("sac-pendulum", overrides | {"seed": 4, "seeds": 2}),
        build("sac-pendulum", overrides | {"seed": 5}),
    )
    assert_identical(everything(team[1]), everything(alone))


@pytest.mark.parametrize("algo", ["ppo", "sac", "td3"])
def test_every_seed_learns_the_known_value(train, algo):
    run = train(algo, tiny("Constant") | COMMON | QUICK[algo] | COLD[algo] | {"seeds": 3, "seed": 7})
    assert [rlexp.load(run, seed=seed).value([0.3]) for seed in (7, 8, 9)] == pytest.approx(
        [10] * 3, rel=0.03
    )
    assert [each["seed"] for each in run.summary["seeds"]] == [7, 8, 9]


def test_a_seed_that_goes_nan_is_reported_and_the_rest_finish(train, capsys):
    unlucky = int(np.random.SeedSequence(0).generate_state(1)[0])
    settings = SMALL["ppo"] | SKETCH | {"seeds": 3, "checkpoint.every": 80}
    sound, run = (train("ppo", settings | tiny("Poisoned", at=at, unlucky=unlucky)) for at in (999, 25))
    assert "Seed 0 of ppo has failed" in capsys.readouterr().err
    assert run.summary["status"] == "finished" and "reward at step 100" in run.summary["seeds"][0]["failure"]
    assert (rlexp.load(run).seed, rlexp.load(run, seed=0).step) == (1, 80)
    assert_identical(weights(run, 2), weights(sound, 2))
    assert max(row["step"] for row in metrics(run) if row["seed"] == 0) == 80


def test_media_comes_from_as_many_seeds_as_asked_and_scalars_from_all(train):
    run = train(
        "ppo",
        SMALL["ppo"] | SKETCH | tiny("Counting", terminates=True) | {"seeds": 3, "wandb.media_seeds": 2},
    )
    pictures = sorted(str(path.relative_to(run.path)) for path in run.path.rglob("*.png"))
    assert pictures == ["media/value-000000240.png", "seed-1/media/value-000000240.png"]
    assert [row["seed"] for row in metrics(run) if "critic/bias" in row] == [0, 1, 2]


@pytest.mark.parametrize("algo", ["ppo", "sac"])
def test_runs_that_differ_in_numbers_train_together_as_they_would_apart(algo, shared_noise, tmp_path):
    """Were one of the numbers frozen into the graph, the second run would get the first's."""
    first = load_recipe(
        algo, QUIET | SMALL[algo] | {"env.id": "Pendulum-v1"} | ({"algo.n_step": 3} if algo == "sac" else {})
    )
    changes = {key: 0.02 if key in ("lr", "clip") else 0.3 for key in BATCHABLE if hasattr(first.algo, key)}
    second = first.model_copy(update={"algo": first.algo.model_copy(update=changes)})
    shared_noise()
    _, together = train_together([Order(first, tmp_path / "a"), Order(second, tmp_path / "b")], 0)
    (apart,) = train_together([Order(second, tmp_path / "c")], 0)
    torch.testing.assert_close(weights(together.path), weights(apart.path), rtol=1e-3, atol=1e-3)


def test_batched_seeds_reach_the_returns_of_separate_runs(train):
    settings = (
        COMMON
        | QUICK["ppo"]
        | {"env.id": "tests.tensor_envs:Point", "algo.gamma": 0, "steps": 4000, "eval.episodes": 20}
    )
    together = [each["eval_return"] for each in train("ppo", settings | {"seeds": 4}).summary["seeds"]]
    apart = [train("ppo", settings | {"seed": seed}).summary["seeds"][0]["eval_return"] for seed in range(4)]
    assert np.mean(together) == pytest.approx(np.mean(apart), abs=0.1)  # untrained, it is -2
    assert min(together) > -0.3 and len(set(together)) == 4
