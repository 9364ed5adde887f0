"""Notes, on the device, the first step at which anything stopped being finite."""

import torch
from tensordict import TensorDict
from torch import Tensor, nn

NEVER = 2**62
FAULTS = (
    "The env gave a NaN or infinite observation at step {:,}.",
    "The env gave a NaN or infinite reward at step {:,}.",
    "The loss became NaN or infinite at step {:,}. Try a lower algo.lr, or set algo.max_grad_norm.",
)


class Health(nn.Module):
    steps: Tensor
    first_faults: Tensor

    def __init__(self, observed: list[str]) -> None:
        super().__init__()
        self.observed = observed
        self.register_buffer("steps", torch.tensor(0))
        self.register_buffer("first_faults", torch.full((len(FAULTS),), NEVER))

    def watch_transitions(self, batch: TensorDict) -> None:
        self.steps.add_(len(batch))
        observations = torch.cat([side[key] for side in (batch, batch["next"]) for key in self.observed], -1)
        self._note(self.first_faults[:2], torch.stack([observations.sum(), batch["next", "reward"].sum()]))

    def watch_loss(self, loss: Tensor) -> None:
        self._note(self.first_faults[2], loss.detach())

    def fault(self) -> str | None:
        """The earliest one. Reading it waits for the device."""
        step, kind = min((step, kind) for kind, step in enumerate(self.first_faults.tolist()))
        return None if step == NEVER else FAULTS[kind].format(step)

    def _note(self, first: Tensor, sums: Tensor) -> None:
        first.copy_(torch.where(sums.abs() < torch.inf, first, first.minimum(self.steps)))
