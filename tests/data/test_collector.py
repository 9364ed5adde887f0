import pytest
import torch
from torchrl.data import LazyTensorStorage

from tests.helpers import run_steps, tiny


@pytest.mark.parametrize("algo", ["ppo", "sac"])
def test_no_transition_crosses_a_reset_in_host_envs(build, algo):
    algorithm = build(algo, tiny("Counting") | {"env.num_envs": 2, "steps": 100})
    short, long = (env.unwrapped for env in algorithm.experience.env.simulators.envs)
    short.length, long.length, short.terminates = 3, 5, True
    run_steps(algorithm.collect * 15)

    assert isinstance(algorithm.buffer.storage, LazyTensorStorage)
    rows = algorithm.buffer.storage[:30].reshape(15, 2).permute(1, 0)
    assert rows["observation"][..., 0].tolist() == [[0, 1, 2] * 5, [0, 1, 2, 3, 4] * 3]
    assert rows["next", "observation"][..., 0].tolist() == [[1, 2, 3] * 5, [1, 2, 3, 4, 5] * 3]
    assert rows["next", "done"][..., 0].tolist() == [[0, 0, 1] * 5, [0, 0, 0, 0, 1] * 3]
    assert rows["next", "terminated"][..., 0].tolist() == [[0, 0, 1] * 5, [0] * 15]
    assert algorithm.drain_metrics() == {"train/return": 30 / 8, "train/length": 30 / 8}
    assert algorithm.drain_metrics() == {}


def test_no_transition_crosses_a_reset_in_tensor_envs(build):
    settings = {"env.num_envs": 16, "env.kwargs.max_episode_steps": 3, "algo.rollout": 12}
    algorithm = build("ppo-pendulum", settings)
    run_steps(algorithm.collect * 12)
    rows, env = algorithm.buffer.rows, algorithm.experience.env

    cos, sin, speed = rows["observation"].unbind(-1)
    state, reward, _ = env.task.step(torch.stack([sin.atan2(cos), speed], -1), env.decoder(rows["action"]))
    torch.testing.assert_close(rows["next", "observation"], env.task.observe(state))
    torch.testing.assert_close(rows["next", "reward"][:, 0], reward)
    assert rows["next", "done"][::16, 0].tolist() == [0, 0, 1] * 4
    continues = (rows["observation"][16:] == rows["next", "observation"][:-16]).all(-1)
    assert continues.equal(~rows["next", "done"][:-16, 0])
    assert algorithm.drain_metrics()["train/return"] == pytest.approx(reward.sum().item() / 64)
