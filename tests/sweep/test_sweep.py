import json
import signal
import time
from functools import partial
from pathlib import Path

import pytest
import yaml

import rlexp
from rlexp.recipe import load_recipe
from rlexp.sweep import launchers
from rlexp.sweep.jobs import Trial, batched, run_job
from rlexp.sweep.plan import locate, read_plan
from tests.helpers import QUIET, ROOT, SMALL, metrics, start_python, tiny

BASE = QUIET | SMALL["ppo"] | tiny("Echo") | {"threads": 1}


def write(**plan):
    Path("mine.yaml").write_text(
        yaml.safe_dump({"recipe": "ppo", "overrides": BASE, "seeds": 2} | plan, sort_keys=False)
    )
    return "mine.yaml"


@pytest.fixture
def jobs(monkeypatch):
    """Runs jobs in this process, and lists their sizes."""
    sizes = []

    def here(works, plan, folder):
        sizes.extend(len(work.args[0]) for work in works)
        return [(index, work()) for index, work in enumerate(works)]

    monkeypatch.setitem(launchers.LAUNCHERS, "local", here)
    return sizes


def test_a_grid_batches_numbers_survives_a_failure_and_confirms_its_winner(jobs):
    envs = ["tests.tiny_envs:Echo-v0", "tests.tiny_envs:Faulty-v0"]
    result = rlexp.run_sweep(write(grid={"algo.lr": [1e-6, 0.03, 1e30], "env.id": envs}), out="s")
    assert jobs == [3, 3, 1] and result["best"]["settings"] == {"algo.lr": 0.03, "env.id": envs[0]}
    assert [trial["iqm"] is None for trial in result["trials"]] == [False, True, False, True, True, True]
    assert "fell over" in result["trials"][1]["error"] and load_recipe("s/best.yaml").algo.lr == 0.03
    assert {row["seed"] for row in metrics(result["best"]["fresh_run"])} == {2, 3} and result["best"][
        "fresh_iqm"
    ] > 0.1
    assert len(json.loads(Path("s/compare.json").read_text())["left_out"]) == 8

    jobs.clear()
    rlexp.run_sweep(write(grid={"algo.lr": [1e-6, 0.03, 1e-5], "env.id": envs[:1]}), out="s")
    assert jobs == [1]


def test_optuna_runs_in_rounds_and_repeats_nothing(jobs):
    pytest.importorskip("optuna")
    file = write(
        optuna={
            "trials": 5,
            "round": 3,
            "space": {"algo.lr": {"low": 1e-4, "high": 0.1, "log": True}, "algo.net": [[8]]},
        }
    )
    first = rlexp.run_sweep(file)
    assert jobs == [3, 2, 1] and rlexp.run_sweep(file) == first and len(jobs) == 3
    assert first["best"]["iqm"] == max(trial["iqm"] for trial in first["trials"])


def test_a_longer_random_search_keeps_its_first_trials():
    space = {
        "algo.lr": {"low": 1e-5, "high": 1e-1, "log": True},
        "algo.epochs": {"low": 1, "high": 3, "whole": True},
    }
    short, long = (
        read_plan(Path(write(random={"trials": trials, "space": space}))).points() for trials in (3, 400)
    )
    assert long[:3] == short and {point["algo.epochs"] for point in long} == {1, 2, 3}
    assert sum(point["algo.lr"] < 1e-3 for point in long) == pytest.approx(200, abs=30)


def test_a_job_holds_no_more_agents_than_asked():
    trials = [
        Trial(load_recipe("ppo", {"seeds": 3, "algo.lr": rate}), Path(str(rate))) for rate in range(1, 6)
    ]
    assert [len(job) for job in batched(trials, agents=7)] == [2, 2, 1]


