"""Simulators that step between two graphs, seen as one TorchRL env."""

import math
from typing import Any

import numpy as np
import torch
from tensordict import TensorDict
from torch import Tensor, nn

from rlexp.envs.base import BatchedEnv
from rlexp.envs.simulators import Sheet, Simulators, sheet_of
from rlexp.envs.spaces import Spaces


class HostEnv(BatchedEnv):
    """`advance` steps the simulators; the TorchRL step then only reads what that left in `staged`."""

    decoded: Tensor

    def __init__(self, simulators: Simulators, spaces: Spaces, seed: int, device: torch.device) -> None:
        super().__init__(spaces, simulators.count, device)
        self.simulators = simulators
        self.staged = nn.Module()
        for dtype, blank in simulators.tables.items():
            self.staged.register_buffer(dtype, torch.as_tensor(blank, device=device).clone())
        self.halted = False
        self.attach()
        self.register_buffer("decoded", self.action_spec.zero())
        self.start_afresh(seed)

    def attach(self) -> None:
        """Has the simulators write into `staged`, or into pinned copies of it. Needed whenever it moves."""
        on_host, staged = self.simulators.on_host, dict(self.staged.named_buffers())
        crossing = on_host and self.device.type == "cuda"
        written = {dtype: table.cpu().pin_memory() if crossing else table for dtype, table in staged.items()}
        self._transfers = [(staged[dtype], table) for dtype, table in written.items() if crossing]
        self.simulators.use_tables(
            {dtype: table.numpy() if on_host else table for dtype, table in written.items()}
        )

    def snapshot(self) -> list[dict[str, Any]] | None:
        entries = self.simulators.snapshot()
        if not all(entries):
            return None
        return [entry | {"actions": torch.from_numpy(entry["actions"].copy())} for entry in entries if entry]

    def restore(self, entries: list[dict[str, Any]] | None) -> bool:
        """Replays the episodes. Returns whether that leads to the observations that `staged` holds."""
        if entries is None:
            return False
        expected = {key: column.clone() for key, column in self._sheet().current.items()}
        self.simulators.restore([entry | {"actions": entry["actions"].numpy().copy()} for entry in entries])
        self._stage()
        return all(column.equal(expected[key]) for key, column in self._sheet().current.items())

    def start_afresh(self, *entropy: int) -> None:
        # Hashed, because seed + row would share streams with the next seed's run and with evaluation.
        self.simulators.reset(np.random.SeedSequence(entropy).generate_state(self.num_envs).tolist())
        self._stage()

    def submit(self, action: Tensor) -> None:
        self.decoded.copy_(self.decoder(action))

    def advance(self) -> None:
        """Steps every env with the submitted actions. Reading them is a host step's one device sync."""
        if self.halted:
            return
        if not self.simulators.on_host:
            self.simulators.step(self.decoder.to_tensor(self.decoded.nan_to_num()))
        # An env that raised at a NaN action would hide the fault that caused it, which `Health` reports.
        elif not math.isnan((decoded := self.decoded.cpu()).numpy().sum()):
            self.simulators.step(self.decoder.to_numpy(decoded))
            self._stage()

    def _stage(self) -> None:
        for staged, written in self._transfers:
            staged.copy_(written, non_blocking=True)

    def _sheet(self) -> Sheet:
        return sheet_of(self.spaces.views, dict(self.staged.named_buffers()))

    def _reset(self, tensordict: TensorDict | None) -> TensorDict:
        return self.restart(tensordict)

    def _step(self, tensordict: TensorDict) -> TensorDict:
        reached, _, reward, terminated, done = self._sheet()
        return self.pack(**reached, reward=reward, terminated=terminated > 0, done=done > 0)

    def restart(self, outcome: TensorDict) -> TensorDict:
        return self.pack(**self._sheet().current)
