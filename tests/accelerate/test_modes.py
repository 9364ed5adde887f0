import json
from pathlib import Path

import pytest
import torch
from torchrl.envs import EnvBase

from rlexp.accelerate import runner as runner_module
from rlexp.accelerate.capture import split_at_host
from rlexp.accelerate.inductor import compile_for_gpu
from rlexp.accelerate.plan import OnHost
from rlexp.accelerate.trace import trace
from rlexp.algos import base
from rlexp.build import build_runner
from rlexp.data.ferry import CrossingFerry
from rlexp.errors import InputError
from tests.helpers import QUIET, SMALL, as_arguments, assert_identical, cli, everything, tiny

SHORT_EPISODES = {"env.kwargs.max_episode_steps": 7}
POINT = {"env.id": "tests.tensor_envs:Point"}
MIXED = tiny("Cue", observations="mixed", continuous=True)
EXTRACTOR = {"extractor.make": "tests.extractors:conv"}
CASES = {
    "ppo": ("ppo-pendulum", SMALL["ppo"] | SHORT_EPISODES),
    "ppo-discrete-host": ("ppo-cartpole", SMALL["ppo"] | {"env.backend": "gymnasium"}),
    "sac": (
        "sac-pendulum",
        SMALL["sac"] | SHORT_EPISODES | {"buffer.size": 25, "algo.normalize_rewards": True},
    ),
    "ppo-discrete": ("ppo-cartpole", SMALL["ppo"]),
    "sac-host": ("sac-pendulum", SMALL["sac"] | SHORT_EPISODES | {"env.backend": "gymnasium"}),
    "td3": ("td3-pendulum", SMALL["td3"] | SHORT_EPISODES | {"algo.noise": "ou", "algo.n_step": 3}),
    "sac-discrete": ("sac", SMALL["sac"] | {"env.id": "CartPole-v1", "algo.layer_norm": True}),
    "sac-gsde": ("sac-pendulum", SMALL["sac"] | {"algo.exploration": "gsde"}),
    "ppo-lattice": ("ppo", SMALL["ppo"] | POINT | {"algo.exploration": "lattice", "algo.noise_period": 3}),
    "sac-lattice": ("sac", SMALL["sac"] | POINT | {"algo.exploration": "lattice"}),
    "ppo-several": ("ppo", SMALL["ppo"] | tiny("Echo", actions="several")),
    "ppo-pixels": ("ppo", SMALL["ppo"] | MIXED | {"env.critic_observe": ["gear"]}),
    "td3-pixels": ("td3", SMALL["td3"] | MIXED | {"env.critic_observe": ["camera"], "env.workers": 1}),
    "sac-frozen": ("sac", SMALL["sac"] | MIXED | EXTRACTOR | {"extractor.frozen": True}),
    "ppo-extractor": ("ppo", SMALL["ppo"] | MIXED | EXTRACTOR),
    "sac-bfloat16": ("sac-pendulum", SMALL["sac"] | {"precision": "bfloat16"}),
    "ppo-torchrl": ("ppo", SMALL["ppo"] | {"env.id": "tests.tensor_envs:Signal"}),
    "sac-envpool": ("sac-pendulum", SMALL["sac"] | SHORT_EPISODES | {"env.backend": "envpool"}),
}
ON_GPU = [case for case in CASES if case != "sac-envpool"]


def trained(build, case, speed, device="cpu"):
    algorithm = build(*CASES[case], device=device)
    runner = build_runner([algorithm], speed, print)
    assert runner.mode == speed
    for iteration in range(algorithm.iterations):
        runner.run(algorithm.plan(iteration))
    assert algorithm.optimizer.updates == algorithm.updates > 0
    assert algorithm.buffer.written == algorithm.iterations * algorithm.steps_per_iteration
    return everything(algorithm)


@pytest.mark.parametrize("case", CASES)
def test_traced_is_eager_bit_for_bit(build, case):
    assert_identical(trained(build, case, "traced"), trained(build, case, "eager"))


@pytest.mark.parametrize("case", ["ppo", "sac-host", "td3", "ppo-pixels", "sac-frozen", "ppo-lattice"])
def test_a_buffer_on_another_device_changes_nothing(build, case, monkeypatch):
    direct = trained(build, case, "traced")
    monkeypatch.setattr(base, "ferry_between", CrossingFerry)
    ferried = trained(build, case, "traced")
    assert_identical({name: ferried[name] for name in direct}, direct)


@pytest.mark.gpu
@pytest.mark.parametrize("speed", ["eager", "traced", "compiled"])
@pytest.mark.parametrize("case", ["ppo", "sac-host", "td3-pixels"])
def test_a_host_buffer_is_pinned_and_costs_the_gpu_nothing(build, case, speed):
    recipe, overrides = CASES[case]
    peaks = []
    for size in (10**5, 10**6):
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        algorithm = build(
            recipe, overrides | {"buffer.device": "cpu", "buffer.size": size, "steps": size}, "cuda"
        )
        runner = build_runner([algorithm], speed, print)
        for iteration in range(20):
            runner.run(algorithm.plan(iteration))
        peaks.append(torch.cuda.max_memory_allocated() - before)
    assert algorithm.buffer.rows.device.type == "cpu" and algorithm.optimizer.updates > 0
    assert case == "ppo" or algorithm.buffer.rows["action"].is_pinned()
    assert peaks[1] <= peaks[0] + 1e6


