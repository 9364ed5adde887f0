"""Carries batches between the buffer and the networks, which need not be on one device."""

from collections.abc import Callable

import torch
from tensordict import TensorDict
from torch import nn

from rlexp.accelerate.plan import OnHost, Plan, Step
from rlexp.seeding import random_state_kept

Pick = Callable[[], TensorDict]
Use = Callable[[TensorDict], None]


class Ferry(nn.Module):
    """On one device there is nothing to carry, and the buffer's work is part of the graph."""

    def fetching(self, pick: Pick, use: Use) -> Plan:
        """The steps that hand what `pick` reads from the buffer to `use`."""
        return (lambda: use(pick()),)

    def sending(self, example: TensorDict, put: Use) -> tuple[Use, Plan]:
        """A function for a step to call in place of `put`, and the steps that must follow that step."""
        return put, ()

    def at_buffer(self, step: Step) -> Step:
        """A step that touches nothing but tensors on the buffer's device."""
        return step


class CrossingFerry(Ferry):
    """Graphs touch only fixed batches on the networks' device, which host steps fill and empty."""

    def __init__(self, device: torch.device, buffer_device: torch.device) -> None:
        super().__init__()
        self.device, self.buffer_device = device, buffer_device

    def fetching(self, pick: Pick, use: Use) -> Plan:
        with random_state_kept():
            inbox = self._berth(pick())
        deliver = (
            _Prefetch(inbox)
            if self.device.type == "cuda" and self.buffer_device.type == "cpu"
            else inbox.update_
        )
        return OnHost(lambda: deliver(pick())), lambda: use(inbox.copy())

    def sending(self, example: TensorDict, put: Use) -> tuple[Use, Plan]:
        outbox = self._berth(example)

        def send(batch: TensorDict) -> None:
            outbox.update_(batch.select(*outbox.keys(True, True), strict=False))

        return send, (OnHost(lambda: put(outbox.to(self.buffer_device))),)

    def at_buffer(self, step: Step) -> Step:
        return OnHost(step)

    def _berth(self, example: TensorDict) -> TensorDict:
        berth = example.apply(
            lambda tensor: tensor.new_zeros(tensor.shape, device=self.device), device=self.device
        )
        for tensor in berth.values(True, True):
            self.register_buffer(f"berth{len(self._buffers)}", tensor, persistent=False)
        return berth


class _Prefetch:
    """Uploads a batch on a stream of its own, while the GPU still works on the batch before it."""

    def __init__(self, inbox: TensorDict) -> None:
        self._inbox, self._landing, self._dock = inbox, inbox.clone(), inbox.cpu().pin_memory()
        self._stream, self._arrived, self._taken = torch.cuda.Stream(), torch.cuda.Event(), torch.cuda.Event()
        self._taken.record()

    def __call__(self, batch: TensorDict) -> None:
        self._arrived.synchronize()  # the dock is free again, and the host stays one batch ahead
        self._dock.update_(batch)
        with torch.cuda.stream(self._stream):
            self._taken.wait()
            for key, landing in self._landing.items(True, True):
                landing.copy_(self._dock[key], non_blocking=True)
            self._arrived.record()
        self._arrived.wait()
        self._inbox.update_(self._landing)
        self._taken.record()


def ferry_between(device: torch.device, buffer_device: torch.device) -> Ferry:
    return Ferry() if device == buffer_device else CrossingFerry(device, buffer_device)
