import json
from pathlib import Path

import pytest
import torch
from torchrl.envs import EnvBase

from rlexp.accelerate import runner as runner_module
from rlexp.accelerate.capture import split_at_host
from rlexp.accelerate.plan import OnHost
from rlexp.accelerate.trace import trace
from rlexp.build import build_runner
from rlexp.errors import InputError
from tests.helpers import QUIET, SMALL, as_arguments, assert_identical, cli, everything

SHORT_EPISODES = {"env.kwargs.max_episode_steps": 7}
CASES = {
    "ppo": ("ppo-pendulum", SMALL["ppo"] | SHORT_EPISODES),
    "ppo-discrete-host": ("ppo-cartpole", SMALL["ppo"] | {"env.backend": "gymnasium"}),
    "sac": (
        "sac-pendulum",
        SMALL["sac"] | SHORT_EPISODES | {"buffer.size": 25, "algo.normalize_rewards": True},
    ),
    "ppo-discrete": ("ppo-cartpole", SMALL["ppo"]),
    "sac-host": ("sac-pendulum", SMALL["sac"] | SHORT_EPISODES | {"env.backend": "gymnasium"}),
}


def trained(build, case, speed, device="cpu"):
    algorithm = build(*CASES[case], device=device)
    runner = build_runner(algorithm, speed, print)
    assert runner.mode == speed
    for iteration in range(algorithm.iterations):
        runner.run(algorithm.plan(iteration))
    assert algorithm.optimizer.updates == algorithm.updates > 0
    assert algorithm.buffer.written == algorithm.iterations * algorithm.steps_per_iteration
    return everything(algorithm)


@pytest.mark.parametrize("case", CASES)
def test_traced_is_eager_bit_for_bit(build, case):
    assert_identical(trained(build, case, "traced"), trained(build, case, "eager"))


@pytest.mark.parametrize("case", ["ppo", "ppo-discrete-host", "sac"])
def test_compiled_agrees_with_eager_and_with_itself(build, case, monkeypatch):
    monkeypatch.setattr(runner_module, "MINOR_SHARE", 0)
    compiled = trained(build, case, "compiled")
    torch.testing.assert_close(compiled, trained(build, case, "eager"), rtol=1e-3, atol=1e-4)
    assert_identical(compiled, trained(build, case, "compiled"))


@pytest.mark.gpu
@pytest.mark.parametrize("speed", ["traced", "compiled"])
@pytest.mark.parametrize("case", CASES)
def test_cuda_graphs_agree_with_eager_and_advance_the_cursor(build, case, speed):
    fast = trained(build, case, speed, "cuda")
    assert all(tensor.is_cuda for tensor in fast.values())
    # The tolerance is TF32's; the running sums of diagnostics magnify it.
    eager = trained(build, case, "eager", "cuda")
    for state in (fast, eager):
        del state["diagnostics.sums"]
    torch.testing.assert_close(fast, eager, rtol=0.02, atol=0.02)


@pytest.mark.parametrize("case", ["ppo", "ppo-discrete", "sac"])
def test_graphs_for_another_device_hold_nothing_from_the_host(build, case, monkeypatch):
    """The meta device stands in for CUDA: it has no values to read, and shows any stray CPU tensor."""
    with monkeypatch.context() as building:  # TorchRL's constructors read values, before any graph
        building.setattr(EnvBase, "_reset_check_done", lambda *_: None)
        building.setattr(torch.Tensor, "__bool__", lambda self: self.is_meta or bool(self.item()))
        building.setattr(torch.Tensor, "is_set_to", lambda *_: False)
        algorithm = build(*CASES[case], device="meta")
    state = [*algorithm.state().values(), *algorithm.buffer.rows.values(True, True)]
    assert all(tensor.is_meta for tensor in state)
    for step in algorithm.workload():
        graph = trace(step, state)[0].graph
        assert not graph.find_nodes(op="get_attr")
        assert {str(node.kwargs["device"]) for node in graph.nodes if "device" in node.kwargs} <= {"meta"}


def test_a_tensor_outside_the_state_is_refused_instead_of_frozen():
    inside, outside = torch.zeros(1), torch.ones(3)
    with pytest.raises(RuntimeError, match=r"shape \(3,\) that is not part of the state"):
        trace(lambda: inside.add_(outside.sum()), [inside])


def test_cuda_graphs_end_at_host_steps_and_at_their_size_limit():
    host = OnHost(print)
    pieces = list(split_at_host((min, host, max, min, host, *[max] * 300)))
    assert pieces == [(min,), host, (max, min), host, (max,) * 256, (max,) * 44]


def test_auto_does_not_make_a_short_run_wait(build):
    assert build_runner(build(*CASES["ppo"]), "auto", print).mode == "traced"


def test_a_broken_compiler_is_an_error_only_when_asked_for(build, monkeypatch, capsys):
    def broken(*_):
        raise OSError("g++ failed\nfatal error: Python.h: No such file")

    monkeypatch.setattr(runner_module, "compile_graph", broken)
    assert build_runner(build("ppo-pendulum", {"steps": 1e8}), "auto", print).mode == "traced"
    assert "Python.h" in capsys.readouterr().out
    with pytest.raises(InputError, match=r"Python\.h"):
        build_runner(build(*CASES["ppo"]), "compiled", print)


def test_with_no_compiler_traced_works_and_compiled_says_why():
    arguments = ["run", "ppo-pendulum", *as_arguments(QUIET | SMALL["ppo"]), "--out", "a"]
    refused = cli(*arguments, "speed=compiled", CXX="/no/such/compiler")
    assert refused.returncode == 2 and "no C++ compiler" in refused.stderr
    assert cli(*arguments, CXX="/no/such/compiler").returncode == 0
    assert json.loads(Path("a/summary.json").read_text())["speed"] == "traced"