COMPILED_IN_CI = ["ppo", "ppo-discrete-host", "sac"]


@pytest.mark.parametrize(
    "case", [pytest.param(case, marks=[] if case in COMPILED_IN_CI else pytest.mark.slow) for case in CASES]
)
def test_compiled_agrees_with_eager_and_with_itself(build, case):
    compiled = trained(build, case, "compiled")
    torch.testing.assert_close(compiled, trained(build, case, "eager"), rtol=1e-3, atol=1e-4)
    assert_identical(compiled, trained(build, case, "compiled"))


@pytest.mark.gpu
@pytest.mark.parametrize("speed", ["traced", "compiled"])
@pytest.mark.parametrize("case", ON_GPU)
def test_cuda_graphs_agree_with_eager_and_advance_the_cursor(build, case, speed):
    fast = trained(build, case, speed, "cuda")
    assert all(tensor.is_cuda for tensor in fast.values())
    # The tolerance is TF32's; the running sums of diagnostics magnify it.
    eager = trained(build, case, "eager", "cuda")
    for state in (fast, eager):
        del state["diagnostics.sums"]
    torch.testing.assert_close(fast, eager, rtol=0.02, atol=0.02)


@pytest.mark.parametrize(
    "case", ["ppo", "ppo-discrete", "sac", "td3", "sac-discrete", "sac-gsde", "ppo-lattice"]
)
def test_graphs_for_another_device_hold_nothing_from_the_host(build, case, monkeypatch):
    """The meta device stands in for CUDA: it has no values to read, and shows any stray CPU tensor."""
    with monkeypatch.context() as building:  # TorchRL's constructors read values, before any graph
        building.setattr(EnvBase, "_reset_check_done", lambda *_: None)
        building.setattr(torch.Tensor, "__bool__", lambda self: self.is_meta or bool(self.item()))
        building.setattr(torch.Tensor, "is_set_to", lambda *_: False)
        building.setattr(torch.Tensor, "any", lambda self: torch.tensor(False))
        algorithm = build(*CASES[case], device="meta")
    state = [*algorithm.state().values(), *algorithm.buffer.rows.values(True, True)]
    assert all(tensor.is_meta for tensor in state)
    for step in algorithm.workload():
        module, arguments = trace(step, state)
        graph = module.graph
        assert all(tensor.is_meta for tensor in arguments)
        assert case == "ppo-lattice" or not any(
            "constant" in node.name for node in graph.find_nodes(op="placeholder")
        )
        assert not graph.find_nodes(op="get_attr")
        assert {str(node.kwargs["device"]) for node in graph.nodes if "device" in node.kwargs} <= {"meta"}


def test_a_tensor_outside_the_state_is_an_argument_and_is_not_frozen():
    inside, outside = torch.zeros(1), torch.ones(3)
    graph, arguments = trace(lambda: inside.add_(outside.sum()), [inside])
    outside.fill_(2)
    graph(*arguments)
    assert inside.item() == 3 + 6


def test_the_gpus_way_of_compiling_draws_torchs_noise():
    """On CPU tensors, since only the kernels differ."""
    total = torch.zeros(4)
    step = compile_for_gpu(*trace(lambda: total.add_(torch.randn(4)), [total]))
    total.zero_()
    torch.manual_seed(0)
    step(), step()
    torch.manual_seed(0)
    assert total.equal(torch.randn(4) + torch.randn(4))


def test_cuda_graphs_end_at_host_steps_and_at_their_size_limit():
    host = OnHost(print)
    pieces = list(split_at_host((min, host, max, min, host, *[max] * 300)))
    assert pieces == [(min,), host, (max, min), host, (max,) * 256, (max,) * 44]


def test_auto_does_not_make_a_short_run_wait(build):
    assert build_runner([build(*CASES["ppo"])], "auto", print).mode == "traced"


def test_a_broken_compiler_is_an_error_only_when_asked_for(build, monkeypatch, capsys):
    def broken(*_):
        raise OSError("g++ failed\nfatal error: Python.h: No such file")

    monkeypatch.setattr(runner_module, "compile_for_cpu", broken)
    assert build_runner([build("ppo-pendulum", {"steps": 1e8})], "auto", print).mode == "traced"
    assert "Python.h" in capsys.readouterr().out
    with pytest.raises(InputError, match=r"Python\.h"):
        build_runner([build(*CASES["ppo"])], "compiled", print)


def test_with_no_compiler_traced_works_and_compiled_says_why():
    arguments = ["run", "ppo-pendulum", *as_arguments(QUIET | SMALL["ppo"]), "--out", "a"]
    refused = cli(*arguments, "speed=compiled", CXX="/no/such/compiler")
    assert refused.returncode == 2 and "no C++ compiler" in refused.stderr
    assert cli(*arguments, CXX="/no/such/compiler").returncode == 0
    assert json.loads(Path("a/summary.json").read_text())["speed"] == "traced"
