"""What the training loop needs from an algorithm."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable

import torch
from tensordict import TensorDict
from tensordict.nn import TensorDictModule
from torch import Tensor, nn
from torchrl.modules import ProbabilisticActor

from rlexp.accelerate.plan import Plan, Step
from rlexp.algos.model import Model
from rlexp.data.buffer import RingBuffer, place_buffer
from rlexp.data.collector import Experience
from rlexp.data.ferry import Ferry, ferry_between
from rlexp.data.health import Health
from rlexp.data.statistics import Averages
from rlexp.nn.distributions import ActionDistribution
from rlexp.nn.exploration import Explorer
from rlexp.nn.optimizer import Adam
from rlexp.recipe import Recipe

SPARE_BYTES = 2**28


class Algorithm(nn.Module, ABC):
    """Training as a plan of steps. A step takes nothing, returns nothing and reads no tensor on the host.

    All that a step may change is a parameter, a registered buffer or a row of `buffer`.
    """

    buffer: RingBuffer
    ferry: Ferry
    diagnostics: Averages
    steps_per_iteration: int
    iterations: int
    warmup_iterations: int = 0
    update_batch: int

    def __init__(self, recipe: Recipe, model: Model, experience: Experience, explorer: Explorer) -> None:
        super().__init__()
        self.model, self.experience = model, experience
        self.device, self.num_envs = experience.env.device, recipe.env.num_envs
        self.explorer = explorer.to(self.device)
        self.health = Health([view.key for view in model.spaces.views]).to(self.device)

    @abstractmethod
    def plan(self, iteration: int) -> Plan:
        """The steps of one iteration, counted from 0."""

    @abstractmethod
    def workload(self) -> Counter[Step]:
        """About how many times the whole run calls each step. Every step that a plan may hold is there."""

    @abstractmethod
    def updates_before(self, iteration: int) -> int: ...

    @property
    def updates(self) -> int:
        return self.updates_before(self.iterations)

    def state(self) -> dict[str, Tensor]:
        """Every tensor that steps read or write, apart from the buffer's rows."""
        return {**dict(self.named_parameters()), **dict(self.named_buffers())}

    def drain_metrics(self) -> dict[str, float]:
        averages = [module.drain() for module in self.modules() if isinstance(module, Averages)]
        return {f"train/{name}": value for drained in averages for name, value in drained.items()}

    def make_buffer(self, recipe: Recipe, needed: int, most: int, sized_by: str, **extras: Tensor) -> None:
        """Sets `buffer` and `ferry`. A row holds a transition, and whatever `extras` are examples of."""
        with torch.no_grad():
            row = self.condensed(self.experience.blank_step())[0].update(extras)
        # Spare rows keep the buffer's shape, and so the compiled code, the same for runs of any length.
        capacity = min(most, max(needed, SPARE_BYTES // (row.bytes() * recipe.seeds)))
        device = place_buffer(
            recipe.buffer.device, self.device, row.bytes(), capacity * recipe.seeds, sized_by
        )
        self.buffer, self.ferry = RingBuffer(row.to(device), capacity), ferry_between(self.device, device)
        self._extend, self._flush = self.ferry.sending(row.expand(self.num_envs), self.buffer.extend)

    def collection(self, policy: Callable[[TensorDict], TensorDict]) -> Plan:
        """One step of every env under `policy`, into the buffer."""
        return self.experience.collection(policy, self._store) + self._flush

    def decide(self, standing: TensorDict) -> TensorDict:
        return standing.set("action", self.choose(standing)[0])

    def choose(self, standing: TensorDict) -> tuple[Tensor, ActionDistribution]:
        features = self.model.actor_features(standing)
        policy = self.model.head.policy(features)
        return self.explorer.choose(self.model.head, features, policy), policy

    def notice(self, batch: TensorDict) -> None:
        """Sees each batch of transitions on its way to the buffer."""

    def descend(self, optimizer: Adam, loss: Tensor) -> dict[str, Tensor]:
        step = optimizer.descend(loss)
        self.health.watch_loss(loss + step["grad_norm"])
        return step

    def cut_episodes(self) -> None:
        """Ends every episode where it stands, as a time limit would, after the envs have been reset."""
        self.experience.begin_again()
        self.explorer.after(torch.ones(self.num_envs, 1, dtype=torch.bool, device=self.device))
        newest = (
            self.buffer.written - 1 - torch.arange(self.num_envs, device=self.buffer.device)
        ) % self.buffer.capacity
        self.buffer.rows["next", "done"][newest] = True

    def make_actor(self) -> ProbabilisticActor:
        head = self.model.head
        return ProbabilisticActor(
            TensorDictModule(head, ["features"], list(head.keys)),
            list(head.keys),
            distribution_class=head.distribution,
        )

    def condensed(self, batch: TensorDict) -> TensorDict:
        """The same transitions with their observations as the buffer keeps them."""
        raw = list(self.model.spaces.columns)
        kept = batch.exclude(*raw, "next").update(self.model.condense(batch))
        return kept.set("next", batch["next"].exclude(*raw).update(self.model.condense(batch["next"])))

    def with_features(self, side: TensorDict) -> TensorDict:
        side["features"], side["critic_features"] = self.model.features(side)
        return side

    def prepared(self, batch: TensorDict) -> TensorDict:
        """Adds features and scales the rewards; the buffer itself keeps raw transitions."""
        with torch.no_grad():
            self.with_features(batch["next"])
        batch["next", "reward"] = self.model.rewards(batch["next", "reward"])
        return self.with_features(batch)

    def _store(self, batch: TensorDict) -> None:
        self.health.watch_transitions(batch)
        batch = self.condensed(batch)
        self.explorer.after(batch["next", "done"])
        self.notice(batch)
        self._extend(batch)
