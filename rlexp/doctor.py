"""Checks what rlexp needs from this machine, and says how to mend what is missing."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from importlib.util import find_spec
from typing import Any, Literal, NamedTuple

from rlexp.child import Child, calling

PATIENCE_SECONDS = 120


class Finding(NamedTuple):
    """`absent` is an option that this machine does without; `broken` is one that ought to work."""

    status: Literal["ok", "absent", "broken"]
    message: str


def _gpu() -> Finding:
    import torch

    if torch.cuda.is_available():
        torch.ones(1, device="cuda").sum().item()
        return Finding("ok", f"{torch.cuda.get_device_name()}, with torch {torch.__version__}.")
    if not shutil.which("nvidia-smi"):
        return Finding("absent", "No NVIDIA driver, so runs use the CPU. In Docker, add --gpus all.")
    if torch.version.cuda is None:
        return Finding("broken", f"torch {torch.__version__} is a CPU build. Install a CUDA build of torch.")
    return Finding(
        "broken",
        f"torch cannot use the GPU. It needs a driver for CUDA {torch.version.cuda}, and a visible device.",
    )


def _compiler() -> Finding:
    import torch

    from rlexp.accelerate.inductor import missing_compiler
    from rlexp.accelerate.runner import Member, Runner
    from rlexp.devices import choose_device

    if obstacle := missing_compiler(device := choose_device("auto")):
        return Finding("absent", f"Runs will be slower, because {obstacle}.")
    number = torch.ones(1, device=device)

    def triple() -> None:
        number.mul_(3)

    Runner([Member({triple: 1}, [number], [])], "compiled", lambda _: None).run((triple, triple))
    return (
        Finding("ok", f"Inductor compiles for {device}.")
        if number.item() == 9
        else Finding("broken", "Inductor's code gives a wrong result.")
    )


def _rendering(env_id: str) -> Finding:
    from rlexp.envs.headless import choose_renderers

    choose_renderers()
    if env_id.startswith("Hopper") and not find_spec("mujoco"):
        return Finding("absent", "Not installed: pip install 'rlexp[mujoco]'.")
    import gymnasium as gym

    from rlexp.envs.in_process import EnvMaker

    with closing(EnvMaker(gym.spec(env_id), {}, [])(render=True)) as env:
        env.reset(seed=0)
        frame: Any = env.render()
    return (
        Finding("ok", f"{env_id} renders.")
        if frame.std() > 0
        else Finding("broken", f"{env_id} renders blank frames.")
    )


def _wandb() -> Finding:
    from rlexp.tracking.wandb import configured_mode

    mode, problem = configured_mode()
    if problem:
        return Finding("absent", f"Runs log offline ({problem}). Run `wandb login`, or set WANDB_API_KEY.")
    return Finding(
        "ok", "Credentials found; they were not sent anywhere." if mode == "online" else f"Set to {mode}."
    )


CHECKS: dict[str, tuple[Callable[[], Finding], str]] = {
    "GPU": (_gpu, "Check the driver with nvidia-smi, or set device=cpu."),
    "Compiler": (_compiler, "Install g++ and Python's headers (apt-get install g++ python3-dev)."),
    "Videos": (
        partial(_rendering, "Pendulum-v1"),
        "Reinstall pygame: pip install 'gymnasium[classic-control]'.",
    ),
    "MuJoCo videos": (
        partial(_rendering, "Hopper-v5"),
        "Unset MUJOCO_GL, and apt-get install libegl1 libgl1 libgl1-mesa-dri.",
    ),
    "W&B": (_wandb, "Run `wandb login`, or set wandb.mode=offline."),
}


def examine_machine() -> Iterator[tuple[str, Finding]]:
    """Each check has a process of its own, because a broken driver can abort or hang the one it is in."""
    for name, (check, remedy) in CHECKS.items():
        with closing(Child(name, calling)) as child:
            try:
                child.send(check)
                hung = Finding("broken", f"No answer in {PATIENCE_SECONDS} s. {remedy}")
                finding = child.receive() if child.answered(PATIENCE_SECONDS) else hung
            except RuntimeError as error:
                lines = str(error).strip().splitlines()
                cause = next((line for line in reversed(lines) if "error" in line.lower()), lines[-1]).strip()
                finding = Finding("broken", f"{cause.rstrip('.')}. {remedy}")
        yield name, finding
