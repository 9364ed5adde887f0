import os
import pickle
import threading
import time
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
import torch

import rlexp
from rlexp.critic.figure import draw, pixels, styled
from rlexp.critic.films import beside_an_episode, over_training
from rlexp.studio import Job, Studio
from tests.critic.test_survey import steer
from tests.helpers import SKETCH, SMALL, cli, metrics, tiny

av, _ = pytest.importorskip("av"), pytest.importorskip("matplotlib")


def test_a_lopsided_critic_is_drawn_neither_transposed_nor_flipped(blank, surveyed):
    agent = blank("ppo")
    agent.model.critic[0].weight.copy_(torch.tensor([[1.0, 3]]))
    arrays = surveyed(agent)
    np.testing.assert_allclose(arrays["value"], arrays["x"] + 3 * arrays["y"][:, None], atol=1e-6)
    with styled():
        figure = draw(arrays)
        picture, panel = pixels(figure), figure.axes[0]
    assert (panel.get_xlabel(), panel.get_ylabel()) == ("first (m)", "second (m/s)")
    for x, y in [(-1, -0.5), (1, -0.5), (-1, 1.5), (0.5, 1)]:
        column, row = panel.transData.transform((x, y)).astype(int)
        assert picture[-row, column] == pytest.approx(
            panel.images[0].to_rgba(x + 3 * y, bytes=True)[:3], abs=2
        )
    assert not panel.xaxis_inverted() and not panel.yaxis_inverted()
    low, high = figure.axes[2].images[0].get_clim()
    assert low == -high and "1,234" in figure.texts[0].get_text()


@pytest.mark.parametrize(
    ("algo", "env", "panels"),
    [
        ("sac", {}, 12),
        ("sac", {"env.id": "CartPole-v1"}, 10),
        ("td3", {"env.id": "Hopper-v5"}, 8),
        ("ppo", tiny("Counting", reward=-12345.6), 5),
        ("ppo", tiny("Cue", observations="mixed"), 2),
    ],
)
def test_nothing_is_clipped_or_overlaps(blank, surveyed, algo, env, panels):
    torch.manual_seed(0)
    agent = blank(algo, env | {"critic.episodes": 2})
    for parameter in agent.model.parameters():
        parameter.normal_(std=0.1)
    with styled():
        figure = draw(surveyed(agent))
        pixels(figure)
        boxes = [part.get_tightbbox() for part in (*figure.axes, *figure.texts)]
    assert len(figure.axes) == panels
    assert all(figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max) for box in boxes)
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))


def test_the_film_keeps_one_colour_scale(blank, surveyed):
    early = surveyed(steer(blank("ppo")))
    frames, _ = over_training([early, early | {"value": early["value"] + 50}])
    first, second = frames
    third = first.shape[1] // 3
    assert np.array_equal(first[:, third:], second[:, third:]) and not np.array_equal(first, second)


def test_the_dot_moves_over_the_map_beside_the_env(blank, surveyed):
    agent = steer(blank("ppo"))
    frames = list(beside_an_episode(agent, surveyed(agent))[0])
    dots = [np.argwhere((frame == [255, 0, 0, 255]).all(-1)).mean(0) for frame in frames]
    assert len(frames) == 12 and (frames[0][150, :100, :3] == 90).all()
    assert np.linalg.norm(dots[0] - dots[-1]) > np.linalg.norm(dots[0] - dots[1]) > 0


def test_the_command_writes_every_file_with_a_frame_for_each_report(train):
    settings = {
        "env.id": "tests.critic.known:Linear",
        "algo.gamma": 0.9,
        "critic.every": 80,
        "checkpoint.keep": 1,
    }
    run = train("ppo", SMALL["ppo"] | SKETCH | settings, out="a")
    assert [row["step"] for row in metrics(run) if "critic/rmse" in row] == [80, 160, 240]
    assert cli("critic", "a", "critic.resolution=6", "--out", "b").returncode == 0
    assert sorted(path.name for path in Path("b").iterdir()) == [
        "critic-episode.mp4",
        "critic.mp4",
        "critic.npz",
        "critic.png",
    ]
    with np.load("b/critic.npz", allow_pickle=False) as arrays, av.open("b/critic.mp4") as film:
        assert {arrays[name].shape for name in ("value", "reference", "optimal")} == {(6, 6)}
        assert len(list(film.decode())) == 3
    with pytest.raises(rlexp.InputError, match=r"algo\.lr cannot be changed"):
        rlexp.examine("a", {"algo.lr": 1})


def test_jobs_run_in_another_process_and_its_death_or_delay_costs_little(monkeypatch):
    monkeypatch.setattr("rlexp.studio.PATIENCE_SECONDS", 0.1)
    monkeypatch.setattr("rlexp.studio._start_politely", lambda: lambda work: work and pickle.loads(work)())
    studio, outcomes, ours = Studio(), [], os.getpid()
    slow_elsewhere = lambda: time.sleep(100 * (os.getpid() != ours)) or {"pid": os.getpid()}  # noqa: E731
    for work in (lambda: {"pid": os.getpid()}, lambda: os._exit(3), slow_elsewhere, lambda: 1 / 0):
        studio.add(Job(work, outcomes.append))
    while len(studio._waiting) > 1:
        studio.poll()
        time.sleep(0.02)
    studio.finish(lambda: False)
    assert outcomes[0]["pid"] != ours and "exited with code 3" in outcomes[1]
    assert outcomes[2].startswith("ZeroDivisionError") and outcomes[3] == {"pid": ours}


def test_a_hazardous_job_that_cannot_be_pickled_is_still_done():
    studio, outcomes, lock = Studio(), [], threading.Lock()
    studio.add(Job(lambda: {"locked": lock.locked()}, outcomes.append, hazardous=True))
    studio.finish(lambda: False)
    assert outcomes == [{"locked": False}]
