import gc
import weakref

import numpy as np
import pytest
import torch

import rlexp
from tests.helpers import SMALL, assert_identical, metrics, tiny


class Recorder(rlexp.Hook):
    def __init__(self, name="mine"):
        self.events, self.name = [], name

    def on_start(self, run):
        self.events.append(("start", run.iteration, run.steps, run.updates, dict(run.metrics)))

    def on_iteration_end(self, run):
        self.events.append(("iteration", run.iteration, run.steps, run.updates, run.agent.step))
        run.agent.act([1, 0, 0], deterministic=False)
        run.log({self.name: torch.tensor(run.iteration)})

    def on_evaluation(self, run, evaluation):
        self.events.append(("evaluation", run.steps, evaluation.returns.mean() == run.metrics["eval/return"]))

    def on_end(self, run):
        self.events.append(("end", run.steps, run.metrics[self.name], (run.path / "checkpoints").is_dir()))


def test_hooks_see_each_event_log_and_leave_training_alone(train):
    hook = Recorder()
    run = train("ppo-pendulum", SMALL["ppo"] | {"eval.every": 160}, hooks=[hook])
    assert hook.events == [
        ("start", 0, 0, 0, {}),
        ("iteration", 1, 80, 4, 80),
        ("evaluation", 160, True),
        ("iteration", 2, 160, 8, 160),
        ("evaluation", 240, True),
        ("iteration", 3, 240, 12, 240),
        ("end", 240, 3, True),
    ]
    assert [(row["step"], row["mine"]) for row in metrics(run) if "mine" in row] == [
        (80, 1),
        (160, 2),
        (240, 3),
    ]
    assert_identical(
        *(rlexp.load(each).model.state_dict() for each in (run, train("ppo-pendulum", SMALL["ppo"])))
    )


def test_a_recipe_names_hooks(train):
    run = train("ppo-pendulum", SMALL["ppo"] | {"hooks": [{"tests.test_hooks:Recorder": {"name": "theirs"}}]})
    assert metrics(run)[-1]["theirs"] == 3


@pytest.mark.parametrize("every", [0, 30])
def test_a_hook_stops_the_run_with_one_last_evaluation_and_checkpoint(train, every):
    class Enough(rlexp.Hook):
        def on_iteration_end(self, run):
            if run.updates >= 10:
                run.stop()

    run = train("sac-pendulum", SMALL["sac"] | {"eval.every": every, "checkpoint.every": 0}, hooks=[Enough()])
    assert (run.summary["status"], run.summary["steps"], rlexp.load(run).step) == ("finished", 30, 30)
    assert [row["step"] for row in metrics(run) if "eval/return" in row] == [30]


def test_a_hook_edits_the_frames_of_the_video(train):
    av = pytest.importorskip("av")

    class Whiten(rlexp.Hook):
        def on_frames(self, run, frames):
            frames[0] = 255

    class Trim(rlexp.Hook):
        def on_frames(self, run, frames):
            return frames[:2]

    run = train("ppo", SMALL["ppo"] | tiny("Painted") | {"eval.video": True}, hooks=[Whiten(), Trim()])
    with av.open(str(next(run.path.glob("media/episode-*.mp4")))) as video:
        shades = [np.mean(frame.to_ndarray(format="rgb24")) for frame in video.decode()]
    assert shades == pytest.approx([255, 5], abs=3)


def test_a_wrong_hook_is_refused(train):
    class Typo(rlexp.Hook):
        def on_iteration(self, run): ...

    with pytest.raises(rlexp.InputError, match="Did you mean 'on_iteration_end'"):
        train("ppo-pendulum", SMALL["ppo"], hooks=[Typo()])
    with pytest.raises(rlexp.InputError, match="instance of a subclass"):
        train("ppo-pendulum", SMALL["ppo"], hooks=[Recorder])


@pytest.mark.parametrize("fails", [False, True])
def test_a_run_frees_its_buffer_and_graphs_at_once_even_under_a_held_exception(train, fails):
    held, caught = [], []

    class Spy(rlexp.Hook):
        def on_iteration_end(self, run):
            held.append(weakref.ref(run.algorithm.buffer.rows["observation"].untyped_storage()))
            if fails:
                raise KeyError

    gc.collect()
    graphs = sum(issubclass(type(found), torch.fx.GraphModule) for found in gc.get_objects())
    try:
        train("ppo-pendulum", SMALL["ppo"], hooks=[Spy()])
    except KeyError as error:
        caught.append(error)
    assert len(caught) == fails and held[0]() is None
    assert sum(issubclass(type(found), torch.fx.GraphModule) for found in gc.get_objects()) == graphs


@pytest.mark.gpu
def test_cuda_memory_is_flat_from_run_to_run(train):
    usage = []
    for _ in range(8):
        train("sac-pendulum", SMALL["sac"] | {"device": "cuda"})
        usage.append((torch.cuda.memory_allocated(), torch.cuda.memory_reserved()))
    assert len(set(usage[4:])) == 1
