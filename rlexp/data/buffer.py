"""A ring of transitions in TorchRL's `LazyTensorStorage`.

TorchRL's own writer and sampler keep their cursor in a Python integer, which a graph would freeze.
"""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from tensordict import TensorDict
from torch import Tensor, nn
from torchrl.data import LazyTensorStorage

from rlexp.devices import choose_device
from rlexp.errors import InputError

GPU_SHARE = 0.8  # of the free memory; networks and graphs need the rest
CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


class RingBuffer(nn.Module):
    written: Tensor

    def __init__(self, example: TensorDict, capacity: int) -> None:
        """`example` is one row, on the device that the buffer is to live on."""
        super().__init__()
        self.capacity, self.device, self.bytes = capacity, example.device, capacity * example.bytes()
        self.storage = LazyTensorStorage(capacity, device=self.device)
        self.storage.set(slice(0, capacity), example.expand(capacity))
        self.register_buffer("written", torch.tensor(0, device=self.device))
        self._pinned: list[Tensor] = []

    @property
    def rows(self) -> TensorDict:
        """The storage's own tensors, filled or not."""
        return self.storage._storage

    def pin(self) -> None:
        """Locks the rows where they lie. `pin_memory` would copy them, and round each up to a power of 2."""
        for column in (column for column in self.rows.values(True, True) if column.nbytes >= 2**20):
            torch.cuda.check_error(
                int(torch.cuda.cudart().cudaHostRegister(column.data_ptr(), column.nbytes, 0))
            )
            self._pinned.append(column)

    def close(self) -> None:
        """Frees the rows, even if a traceback still refers to the buffer."""
        while self._pinned:
            torch.cuda.cudart().cudaHostUnregister(self._pinned.pop().data_ptr())
        self.storage = None

    def extend(self, batch: TensorDict) -> None:
        self[(self.written + torch.arange(len(batch), device=self.device)) % self.capacity] = batch
        self.written.add_(len(batch))

    def sample_rows(self, count: int) -> Tensor:
        """Indices of filled rows, uniformly and with replacement."""
        # float64, because float32 cannot reach every row of a buffer beyond 16 million.
        uniform = torch.rand(count, dtype=torch.float64, device=self.device)
        return (uniform * self.written.clamp(max=self.capacity)).long()

    def spread(self, count: int, key: str, dims: Sequence[int]) -> np.ndarray:
        """Some numbers of up to `count` filled rows, chosen without touching the run's random stream."""
        filled = min(int(self.written), self.capacity)
        chosen = np.random.default_rng(int(self.written)).choice(filled, min(count, filled), replace=False)
        return self.rows[key][torch.from_numpy(chosen)[:, None], torch.tensor(dims, dtype=torch.long)].numpy(
            force=True
        )

    def __getitem__(self, index: Tensor) -> TensorDict:
        return self.storage.get(index)

    def __setitem__(self, index: Tensor, batch: TensorDict) -> None:
        """Writes the entries that rows have, and ignores the batch's others."""
        self.storage.set(index, batch.select(*self.rows.keys(True, True), strict=False), set_cursor=False)


def place_buffer(
    asked: str, device: torch.device, row_bytes: int, capacity: int, sized_by: str
) -> torch.device:
    """Where the rows go: for `auto`, beside the networks if they fit there, and otherwise on the host."""
    needed = row_bytes * capacity
    if asked == "auto":
        place = device if needed <= room_on(device) else torch.device("cpu")
    else:
        place = device if asked == device.type else choose_device(asked, "buffer.device")
    if needed > (room := room_on(place)):
        elsewhere = ", or set buffer.device=cpu" if place.type == "cuda" else ""
        raise InputError(
            f"The buffer needs {needed / 1e9:,.1f} GB for {capacity:,} transitions, and {place} has room for "
            f"{room / 1e9:,.1f} GB. Lower {sized_by}{elsewhere}."
        )
    return place


def room_on(device: torch.device) -> float:
    if device.type == "cuda":
        return GPU_SHARE * torch.cuda.mem_get_info(device)[0]
    installed = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    limit = CONTAINER_LIMIT.read_text().strip() if CONTAINER_LIMIT.exists() else "max"
    return installed if limit == "max" else min(installed, int(limit))
