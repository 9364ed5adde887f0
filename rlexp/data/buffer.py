"""A ring of transitions in TorchRL's `LazyTensorStorage`.

TorchRL's own writer and sampler keep their cursor in a Python integer, which a graph would freeze.
"""

import os

import torch
from tensordict import TensorDict
from torch import Tensor, nn
from torchrl.data import LazyTensorStorage

from rlexp.errors import InputError


class RingBuffer(nn.Module):
    written: Tensor

    def __init__(self, example: TensorDict, capacity: int, sized_by: str) -> None:
        """`example` is one row; `sized_by` names the settings to change if the rows cannot fit."""
        super().__init__()
        self.capacity, self.device = capacity, example.device
        needed, available = capacity * example.bytes(), _memory(self.device)
        if needed > available:
            raise InputError(
                f"The buffer needs {needed / 1e9:,.1f} GB for {capacity:,} transitions, and {self.device} "
                f"has {available / 1e9:,.1f} GB. Lower {sized_by}."
            )
        self.storage = LazyTensorStorage(capacity, device=self.device)
        self.storage.set(slice(0, capacity), example.expand(capacity))
        self.register_buffer("written", torch.tensor(0, device=self.device))

    @property
    def rows(self) -> TensorDict:
        """The storage's own tensors, filled or not."""
        return self.storage._storage

    def extend(self, batch: TensorDict) -> None:
        self[(self.written + torch.arange(len(batch), device=self.device)) % self.capacity] = batch
        self.written.add_(len(batch))

    def sample(self, count: int) -> TensorDict:
        """Filled rows, uniformly and with replacement."""
        # float64, because float32 cannot reach every row of a buffer beyond 16 million.
        uniform = torch.rand(count, dtype=torch.float64, device=self.device)
        return self[(uniform * self.written.clamp(max=self.capacity)).long()]

    def __getitem__(self, index: Tensor) -> TensorDict:
        return self.storage.get(index)

    def __setitem__(self, index: Tensor, batch: TensorDict) -> None:
        """Writes the entries that rows have, and ignores the batch's others."""
        self.storage.set(index, batch.select(*self.rows.keys(True, True), strict=False), set_cursor=False)


def _memory(device: torch.device) -> float:
    if device.type == "cuda":
        return torch.cuda.get_device_properties(device).total_memory
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
