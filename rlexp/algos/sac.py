"""Soft actor-critic with automatic temperature (Haarnoja et al. 2018)."""

from collections import Counter
from fractions import Fraction
from math import ceil, floor, log

import torch
from tensordict import TensorDict
from tensordict.nn import TensorDictModule
from torch import Tensor, nn
from torchrl.modules import ValueOperator
from torchrl.objectives import SACLoss, SoftUpdate

from rlexp.accelerate.plan import Plan, Step
from rlexp.algos.base import Algorithm, Model
from rlexp.data.buffer import RingBuffer
from rlexp.data.collector import Experience
from rlexp.data.statistics import Averages
from rlexp.envs.spaces import Spaces
from rlexp.errors import InputError
from rlexp.nn.distributions import SquashedGaussian
from rlexp.nn.networks import SquashedGaussianHead, mlp
from rlexp.nn.optimizer import Adam
from rlexp.recipe import Recipe, SACSettings

VALUE_SAMPLES = 16
DIAGNOSTICS = ("loss_actor", "loss_qvalue", "loss_alpha", "alpha", "entropy")


class SACModel(Model):
    log_temperature: Tensor
    value_noise: Tensor

    def __init__(self, settings: SACSettings, spaces: Spaces) -> None:
        super().__init__(settings, spaces)
        if spaces.discrete:
            raise InputError("SAC needs continuous (Box) actions, and this env's are Discrete. Use ppo.")
        if not spaces.bounded:
            raise InputError("SAC needs finite action bounds, and this env has none. Set env.action_limit.")
        size, actions = spaces.observation_size, spaces.action_size
        self.head = SquashedGaussianHead(mlp(size, 2 * actions, settings.net, settings.activation))
        self.twins = nn.ModuleList(
            mlp(size + actions, 1, settings.net, settings.activation) for _ in range(2)
        )
        self.register_buffer("log_temperature", torch.tensor(log(settings.initial_temperature)))
        self.register_buffer("value_noise", _even_noise(actions))

    def value(self, observation: Tensor) -> Tensor:
        """The soft value, E[min Q - temperature x log-probability], over fixed noise so that it repeats."""
        features = self.observations(observation)
        actions, log_probs = SquashedGaussian(*self.head(features)).from_noise(self.value_noise[:, None])
        first, second = (twin(features.expand(len(actions), -1, -1), actions)[..., 0] for twin in self.twins)
        return (first.minimum(second) - self.log_temperature.exp() * log_probs).mean(0) * self.rewards.scale


def _even_noise(dimensions: int) -> Tensor:
    """Quasi-random normal points with a mean of exactly 0 and a variance of exactly 1."""
    uniform = torch.quasirandom.SobolEngine(dimensions, scramble=True, seed=0).draw(VALUE_SAMPLES // 2)
    half = torch.special.ndtri(uniform.clamp(1e-3, 1 - 1e-3))
    return torch.cat([half, -half]) * half.square().mean(0).rsqrt()


class SAC(Algorithm):
    def __init__(self, recipe: Recipe, model: SACModel, experience: Experience) -> None:
        super().__init__(recipe, model, experience)
        assert isinstance(recipe.algo, SACSettings)
        settings, actions = recipe.algo, experience.env.spaces.action_size
        self.steps_per_iteration = envs = recipe.env.num_envs
        self.iterations = ceil(recipe.steps / envs)
        self.warmup_iterations = min(ceil(settings.warmup / envs), self.iterations)
        self.updates_per_iteration = Fraction(settings.updates_per_step).limit_denominator() * envs
        self.updates = self._updates_before(self.iterations)
        self.update_batch = settings.batch_size

        actor = self.make_actor(return_log_prob=False)
        self.loss = SACLoss(
            actor,
            [ValueOperator(twin, ["features", "action"]) for twin in model.twins],
            loss_function="l2",
            alpha_init=settings.initial_temperature,
            target_entropy=-actions if settings.target_entropy == "auto" else settings.target_entropy,
        )
        self.loss.make_value_estimator(gamma=settings.gamma)
        self.loss.target_entropy  # noqa: B018 (the first read makes it a buffer)
        self.loss.to(self.device)
        self._share_weights(model)
        self.follow = SoftUpdate(self.loss, tau=settings.tau)
        self.optimizer = Adam(
            self.loss.parameters(), settings.lr, settings.lr_schedule, self.updates, settings.max_grad_norm
        )
        self.diagnostics = Averages([*DIAGNOSTICS, "lr", "grad_norm"]).to(self.device)

        capacity = min(recipe.buffer.size, self.iterations * envs)
        self.buffer = RingBuffer(experience.blank_transition(), capacity, "buffer.size")
        uniform = TensorDictModule(
            lambda _: torch.rand(envs, actions, device=self.device) * 2 - 1, ["observation"], ["action"]
        )
        self.explore = experience.collection(uniform, self.store)
        self.collect = experience.collection(self.on_raw_observations(actor), self.store)

    def plan(self, iteration: int) -> Plan:
        if iteration < self.warmup_iterations:
            return self.explore
        return self.collect + (self.update,) * (
            self._updates_before(iteration + 1) - self._updates_before(iteration)
        )

    def workload(self) -> Counter[Step]:
        exploring = Counter(dict.fromkeys(self.explore, self.warmup_iterations))
        collecting = Counter(dict.fromkeys(self.collect, self.iterations - self.warmup_iterations))
        return exploring + collecting + Counter({self.update: self.updates})

    def store(self, batch: TensorDict) -> None:
        self.model.observations.absorb(batch["observation"])
        self.model.rewards.absorb(batch["discounted_return"])
        self.buffer.extend(batch)

    def update(self) -> None:
        losses = self.loss(self.normalized(self.buffer.sample(self.update_batch)))
        step = self.optimizer.descend(losses["loss_actor"] + losses["loss_qvalue"] + losses["loss_alpha"])
        self.follow.step()
        self.diagnostics.add({**losses, **step})

    def _updates_before(self, iteration: int) -> int:
        return floor(max(iteration - self.warmup_iterations, 0) * self.updates_per_iteration)

    def _share_weights(self, model: SACModel) -> None:
        """The loss trains stacked copies of the twins; this makes the model a view of those."""
        stacked = self.loss.qvalue_network_params["module"]
        for index, twin in enumerate(model.twins):
            for name, parameter in twin.named_parameters():
                parameter.data = stacked[tuple(name.split("."))].detach()[index]
        model.log_temperature = self.loss.log_alpha.detach()
