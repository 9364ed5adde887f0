"""Adam with gradient clipping and a learning-rate schedule, with all of its state in tensors."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor, nn

from rlexp.recipe import AlgoSettings

BETA1, BETA2 = 0.9, 0.999
SCHEDULES: dict[str, Callable[[Tensor], Tensor]] = {
    "constant": torch.ones_like,
    "linear": lambda progress: 1 - progress,
    "cosine": lambda progress: (1 + (torch.pi * progress).cos()) / 2,
}


class Adam(nn.Module):
    """The moments are flat, so a step is a few large operations however many layers there are."""

    updates: Tensor
    total_updates: Tensor
    peak_lr: Tensor
    momentum: Tensor
    energy: Tensor

    def __init__(
        self, parameters: Iterable[Tensor], settings: AlgoSettings, total_updates: int, eps: float = 1e-8
    ) -> None:
        super().__init__()
        self.trained = tuple(parameter for parameter in parameters if parameter.requires_grad)
        self.sizes = [parameter.numel() for parameter in self.trained]
        self.schedule, self.max_grad_norm, self.eps = (
            SCHEDULES[settings.lr_schedule],
            settings.max_grad_norm,
            eps,
        )
        device = self.trained[0].device
        self.register_buffer("updates", torch.tensor(0, device=device))
        self.register_buffer("total_updates", torch.tensor(max(total_updates, 1), device=device))
        self.register_buffer("peak_lr", torch.tensor(settings.lr, device=device))
        self.register_buffer("momentum", torch.zeros(sum(self.sizes), device=device))
        self.register_buffer("energy", torch.zeros(sum(self.sizes), device=device))

    def descend(self, loss: Tensor) -> dict[str, Tensor]:
        """Takes one step down the loss. Returns the rate used and the gradient's norm before clipping."""
        gradients = torch.autograd.grad(
            loss, self.trained, materialize_grads=True
        )  # a user's net may skip some
        with torch.no_grad():
            gradient = torch.cat([part.reshape(-1) for part in gradients])
            norm = gradient.square().sum().sqrt()
            if self.max_grad_norm is not None:
                gradient = gradient * (self.max_grad_norm / (norm + 1e-6)).clamp(max=1)
            lr = self.peak_lr * self.schedule((self.updates / self.total_updates).clamp(max=1))
            self.updates.add_(1)
            self.momentum.lerp_(gradient, 1 - BETA1)
            self.energy.lerp_(gradient.square(), 1 - BETA2)
            spread = self.energy.sqrt() * (1 - BETA2**self.updates).rsqrt() + self.eps
            step = self.momentum * (lr / (1 - BETA1**self.updates)) / spread
            for parameter, part in zip(self.trained, step.split(self.sizes), strict=True):
                parameter.sub_(part.view_as(parameter))
        return {"lr": lr, "grad_norm": norm}
