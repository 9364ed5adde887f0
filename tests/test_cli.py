import gc
import json
import os
import pty
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
import yaml

import rlexp
from tests.helpers import QUIET, ROOT, SKETCH, SMALL, as_arguments, cli, python, start_python

FORMAT_1 = ROOT / "tests/runs/format-1"
RUN = ["run", "ppo-pendulum", *as_arguments(QUIET | SMALL["ppo"]), "--out", "a"]


def test_list_names_every_recipe():
    names = [line.split()[0] for line in cli("list").stdout.splitlines()]
    assert names == sorted(path.stem for path in (ROOT / "experiments").glob("*.yaml"))


def test_show_prints_the_resolved_recipe():
    shown = yaml.safe_load(cli("show", "sac-pendulum", "algo.lr=1e-5", "algo.net=[8,8]").stdout)
    assert (shown["algo"]["lr"], shown["algo"]["net"], shown["algo"]["tau"]) == (1e-5, [8, 8], 0.005)


@pytest.mark.parametrize("command", [["--help"], ["list"], ["show", "ppo"], ["compare", FORMAT_1]])
def test_quick_commands_do_not_import_torch(command):
    imports = python("-X", "importtime", "-m", "rlexp", *command).stderr
    assert "typer" in imports and not re.search(r"\| +torch$", imports, re.MULTILINE)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "ppo-pendlum"], "'ppo-pendulum'"),
        (["run", "ppo-pendulum", "algo.epoch=3"], "'algo.epochs'"),
        (["run", "ppo", "env.id=Cartpole-v1"], "'CartPole-v1'"),
        (["eval", "nowhere"], "not a run folder"),
        (["resume", "x" * 300], "not a run folder"),
        (["critic", "~nobody-here/a"], "not a run folder"),
        (["export", "nowhere", "--out", "a.onnx"], "not a run folder"),
        (["compare", "nowhere"], "no run folder"),
        (["sweep", "nowhere.yaml"], "Cannot read nowhere.yaml"),
        (["run", "ppo-pendulum", "device=cuda:99"], "device=auto"),
    ],
)
def test_wrong_input_gets_exit_2_and_one_line(arguments, message):
    result = cli(*arguments)
    assert (result.returncode, result.stdout) == (2, "")
    (line,) = result.stderr.splitlines()
    assert message in line


def test_run_then_eval(tmp_path):
    result = cli(
        *RUN, *as_arguments(SKETCH), "--algo.lr=0.01", "--algo.max_grad_norm=None", "--algo.net=[8, 8]"
    )
    assert (result.returncode, result.stderr) == (0, "")
    assert "step 240 of 240" in result.stdout and "\x1b" not in result.stdout
    assert str(tmp_path / "a/media") in result.stdout.splitlines()[-1]

    algo = rlexp.load("a").recipe.algo  # as a W&B sweep agent set it
    assert (algo.lr, algo.max_grad_norm, algo.net) == (0.01, None, [8, 8])

    report = json.loads(cli("eval", "a", "--episodes", 3, "--video", "--json").stdout)
    assert report["returns"] == pytest.approx(rlexp.evaluate(rlexp.load("a"), 3).returns)
    assert Path(report["video"]).stat().st_size > 1000


def test_a_terminal_gets_a_progress_bar():
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "PYTHONPATH": os.pathsep.join(sys.path), "LANG": "C.UTF-8"}
    with subprocess.Popen([sys.executable, "-m", "rlexp", *RUN, "steps=800"], stdout=theirs, env=environment):
        os.close(theirs)
        screen = b""
        with suppress(OSError):  # how Linux ends a terminal's output
            while chunk := os.read(ours, 4096):
                screen += chunk
    os.close(ours)
    assert all(part in screen.decode() for part in ("━", "100%", "return -", "steps/s", "left"))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_the_run_with_a_checkpoint(number):
    with start_python("-m", "rlexp", *RUN, "steps=40_000", "checkpoint.every=0") as process:
        next(line for line in process.stdout if line.startswith("step "))
        process.send_signal(number)
        _, errors = process.communicate(timeout=10)
    summary = json.loads(Path("a/summary.json").read_text())
    assert (process.returncode, summary["status"]) == (128 + number, "interrupted")
    assert rlexp.load("a").step == summary["steps"] < 40_000 and not errors.strip()


def test_the_doctor_finds_what_works_and_says_how_to_mend_the_rest(tmp_path):
    unknown = {"HOME": str(tmp_path), "NETRC": str(tmp_path / "netrc"), "WANDB_MODE": None}
    result = cli("doctor", CXX="/no/such/compiler", MUJOCO_GL="nonsense", CUDA_VISIBLE_DEVICES="", **unknown)
    found = {line[:14].strip(): line[15:] for line in result.stdout.splitlines()}
    assert result.returncode == 1 and found["Videos"].startswith("ok")
    assert "install g++" in found["Compiler"] and "wandb login" in found["W&B"]
    assert found["MuJoCo videos"].startswith("broken") and "Unset MUJOCO_GL" in found["MuJoCo videos"]


UNCLOSED = """
import gc, rlexp

class Notes(rlexp.Hook):
    def on_start(self, run):
        self.itself, self.file = self, open("notes", "w")
        self.file.write(f"{gc.get_freeze_count() > 100_000} {any(each is self for each in gc.get_objects())}")
"""


def test_the_command_line_spares_the_collector_torch_and_still_collects_a_users_objects(tmp_path):
    (tmp_path / "unclosed.py").write_text(UNCLOSED)
    cli(*RUN, "hooks=[unclosed:Notes]")
    assert (tmp_path / "notes").read_text() == "True True"


def test_the_python_api_freezes_nothing(tmp_path):
    before = gc.get_freeze_count()
    rlexp.run("ppo-pendulum", QUIET | SMALL["ppo"], out=tmp_path / "a")
    assert gc.get_freeze_count() == before