def test_the_shipped_sweep_loads():
    plan = read_plan(locate("ppo-pendulum-grid"))
    assert len({load_recipe(plan.recipe, plan.overrides | point).algo.lr for point in plan.points()}) == 2


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        ({"grid": {"algo.lrr": [1]}}, "Did you mean 'algo.lr'"),
        ({"grid": {"algo.gamma": [0.5, 2]}}, "algo.gamma=2"),
        ({"grid": {"algo.lr": 1}}, "grid.algo.lr: should be a valid list"),
        ({"gird": {}}, "Did you mean 'grid'"),
        ({}, "exactly one of"),
        ({"grid": {"seed": [1]}}, "not swept"),
        ({"grid": dict.fromkeys("abcde", (0,) * 7)}, "limit is 10,000"),
        (
            {"random": {"trials": 2, "space": {"algo.lr": {"low": 0, "high": 1, "log": True}}}},
            "above 0 with log",
        ),
        ({"optuna": {"trials": 2, "space": {"algo.gamma": {"low": 0, "high": 2}}}}, "algo.gamma=2"),
    ],
)
def test_a_wrong_sweep_is_refused_before_anything_is_written(plan, message):
    with pytest.raises(rlexp.InputError, match=message):
        rlexp.run_sweep(write(**plan))
    assert not Path("runs").exists()


def wait_for(pattern):
    deadline = time.monotonic() + 120
    while not list(Path().glob(pattern)):
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_a_stopped_sweep_resumes_its_trials_under_submitit(monkeypatch):
    pytest.importorskip("submitit")
    long = BASE | {"steps": 16_000, "checkpoint.every": 800}
    file = write(grid={"algo.lr": [0.01, 0.02]}, overrides=long, seeds=1, slurm={"cluster": "local"})
    with start_python("-m", "rlexp", "sweep", file) as process:
        wait_for("runs/mine/trials/*/checkpoints/step-*")
        process.send_signal(signal.SIGTERM)
    statuses = [
        json.loads(path.read_text())["status"] for path in Path("runs/mine").glob("trials/*/summary.json")
    ]
    assert (process.returncode, statuses) == (143, ["interrupted"] * 2)

    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    result = rlexp.run_sweep(file, launcher="slurm")
    steps = [row["step"] for row in metrics(result["best"]["run"]) if "time/elapsed" in row]
    assert steps == list(range(160, 16_001, 160)) and result["best"]["fresh_iqm"] > 0.9
    assert sum(log.read_text().count("Resuming") for log in Path("runs/mine/logs").glob("algo*.log")) == 2


class TimeLimit(rlexp.Hook):
    """Slurm's warning, and then a pre-emption, whose SIGTERM comes twice."""

    def on_iteration_end(self, run):
        if (run.seed, run.steps) == (0, 160):
            for number in (signal.SIGUSR2, signal.SIGTERM, signal.SIGTERM):
                signal.raise_signal(number)


def test_a_job_saves_its_progress_before_submitit_requeues_it(monkeypatch):
    pytest.importorskip("submitit")
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    settings = BASE | {"checkpoint.every": 0, "hooks": [f"{__name__}:TimeLimit"], "speed": "eager"}
    trial = Trial(load_recipe("ppo", settings), Path("trial").absolute())
    plan = read_plan(locate(write(grid={"algo.lr": [0.01]}, slurm={"cluster": "local"})))
    work = partial(run_job, [trial], log := Path("job.log").absolute())
    assert [*launchers.on_slurm([work], plan, Path.cwd())] == [(0, None)]
    assert trial.finished and "from step 160." in log.read_text()


@pytest.mark.slow
def test_a_sweep_on_two_ray_nodes_finishes_after_one_is_killed(monkeypatch):
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # which keeps Ray on loopback, on Linux too
    ray = pytest.importorskip("ray")
    from ray.cluster_utils import Cluster

    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    node = {"num_cpus": 1, "object_store_memory": 100 * 2**20}
    cluster = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
    try:
        second = cluster.add_node(**node)
        long = BASE | {"steps": 24_000, "checkpoint.every": 800, "speed": "traced"}
        file = write(
            grid={"algo.net": [[8], [16]]}, overrides=long, seeds=1, ray={"address": cluster.address}
        )
        with start_python("-m", "rlexp", "sweep", file, "--launcher", "ray") as process:
            for width in (8, 16):
                wait_for(f"runs/mine/trials/*_{width}_*/checkpoints/step-*")
            cluster.remove_node(second, allow_graceful=False)
            output, errors = process.communicate(timeout=400)
    finally:
        ray.shutdown()
        cluster.shutdown()
    assert process.returncode == 0 and output.count("Finished") == 3, errors
    assert sum(log.read_text().count("Resuming") for log in Path("runs/mine/logs").iterdir()) == 1
