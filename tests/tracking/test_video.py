from ctypes.util import find_library
from fractions import Fraction
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from rlexp.envs.finding import find_env
from rlexp.recipe import EnvSettings
from rlexp.tracking.video import write_mp4
from tests.helpers import QUIET, SMALL, as_arguments, cli, tiny

av = pytest.importorskip("av")


def read(path):
    with av.open(str(path)) as file:
        codec = file.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt) == ("h264", "yuv420p")
        return np.array(
            [frame.to_ndarray(format="rgb24") for frame in file.decode(video=0)]
        ), file.duration / 1e6


def test_forty_odd_sized_frames_at_twenty_a_second_play_for_two_seconds():
    write_mp4(Path("a.mp4"), (np.full((31, 45, 3), 5 * n, np.uint8) for n in range(40)), Fraction(20))
    frames, seconds = read("a.mp4")
    assert seconds == 2 and frames.shape == (40, 32, 46, 3)
    assert frames.mean((1, 2, 3)) == pytest.approx(5 * np.arange(40), abs=3)
    content = Path("a.mp4").read_bytes()
    assert content.index(b"moov") < content.index(b"mdat")  # so that it streams


def test_a_video_ends_at_its_limit(train):
    overrides = tiny("Painted", length=50) | {"eval.video": True, "eval.video_seconds": 1.5}
    assert read(train("ppo", SMALL["ppo"] | overrides).path / "media/episode-000000240.mp4")[1] == 1.5


@pytest.mark.parametrize(
    ("broken", "every", "cause"), [(True, 80, "no GL context"), ("natively", 0, "killed by signal 9")]
)
def test_a_rendering_failure_is_one_warning_that_names_the_cause(train, capsys, broken, every, cause):
    filmed = {"eval.video": True, "eval.every": every}
    run = train("ppo", SMALL["ppo"] | tiny("Painted", broken=broken) | filmed)
    assert run.summary["status"] == "finished"
    assert capsys.readouterr().err.count(cause) == 1
    assert not list(run.path.glob("media/*"))


@pytest.fixture
def mujoco_gl():
    if not (find_spec("mujoco") and (find_library("EGL") or find_library("OSMesa"))):
        pytest.skip("needs MuJoCo, and EGL or OSMesa")


@pytest.mark.parametrize(("kwargs", "in_view"), [({}, True), ({"camera_id": -1}, False)])
def test_the_camera_follows_a_runner_unless_one_was_chosen(kwargs, in_view, mujoco_gl):
    source = find_env(EnvSettings(id="HalfCheetah-v5", num_envs=1, kwargs=kwargs))
    with source.make(render=True) as env:
        env.reset(seed=0)
        env.render()
        env.unwrapped.data.qpos[0] = 20
        env.step(np.zeros(6))
        red, _, blue = env.render().astype(int).T
    assert ((red - blue > 40).mean() > 0.002) == in_view  # the body is brown, and the floor is grey


@pytest.mark.parametrize("algo", ["ppo", "sac"])
def test_mujoco_trains_and_films_with_no_display(algo, tmp_path, mujoco_gl):
    overrides = QUIET | SMALL[algo] | {"eval.video": True, "env.kwargs.max_episode_steps": 10}
    result = cli(
        "run", f"{algo}-halfcheetah", *as_arguments(overrides), "--out", "a", DISPLAY=None, MUJOCO_GL=None
    )
    assert result.returncode == 0, result.stderr
    frames, _ = read(next(Path("a/media").glob("*.mp4")))
    assert len(frames) == 11 and frames.std() > 20
    assert [path.name for path in tmp_path.iterdir()] == ["a"]
