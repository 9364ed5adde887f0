"""What the training loop and a trained agent need from an algorithm."""

from abc import ABC, abstractmethod
from collections import Counter

from tensordict import TensorDict
from tensordict.nn import TensorDictModule, TensorDictSequential
from torch import Tensor, nn
from torchrl.modules import ProbabilisticActor

from rlexp.accelerate.plan import Plan, Step
from rlexp.data.buffer import RingBuffer
from rlexp.data.collector import Experience
from rlexp.data.statistics import Averages
from rlexp.envs.spaces import Spaces
from rlexp.nn.distributions import ActionDistribution
from rlexp.nn.networks import PolicyHead
from rlexp.nn.normalizers import ObservationNormalizer, RewardNormalizer
from rlexp.recipe import AlgoSettings, Recipe


class Model(nn.Module, ABC):
    """The networks and normalizers: all that acting and valuing need, and what a checkpoint holds."""

    head: PolicyHead

    def __init__(self, settings: AlgoSettings, spaces: Spaces) -> None:
        super().__init__()
        self.observations = ObservationNormalizer(spaces.observation_size, settings.normalize_observations)
        self.rewards = RewardNormalizer(settings.normalize_rewards)

    def policy(self, observation: Tensor) -> ActionDistribution:
        return self.head.distribution(*self.head(self.observations(observation)))

    @abstractmethod
    def value(self, observation: Tensor) -> Tensor:
        """The state values [n] of raw observations [n, size], in the env's reward units."""


class Algorithm(nn.Module, ABC):
    """Training as a plan of steps. A step takes nothing, returns nothing and reads no tensor on the host.

    All that a step may change is a parameter, a registered buffer or a row of `buffer`.
    """

    buffer: RingBuffer
    diagnostics: Averages
    steps_per_iteration: int
    iterations: int
    warmup_iterations: int = 0
    updates: int
    update_batch: int

    def __init__(self, recipe: Recipe, model: Model, experience: Experience) -> None:
        super().__init__()
        self.model, self.experience = model, experience
        self.device = experience.env.device

    @abstractmethod
    def plan(self, iteration: int) -> Plan:
        """The steps of one iteration, counted from 0."""

    @abstractmethod
    def workload(self) -> Counter[Step]:
        """How many times the whole run calls each step."""

    def state(self) -> dict[str, Tensor]:
        """Every tensor that steps read or write, apart from the buffer's rows."""
        return {**dict(self.named_parameters()), **dict(self.named_buffers())}

    def drain_metrics(self) -> dict[str, float]:
        averages = self.experience.episodes.finished.drain() | self.diagnostics.drain()
        return {f"train/{name}": value for name, value in averages.items()}

    def make_actor(self, return_log_prob: bool) -> ProbabilisticActor:
        head = self.model.head
        return ProbabilisticActor(
            TensorDictModule(head, ["features"], list(head.keys)),
            list(head.keys),
            distribution_class=head.distribution,
            return_log_prob=return_log_prob,
        )

    def on_raw_observations(self, actor: ProbabilisticActor) -> TensorDictSequential:
        return TensorDictSequential(
            TensorDictModule(self.model.observations, ["observation"], ["features"]), actor
        )

    def normalized(self, batch: TensorDict) -> TensorDict:
        """Adds `features` and scales the rewards; the buffer itself keeps raw transitions."""
        for side in (batch, batch["next"]):
            side["features"] = self.model.observations(side["observation"])
        batch["next", "reward"] = self.model.rewards(batch["next", "reward"])
        return batch
