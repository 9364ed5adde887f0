"""Proximal policy optimization (Schulman et al. 2017)."""

from collections import Counter
from math import ceil

import torch
from torch import Tensor
from torchrl.modules import ValueOperator
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value import GAE

from rlexp.accelerate.plan import Plan, Step
from rlexp.algos.base import Algorithm, Model
from rlexp.data.buffer import RingBuffer
from rlexp.data.collector import Experience
from rlexp.data.statistics import Averages
from rlexp.envs.spaces import Spaces
from rlexp.nn.distributions import ActionDistribution
from rlexp.nn.networks import CategoricalHead, GaussianHead, init_orthogonal, mlp
from rlexp.nn.optimizer import Adam
from rlexp.recipe import PPOSettings, Recipe

MAX_SPAN = 16  # GAE unrolls over time, so it runs on short spans to keep its graph small
DIAGNOSTICS = ("loss_objective", "loss_critic", "entropy", "kl_approx", "clip_fraction", "explained_variance")


class PPOModel(Model):
    def __init__(self, settings: PPOSettings, spaces: Spaces) -> None:
        super().__init__(settings, spaces)
        size, actions = spaces.observation_size, spaces.action_size
        # A zero output layer makes the first policy ignore its input; see PPO.plan.
        net = init_orthogonal(mlp(size, actions, settings.net, settings.activation), output_gain=0)
        self.head = (
            CategoricalHead(net) if spaces.discrete else GaussianHead(net, actions, settings.initial_std)
        )
        self.critic = init_orthogonal(mlp(size, 1, settings.net, settings.activation), output_gain=1)

    def value(self, observation: Tensor) -> Tensor:
        return self.critic(self.observations(observation))[:, 0] * self.rewards.scale


class _ClipLoss(ClipPPOLoss):
    def _get_entropy(self, dist: ActionDistribution, adv_shape: torch.Size) -> Tensor:
        return dist.entropy()[..., None]  # the stock method checks `isfinite()` on the host


class PPO(Algorithm):
    order: Tensor
    minibatch_start: Tensor
    span_end: Tensor
    later_advantage: Tensor

    def __init__(self, recipe: Recipe, model: PPOModel, experience: Experience) -> None:
        super().__init__(recipe, model, experience)
        assert isinstance(recipe.algo, PPOSettings)
        self.settings = settings = recipe.algo
        self.num_envs = recipe.env.num_envs
        self.steps_per_iteration = samples = self.num_envs * settings.rollout
        self.iterations = ceil(recipe.steps / samples)
        self.updates = self.iterations * settings.epochs * settings.minibatches
        self.update_batch = ceil(samples / settings.minibatches)
        self.span = max(span for span in range(1, MAX_SPAN + 1) if settings.rollout % span == 0)

        actor = self.make_actor(return_log_prob=True)
        self.critic = ValueOperator(model.critic, ["features"])
        # GAE's own call to the critic checks for NaN on the host, so `estimate` makes that call.
        self.gae = GAE(gamma=settings.gamma, lmbda=settings.gae_lambda, value_network=None, vectorized=False)
        self.loss = _ClipLoss(
            actor,
            self.critic,
            clip_epsilon=settings.clip,
            entropy_coeff=settings.entropy_weight,
            critic_coeff=settings.value_weight,
            loss_critic_type="l2",
            normalize_advantage=True,
            functional=False,
        )
        self.optimizer = Adam(
            model.parameters(),
            settings.lr,
            settings.lr_schedule,
            self.updates,
            settings.max_grad_norm,
            eps=1e-5,
        )
        self.diagnostics = Averages([*DIAGNOSTICS, "lr", "grad_norm"])

        row = experience.blank_transition("action_log_prob")
        row.update({key: torch.zeros(1) for key in ("discounted_return", "advantage", "value_target")})
        self.buffer = RingBuffer(row, samples, "env.num_envs or algo.rollout")
        self.register_buffer("order", torch.arange(samples))
        self.register_buffer("minibatch_start", torch.tensor(0))
        self.register_buffer("span_end", torch.tensor(settings.rollout))
        self.register_buffer("later_advantage", torch.zeros(self.num_envs, 1))
        self.to(self.device)
        self.collect = experience.collection(self.on_raw_observations(actor), self.buffer.extend)

    def plan(self, iteration: int) -> Plan:
        settings = self.settings
        gather = self.collect * settings.rollout
        # The observation statistics must stand still from a rollout to its last update, or the ratio
        # would not start at 1. The first policy ignores its input, so it alone can have them at once.
        gather = (*gather, self.fit_observations) if iteration == 0 else (self.fit_observations, *gather)
        estimate = (self.begin_estimates, *[self.estimate] * (settings.rollout // self.span))
        epoch = (self.shuffle, *[self.update] * settings.minibatches)
        return gather + estimate + epoch * settings.epochs

    def workload(self) -> Counter[Step]:
        return Counter({step: calls * self.iterations for step, calls in Counter(self.plan(0)).items()})

    def fit_observations(self) -> None:
        self.model.observations.absorb(self.buffer.rows["observation"])

    def begin_estimates(self) -> None:
        self.model.rewards.absorb(self.buffer.rows["discounted_return"])
        self.span_end.fill_(self.settings.rollout)
        self.later_advantage.zero_()

    @torch.no_grad()
    def estimate(self) -> None:
        """Advantages for the latest span of time that has none yet."""
        times = self.span_end - self.span + torch.arange(self.span, device=self.device)
        index = times * self.num_envs + torch.arange(self.num_envs, device=self.device)[:, None]
        batch = self.normalized(self.buffer[index])  # [envs, time]
        outcome = self.critic(batch["next"])
        # The later span's advantage reaches this one exactly as a reward on its last step would.
        carried = self.gae.gamma * self.gae.lmbda * self.later_advantage[:, None] * ~outcome["done"]
        outcome["reward"] = outcome["reward"] + carried * (times == self.span_end - 1)[:, None]
        self.gae(self.critic(batch))
        self.buffer[index] = batch.select("advantage", "value_target")
        self.later_advantage.copy_(batch["advantage"][:, 0])
        self.span_end.sub_(self.span)

    def shuffle(self) -> None:
        self.order.copy_(torch.rand(len(self.order), device=self.device).argsort())
        self.minibatch_start.zero_()

    def update(self) -> None:
        # Minibatches are all one size; where they do not divide the rollout, the last wraps round.
        places = (self.minibatch_start + torch.arange(self.update_batch, device=self.device)) % len(
            self.order
        )
        losses = self.loss(self.normalized(self.buffer[self.order[places]]))
        step = self.optimizer.descend(
            losses["loss_objective"] + losses["loss_critic"] + losses["loss_entropy"]
        )
        self.diagnostics.add({**losses, **step})
        self.minibatch_start.add_(self.update_batch)
