"""Gymnasium envs, stepped on the host and staged for the training graph."""

from collections.abc import Sequence

import gymnasium as gym
import numpy as np
import torch
from tensordict import TensorDict
from torch import Tensor

from rlexp.envs.base import BatchedEnv
from rlexp.envs.spaces import Spaces


class HostEnv(BatchedEnv):
    """`advance` steps the simulators; the TorchRL step then only reads what that left in `staged`.

    A staged row holds an env's true next observation, the observation to act on (another one after
    a reset), the reward, `terminated` and `done`. One tensor means one transfer a step.
    """

    staged: Tensor
    decoded: Tensor

    def __init__(self, envs: Sequence[gym.Env], spaces: Spaces, seed: int, device: torch.device) -> None:
        super().__init__(spaces, len(envs), device)
        self.envs = envs
        self._widths = [spaces.observation_size, spaces.observation_size, 1, 1, 1]
        self._host = torch.zeros(len(envs), sum(self._widths), pin_memory=device.type == "cuda")
        self._columns = [column.numpy() for column in self._host.split(self._widths, -1)]
        self.register_buffer("staged", self._host.to(device))
        self.register_buffer("decoded", self.action_spec.zero())

        # Hashed, because seed + row would share streams with the next seed's run and with evaluation.
        seeds = np.random.SeedSequence(seed).generate_state(len(envs))
        for row, env in enumerate(envs):
            self._columns[1][row] = np.ravel(env.reset(seed=int(seeds[row]))[0])
        self.staged.copy_(self._host)

    def submit(self, action: Tensor) -> None:
        self.decoded.copy_(self.decoder(action))

    def advance(self) -> None:
        """Steps every env with the submitted actions. Reading them is the step's one device sync."""
        reached, current, rewards, terminations, dones = self._columns
        for row, (env, action) in enumerate(zip(self.envs, self.decoder.to_numpy(self.decoded), strict=True)):
            observation, rewards[row], terminated, truncated, _ = env.step(action)
            reached[row] = np.ravel(observation)
            terminations[row], dones[row] = terminated, terminated or truncated
            current[row] = np.ravel(env.reset()[0]) if terminated or truncated else reached[row]
        self.staged.copy_(self._host, non_blocking=True)

    def _reset(self, tensordict: TensorDict | None) -> TensorDict:
        return self.restart(tensordict)

    def _step(self, tensordict: TensorDict) -> TensorDict:
        observation, _, reward, terminated, done = self.staged.split(self._widths, -1)
        return self.pack(observation=observation, reward=reward, terminated=terminated > 0, done=done > 0)

    def restart(self, outcome: TensorDict) -> TensorDict:
        return self.pack(observation=self.staged.split(self._widths, -1)[1])
