"""What SAC and TD3 share: twin Q networks, a warm-up, and updates counted per collected transition."""

from collections import Counter
from collections.abc import Callable
from fractions import Fraction
from math import ceil, floor

import torch
from tensordict import TensorDict
from torch import Tensor, nn
from torchrl.modules import ValueOperator
from torchrl.objectives import LossModule, SoftUpdate

from rlexp.accelerate.plan import Plan, Step
from rlexp.algos.base import Algorithm
from rlexp.algos.extractors import Donor
from rlexp.algos.model import Model
from rlexp.data.collector import Experience
from rlexp.data.n_step import sample_n_step
from rlexp.envs.spaces import Spaces
from rlexp.errors import InputError
from rlexp.nn.exploration import Explorer
from rlexp.nn.networks import mlp
from rlexp.nn.perception import Columns
from rlexp.recipe import Recipe
from rlexp.recipe.schema import OffPolicySettings


class TwinModel(Model):
    """A twin reads features and a continuous action, or gives a value for each discrete one."""

    def __init__(self, recipe: Recipe, spaces: Spaces, donor: Donor | None) -> None:
        super().__init__(recipe, spaces, donor)
        name, actions = recipe.algo.name.upper(), spaces.actions
        if actions.discrete and actions.size > 1:
            raise InputError(f"{name} cannot make several discrete choices at once. Use ppo.")
        if not actions.bounded:
            raise InputError(
                f"{name} needs finite action bounds, and this env has none. Set env.action_limit."
            )
        inputs, outputs = (0, actions.counts[0]) if actions.discrete else (actions.size, 1)
        self.twins = nn.ModuleList(mlp(self.critic_size + inputs, outputs, recipe) for _ in range(2))

    def q_values(self, observation: Columns, actions: Tensor) -> Tensor:
        """[2, ..., n] for actions [..., n, size], or for discrete ones [..., n]."""
        return self._q_values(self.features(self.condense(observation))[1], actions) * self.rewards.scale

    def _q_values(self, critic_features: Tensor, actions: Tensor) -> Tensor:
        if self.spaces.actions.discrete:
            rows = torch.arange(len(critic_features), device=actions.device)
            return torch.stack([twin(critic_features)[rows, actions] for twin in self.twins])
        features = critic_features.expand(*actions.shape[:-1], -1)
        return torch.stack([twin(features, actions)[..., 0] for twin in self.twins])

    def operators(self) -> list[ValueOperator]:
        if self.spaces.actions.discrete:
            return [ValueOperator(twin, ["critic_features"], ["action_value"]) for twin in self.twins]
        return [ValueOperator(twin, ["critic_features", "action"]) for twin in self.twins]


class OffPolicy(Algorithm):
    """Extractors learn from the critics' loss alone, so the actor's loss gets detached features."""

    model: TwinModel
    discount: Tensor
    update_cycle: list[Plan]  # the kinds of update, which take turns

    def __init__(self, recipe: Recipe, model: TwinModel, experience: Experience, explorer: Explorer) -> None:
        super().__init__(recipe, model, experience, explorer)
        assert isinstance(recipe.algo, OffPolicySettings)
        self.settings = settings = recipe.algo
        self.steps_per_iteration = envs = self.num_envs
        self.iterations = ceil(recipe.steps / envs)
        self.warmup_iterations = min(ceil(settings.warmup / envs), self.iterations)
        self.updates_per_iteration = Fraction(settings.updates_per_step).limit_denominator() * envs
        self.update_batch = settings.batch_size
        self._watches = model.observation_watches() + model.rewards.watches()

        self.make_buffer(recipe, self.iterations * envs, recipe.buffer.size, "buffer.size")
        self.register_buffer("discount", torch.tensor(settings.gamma, device=self.buffer.device))
        self.explore, self.collect = self.collection(self._decide_at_random), self.collection(self.decide)

    def plan(self, iteration: int) -> Plan:
        if iteration < self.warmup_iterations:
            return self.explore
        numbers = range(self.updates_before(iteration), self.updates_before(iteration + 1))
        updates = tuple(
            step for number in numbers for step in self.update_cycle[number % len(self.update_cycle)]
        )
        return self.explorer.before(iteration - self.warmup_iterations) + self.collect + updates

    def workload(self) -> Counter[Step]:
        acting = self.iterations - self.warmup_iterations
        plans = [(self.explore, self.warmup_iterations), (self.explorer.before(0) + self.collect, acting)]
        cycle = self.update_cycle
        plans += [(plan, len(range(phase, self.updates, len(cycle)))) for phase, plan in enumerate(cycle)]
        return sum((Counter(dict.fromkeys(plan, calls)) for plan, calls in plans), Counter())

    def updates_before(self, iteration: int) -> int:
        return floor(max(iteration - self.warmup_iterations, 0) * self.updates_per_iteration)

    def notice(self, batch: TensorDict) -> None:
        for watch in self._watches:
            watch.normalizer.absorb(watch.measure(batch))

    def on_samples(self, use: Callable[[TensorDict], None]) -> Plan:
        settings = self.settings

        def sample() -> TensorDict:
            return sample_n_step(
                self.buffer, settings.batch_size, self.num_envs, settings.n_step, self.discount
            )

        return self.ferry.fetching(sample, use)

    def adopt(self, loss: LossModule) -> None:
        """The loss trains stacked copies of the twins; this makes the model a view of those."""
        self.loss = loss
        loss.make_value_estimator(gamma=self.settings.gamma)
        loss.to(self.device)
        stacked = loss.qvalue_network_params["module"]
        for index, twin in enumerate(self.model.twins):
            for name, parameter in twin.named_parameters():
                parameter.data = stacked[tuple(name.split("."))].detach()[index]
        self.follow = SoftUpdate(loss, tau=self.settings.tau)

    def extractor_parameters(self) -> list[nn.Parameter]:
        return [parameter for side in self.model.perceptions for parameter in side.parameters()]

    def _decide_at_random(self, standing: TensorDict) -> TensorDict:
        actions = self.model.spaces.actions
        uniform = torch.rand(self.num_envs, *actions.agent_shape, device=self.device)
        return standing.set(
            "action", (uniform * actions.counts[0]).long() if actions.discrete else uniform * 2 - 1
        )
