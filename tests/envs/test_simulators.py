"""Workers, EnvPool, TorchRL envs, wrappers and users' tasks."""

import json
import os
import signal
from pathlib import Path

import gymnasium as gym
import pytest

import rlexp
from rlexp.child import ChildError
from tests.algos.test_learning import COMMON, QUICK
from tests.helpers import QUIET, SMALL, as_arguments, assert_identical, cli, everything, run_steps, tiny
from tests.tiny_envs import Constant


def children():
    return Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()


def test_workers_collect_exactly_what_one_process_does(build):
    states = []
    for workers in (0, 3):
        overrides = {"env.backend": "gymnasium", "env.workers": workers}
        algorithm = build("ppo-cartpole", SMALL["ppo"] | overrides)
        run_steps(algorithm.plan(0) + algorithm.plan(1))
        states.append(everything(algorithm))
    assert_identical(*states)


@pytest.mark.parametrize(
    ("env", "error", "message"),
    [
        ("Dying", rlexp.TrainingError, "envs 0 to 1 was killed by signal 9"),
        ("Faulty", ChildError, r"(?s)tiny_envs\.py.*the simulator fell over"),
    ],
)
def test_a_worker_that_fails_is_an_error_and_leaves_no_process(train, env, error, message):
    before = children()
    with pytest.raises(error, match=message):
        train("ppo", SMALL["ppo"] | tiny(env) | {"env.workers": 2}, out="a")
    assert json.loads(Path("a/summary.json").read_text())["status"] == "failed"
    assert children() == before


def test_workers_outlive_the_signals_that_a_scheduler_sends_to_every_process(train):
    class Scheduler(rlexp.Hook):
        def on_iteration_end(self, run):
            workers = [pid for pid in children() if "rlexp.child" in Path(f"/proc/{pid}/cmdline").read_text()]
            assert len(workers) == 2
            for pid in workers:
                os.kill(int(pid), signal.SIGUSR2)
                os.kill(int(pid), signal.SIGTERM)
            signal.raise_signal(signal.SIGTERM)

    with pytest.raises(SystemExit, match="143"):
        train("ppo", SMALL["ppo"] | tiny("Constant") | {"env.workers": 2}, out="a", hooks=[Scheduler()])
    assert rlexp.load("a").step == 80


def test_workers_run_an_env_that_no_module_holds(train):
    class Local(Constant):
        def step(self, action):
            return self.observe(), 7.0, True, False, {}

    gym.register("Local-v0", Local)
    run = train("ppo", SMALL["ppo"] | {"env.id": "Local-v0", "env.workers": 1, "log.every": 0})
    assert '"train/return": 7.0' in (run.path / "metrics.jsonl").read_text()


def test_envpool_spends_no_step_on_a_reset(build):
    overrides = {
        "env.backend": "envpool",
        "env.kwargs.max_episode_steps": 3,
        "env.num_envs": 4,
        "algo.rollout": 9,
    }
    algorithm = build("ppo-pendulum", overrides)
    run_steps(algorithm.collect * 9)
    rows = algorithm.buffer.rows
    assert rows["next", "done"][::4, 0].tolist() == [0, 0, 1] * 3
    assert (rows["next", "reward"] < 0).all() and not rows["next", "terminated"].any()
    continues = (rows["observation"][4:] == rows["next", "observation"][:-4]).all(-1)
    assert continues.equal(~rows["next", "done"][:-4, 0])


def test_envpool_learns_and_evaluates(train):
    run = train("ppo-cartpole", {"env.backend": "envpool", "steps": 16_000, "eval.episodes": 40})
    assert run.summary["backend"] == "envpool" and run.summary["seeds"][0]["eval_return"] > 150
    played = rlexp.evaluate(rlexp.load(run), 40)
    assert played.returns.tolist() == played.lengths.tolist()


def test_envpool_films_mujoco():
    """In a process of its own, where nothing else has loaded OpenGL."""
    settings = {"env.id": "Hopper-v5", "env.backend": "envpool", "eval.video": True, "speed": "eager"}
    result = cli("run", "ppo", *as_arguments(QUIET | SMALL["ppo"] | settings), "--out", "a")
    assert result.returncode == 0 and list(Path("a/media").glob("episode-*.mp4")), result.stderr


@pytest.mark.parametrize("algo", ["ppo", "sac"])
def test_a_batched_torchrl_env_reaches_its_best_return(train, algo):
    env = {"env.id": "tests.tensor_envs:Signal", "env.kwargs.length": 4, "env.num_envs": 8}
    run = train(algo, COMMON | QUICK[algo] | env | {"steps": QUICK[algo]["steps"] // 2})
    agent = rlexp.load(run)
    assert run.summary["backend"] == "torchrl"
    assert rlexp.evaluate(agent, 11).returns.tolist() == [4] * 11
    assert agent.act({"sensors": {"cue": 1, "age": [0]}}) == 1


def test_a_single_torchrl_env_is_batched_and_keeps_its_last_observation(build):
    algorithm = build("ppo", {"env.id": "tests.tensor_envs:single", "env.num_envs": 2, "algo.rollout": 6})
    run_steps(algorithm.collect * 6)
    rows = algorithm.buffer.rows[::2]
    assert rows["observation"].tolist() == [[0], [1], [2]] * 2
    assert rows["next", "observation"].tolist() == [[1], [2], [3]] * 2
    assert not rows["next", "terminated"].any()


def test_a_factory_with_its_own_size_says_so(train):
    with pytest.raises(rlexp.InputError, match=r"Set env\.num_envs=3"):
        train("ppo", {"env.id": "tests.tensor_envs:three"})
    run = train("ppo", SMALL["ppo"] | {"env.id": "tests.tensor_envs:three", "env.num_envs": 3})
    assert rlexp.evaluate(rlexp.load(run), 7).lengths.tolist() == [3] * 7


def test_wrappers_apply_in_training_and_in_evaluation(train):
    wrappers = [
        "ClipAction",
        {"ClipReward": {"max_reward": 0.5}},
        {"gymnasium.wrappers:TimeLimit": {"max_episode_steps": 4}},
    ]
    run = train("ppo", SMALL["ppo"] | {"env.id": "tests.tiny_envs:Constant", "env.wrappers": wrappers})
    assert run.summary["seeds"][0]["eval_return"] == 2
    assert '"train/return": 2.0' in (run.path / "metrics.jsonl").read_text()


def test_a_users_task_trains_in_the_graph_and_reaches_its_best_return(train):
    run = train("ppo", COMMON | QUICK["ppo"] | {"env.id": "tests.tensor_envs:Point", "algo.gamma": 0})
    assert (run.summary["backend"], run.summary["speed"]) == ("tensor", "traced")
    played = rlexp.evaluate(rlexp.load(run), 20)
    assert played.lengths.tolist() == [3] * 20 and played.returns.mean() > -0.1


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("numpy", "outside torch"),
        ("branch", "torch.where"),
        ("counter", "changes self.calls"),
        ("column", r"reward should be \(\(7,\)"),
    ],
)
def test_a_task_that_a_graph_would_get_wrong_is_refused(train, fault, message):
    with pytest.raises(rlexp.InputError, match=message):
        train("ppo", {"env.id": "tests.tensor_envs:Point", "env.kwargs.fault": fault})
