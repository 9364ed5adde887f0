"""Drives TorchRL's `Collector` one step at a time, with the env's state in tensors that never move."""

from collections.abc import Callable

import torch
from tensordict import TensorDict
from torch import nn
from torchrl.collectors import Collector

from rlexp.accelerate.plan import OnHost, Plan
from rlexp.data.statistics import EpisodeStatistics
from rlexp.envs.base import BatchedEnv
from rlexp.envs.host import HostEnv

Policy = Callable[[TensorDict], TensorDict]
Store = Callable[[TensorDict], None]


class Experience(nn.Module):
    """One batch of envs, where each of them stands, and the statistics of their episodes."""

    def __init__(self, env: BatchedEnv, gamma: float) -> None:
        super().__init__()
        self.env = env
        self.episodes = EpisodeStatistics(env.num_envs, gamma).to(env.device)
        self.standing = nn.Module()
        for name, tensor in env.reset().exclude(*env.done_keys).items():
            self.standing.register_buffer(name, tensor.clone())

    def begin_again(self) -> None:
        """After the envs have been reset from outside. The episodes that this cut short are not counted."""
        self._view(self.standing).update_(self.env.reset().exclude(*self.env.done_keys))
        self.episodes.abandon()

    def blank_step(self) -> TensorDict:
        """One env's transition of zeros, as a batch, with what every algorithm stores."""
        columns = list(self.env.spaces.columns)
        outcome = [("next", key) for key in (*columns, "reward", "done", "terminated")]
        return self.env.fake_tensordict()[:1].select(*columns, "action", *outcome)

    def collection(self, policy: Policy, store: Store) -> Plan:
        """The steps that move every env on once under `policy` and hand the transitions to `store`.

        Each transition has its true next observation and the episode's `discounted_return` so far.
        """
        if not isinstance(self.env, HostEnv):
            return (self._gatherer(policy, store),)

        # The simulators step between two graphs, so the policy's choice waits in buffers.
        env, waiting = self.env, nn.Module()
        self.add_module(f"waiting{len(self._modules)}", waiting)
        for name, tensor in self._decide(policy).items():
            waiting.register_buffer(name, torch.zeros(tensor.shape, dtype=tensor.dtype, device=tensor.device))

        def act() -> None:
            decision = self._decide(policy)
            self._view(waiting).update_(decision)
            env.submit(decision["action"])

        def recall(carrier: TensorDict) -> TensorDict:
            return carrier.update(self._view(waiting))

        return act, OnHost(env.advance), self._gatherer(recall, store)

    def _gatherer(self, policy: Policy, store: Store) -> Callable[[], None]:
        collector = Collector(
            self.env,
            policy,
            frames_per_batch=self.env.num_envs,
            track_traj_ids=False,
            use_buffers=False,
            no_cuda_sync=True,
            trust_policy=True,
            auto_register_policy_transforms=False,
        )

        @torch.no_grad()
        def collect() -> None:
            collector._carrier = self._view(self.standing)
            batch = collector.rollout()[:, 0]
            batch["discounted_return"] = self.episodes.record(batch["next", "reward"], batch["next", "done"])
            store(batch)
            self._view(self.standing).update_(collector._carrier)

        return collect

    @torch.no_grad()
    def _decide(self, policy: Policy) -> TensorDict:
        return policy(self._view(self.standing)).select("action", "action_log_prob", strict=False)

    def _view(self, holder: nn.Module) -> TensorDict:
        return self.env.pack(**dict(holder.named_buffers()))
