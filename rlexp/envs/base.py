"""What the tensor and host envs share: TorchRL specs and the layout of a step."""

from typing import Any

import torch
from tensordict import TensorDict
from torch import Tensor
from torchrl.data import Categorical, Composite, Unbounded
from torchrl.envs import EnvBase

from rlexp.envs.actions import ActionDecoder
from rlexp.envs.spaces import Spaces


class BatchedEnv(EnvBase):
    """A batch of envs that restarts finished episodes itself, with no branch on `done`."""

    def __init__(self, spaces: Spaces, num_envs: int, device: torch.device) -> None:
        super().__init__(device=device, batch_size=[num_envs])
        self.spaces = spaces
        self.num_envs = num_envs
        self.decoder = ActionDecoder(spaces.actions).to(device)
        batch = (num_envs,)
        flag = Categorical(2, (*batch, 1), dtype=torch.bool)
        columns = {
            name: Unbounded((*batch, width), dtype=getattr(torch, dtype))
            for name, (dtype, width) in spaces.columns.items()
        }
        self.observation_spec = Composite(columns, shape=batch)
        actions, shape = spaces.actions, (*batch, *spaces.actions.agent_shape)
        self.action_spec = Categorical(max(actions.counts), shape) if actions.discrete else Unbounded(shape)
        self.reward_spec = Unbounded((*batch, 1))
        self.done_spec = Composite(done=flag, terminated=flag.clone(), shape=batch)

    def restart(self, outcome: TensorDict) -> TensorDict:
        """What the policy sees next: the outcome's state, or a new episode's where it is done."""
        raise NotImplementedError

    def step_and_maybe_reset(self, tensordict: TensorDict) -> tuple[TensorDict, TensorDict]:
        # The stock method asks `done.any()` on the host, which no graph can hold.
        tensordict["next"] = outcome = self._step(tensordict)
        return tensordict, self.restart(outcome)

    def pack(self, **entries: Tensor) -> TensorDict:
        return TensorDict(entries, self.batch_size, device=self.device)

    def _set_seed(self, seed: Any) -> None:
        raise NotImplementedError("rlexp's envs are seeded when they are made")
