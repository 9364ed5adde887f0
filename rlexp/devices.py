"""Device names as recipes spell them."""

import re

import torch

from rlexp.errors import InputError


def choose_device(name: str, setting: str = "device") -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cpu":
        return torch.device("cpu")
    if not (cuda := re.fullmatch(r"cuda(?::(\d+))?", name)):
        raise InputError(f"{setting}={name!r}: should be auto, cpu, cuda or cuda:N.")
    if int(cuda[1] or 0) >= (count := torch.cuda.device_count()):
        raise InputError(
            f"{setting}={name}, but torch sees {count or 'no'} CUDA devices. Set {setting}=auto."
        )
    return torch.device("cuda", int(cuda[1] or torch.cuda.current_device()))


def multiplies_bfloat16() -> bool:
    """Whether this CPU does so in hardware."""
    return any(present for name, present in torch.cpu.get_capabilities().items() if "bf16" in name)
