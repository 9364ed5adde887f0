"""Simulators that step between two graphs, seen as one TorchRL env."""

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
        self._transfers: list[tuple[Tensor, Tensor]] = []
        tables = {}
        for dtype, blank in simulators.tables.items():
            staged = written = torch.as_tensor(blank, device=device)
            if simulators.on_host and device.type == "cuda":
                written = staged.cpu().pin_memory()
                self._transfers.append((staged, written))
            self.staged.register_buffer(dtype, staged)
            tables[dtype] = written.numpy() if simulators.on_host else written
        simulators.use_tables(tables)
        self.register_buffer("decoded", self.action_spec.zero())
        self.start_afresh(seed)

    def start_afresh(self, *entropy: int) -> None:
        # Hashed, because seed + row would share streams with the next seed's run and with evaluation.
        self.simulators.reset(np.random.SeedSequence(entropy).generate_state(self.num_envs).tolist())
        self._stage()

    def submit(self, action: Tensor) -> None:
        self.decoded.copy_(self.decoder(action))

    def advance(self) -> None:
        """Steps every env with the submitted actions. Reading them is a host step's one device sync."""
        convert = self.decoder.to_numpy if self.simulators.on_host else self.decoder.to_tensor
        self.simulators.step(convert(self.decoded))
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
