import json
import os
import re
import subprocess
import sys
from pathlib import Path

import torch

import rlexp

ROOT = Path(__file__).parents[1]
QUIET = {
    "device": "cpu",
    "wandb.mode": "disabled",
    "eval.every": 0,
    "eval.episodes": 2,
    "eval.video": False,
    "critic.every": 0,
    "critic.episodes": 0,
}
SKETCH = {"critic.episodes": 2, "critic.resolution": 4, "critic.rollouts": 1, "critic.video": False}
SMALL = {
    "ppo": {"env.num_envs": 4, "algo.rollout": 20, "algo.epochs": 2, "algo.minibatches": 2, "steps": 240},
    "sac": {"env.num_envs": 2, "algo.net": [16, 16], "algo.batch_size": 16, "algo.warmup": 20, "steps": 60},
}
SMALL["td3"] = SMALL["sac"]


def tiny(name, **kwargs):
    return {"env.id": f"tests.tiny_envs:{name}-v0", "env.kwargs": kwargs}


def as_arguments(overrides):
    return [f"{key}={json.dumps(value)}" for key, value in overrides.items()]


def start_python(*arguments, **variables):
    """A variable given as None is removed."""
    path = os.pathsep.join([str(ROOT), *sys.path])
    environment = {k: v for k, v in (os.environ | {"PYTHONPATH": path} | variables).items() if v is not None}
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, *map(str, arguments)], env=environment, text=True, **pipes)


def python(*arguments, **variables):
    with start_python(*arguments, **variables) as process:
        try:
            stdout, stderr = process.communicate(timeout=240)
        finally:
            process.kill()
    stderr = re.sub(r".*TorchRL support for torch<.*\n.*\n", "", stderr)  # printed under torch 2.11
    return subprocess.CompletedProcess(arguments, process.returncode, stdout, stderr)


def cli(*arguments, **variables):
    return python("-m", "rlexp", *arguments, **variables)


def metrics(folder):
    return [json.loads(line) for line in Path(folder, "metrics.jsonl").read_text().splitlines()]


def run_steps(plan):
    for step in plan:
        step()


def everything(algorithm):
    """A copy of the whole state, with the buffer's filled rows."""
    filled = algorithm.buffer.rows[: int(algorithm.buffer.written)].flatten_keys()
    return {name: tensor.detach().clone() for name, tensor in (algorithm.state() | dict(filled)).items()}


def assert_identical(first, second):
    torch.testing.assert_close(dict(first), dict(second), rtol=0, atol=0)


def weights(run, seed=None):
    return rlexp.load(run, seed=seed).model.state_dict()


def untimed(run):
    return [{key: value for key, value in row.items() if not key.startswith("time/")} for row in metrics(run)]
