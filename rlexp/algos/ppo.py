"""Proximal policy optimization (Schulman et al. 2017)."""

from collections import Counter
from collections.abc import Sequence
from math import ceil

import torch
from tensordict import TensorDict
from torch import Tensor, nn
from torchrl.modules import ValueOperator
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value import GAE

from rlexp.accelerate.plan import Plan, Step
from rlexp.algos.base import Algorithm
from rlexp.algos.extractors import Donor
from rlexp.algos.model import Model
from rlexp.data.collector import Experience
from rlexp.data.statistics import Averages
from rlexp.envs.spaces import Spaces
from rlexp.nn.distributions import ActionDistribution
from rlexp.nn.exploration import explorer_for
from rlexp.nn.heads import CategoricalHead, GaussianHead, LatticeHead
from rlexp.nn.networks import init_orthogonal, mlp
from rlexp.nn.normalizers import Watch
from rlexp.nn.optimizer import Adam
from rlexp.recipe import PPOSettings, Recipe

MAX_SPAN = 16  # GAE unrolls over time, so it runs on short spans to keep its graph small
DIAGNOSTICS = ("loss_objective", "loss_critic", "entropy", "kl_approx", "clip_fraction", "explained_variance")


class PPOModel(Model):
    def __init__(self, recipe: Recipe, spaces: Spaces, donor: Donor | None) -> None:
        super().__init__(recipe, spaces, donor)
        assert isinstance(recipe.algo, PPOSettings)
        settings, actions = recipe.algo, spaces.actions
        outputs = actions.size * (max(actions.counts) if actions.discrete else 1)
        # A zero output layer makes the first policy ignore its input; see PPO.plan.
        net = init_orthogonal(mlp(self.perception.size, outputs, recipe), output_gain=0)
        if actions.discrete:
            self.head = CategoricalHead(net, actions.counts)
        elif settings.exploration == "default":
            self.head = GaussianHead(net, outputs, settings.initial_std)
        else:
            self.head = LatticeHead(net, settings.latent_noise, settings.initial_std, squashed=False)
        self.critic = init_orthogonal(mlp(self.critic_size, 1, recipe), output_gain=1)

    def _value(self, features: Tensor, critic_features: Tensor) -> Tensor:
        return self.critic(critic_features)[:, 0]


class _ClipLoss(ClipPPOLoss):
    def _get_entropy(self, dist: ActionDistribution, adv_shape: torch.Size) -> Tensor:
        return dist.entropy()[..., None]  # the stock method checks `isfinite()` on the host


class _Cursors(nn.Module):
    """Where the passes over a rollout stand. They live beside the buffer."""

    order: Tensor
    minibatch_start: Tensor
    span_end: Tensor

    def __init__(self, envs: int, settings: PPOSettings) -> None:
        super().__init__()
        self.envs, self.rollout = envs, settings.rollout
        self.span = max(span for span in range(1, MAX_SPAN + 1) if settings.rollout % span == 0)
        self.minibatch_size = ceil(envs * settings.rollout / settings.minibatches)
        self.register_buffer("order", torch.arange(envs * settings.rollout))
        self.register_buffer("minibatch_start", torch.tensor(0))
        self.register_buffer("span_end", torch.tensor(settings.rollout))

    def span_rows(self) -> Tensor:
        """[envs, time]"""
        times = (self.span_end - self.span + self._count(self.span)) % self.rollout
        return times * self.envs + self._count(self.envs)[:, None]

    def shuffle(self) -> None:
        self.order.copy_(torch.rand(len(self.order), device=self.order.device).argsort())
        self.minibatch_start.zero_()

    def next_minibatch(self) -> Tensor:
        # Minibatches are all one size; where they do not divide the rollout, the last wraps round.
        places = (self.minibatch_start + self._count(self.minibatch_size)) % len(self.order)
        self.minibatch_start.add_(self.minibatch_size)
        return self.order[places]

    def _count(self, count: int) -> Tensor:
        return torch.arange(count, device=self.order.device)


class PPO(Algorithm):
    later_advantage: Tensor

    def __init__(self, recipe: Recipe, model: PPOModel, experience: Experience) -> None:
        assert isinstance(recipe.algo, PPOSettings)
        explorer = explorer_for(model.head, recipe.env.num_envs, recipe.algo.noise_period)
        super().__init__(recipe, model, experience, explorer)
        self.settings = settings = recipe.algo
        self.steps_per_iteration = samples = self.num_envs * settings.rollout
        self.iterations = ceil(recipe.steps / samples)
        self.warmup_iterations = int(isinstance(model.head, LatticeHead) and settings.normalize_observations)

        self.critic = ValueOperator(model.critic, ["critic_features"])
        # GAE's own call to the critic checks for NaN on the host, so `_estimate` makes that call.
        self.gae = GAE(gamma=settings.gamma, lmbda=settings.gae_lambda, value_network=None, vectorized=False)
        self.loss = _ClipLoss(
            self.make_actor(),
            self.critic,
            clip_epsilon=settings.clip,
            entropy_coeff=settings.entropy_weight,
            critic_coeff=settings.value_weight,
            loss_critic_type="l2",
            normalize_advantage=True,
            functional=False,
        )
        self.optimizer = Adam(model.parameters(), settings, self.updates, eps=1e-5)
        self.diagnostics = Averages([*DIAGNOSTICS, "lr", "grad_norm"])
        self.register_buffer("later_advantage", torch.zeros(self.num_envs, 1))
        self.to(self.device)

        extras = {key: torch.zeros(1) for key in ("discounted_return", "advantage", "value_target")}
        self.make_buffer(
            recipe,
            samples,
            samples,
            "env.num_envs or algo.rollout",
            action_log_prob=torch.zeros(()),
            **extras,
        )
        self.cursors = cursors = _Cursors(self.num_envs, settings).to(self.buffer.device)
        self.update_batch, buffer, ferry = cursors.minibatch_size, self.buffer, self.ferry
        self.collect = self.collection(self.decide)
        self.fit_observations = self._fitting(model.observation_watches())
        self.fit_rewards = self._fitting(model.rewards.watches())
        estimates = buffer[cursors.span_rows()].select("advantage", "value_target")
        self._keep_estimates, flush = ferry.sending(estimates, self._write_span)
        self.estimate = ferry.fetching(lambda: buffer[cursors.span_rows()], self._estimate) + flush
        self.shuffle = ferry.at_buffer(cursors.shuffle)
        self.update = ferry.fetching(lambda: buffer[cursors.next_minibatch()].exclude("next"), self._update)

    def plan(self, iteration: int) -> Plan:
        settings = self.settings
        times = range(iteration * settings.rollout, (iteration + 1) * settings.rollout)
        gather = tuple(step for time in times for step in self.explorer.before(time) + self.collect)
        # The observation statistics must stand still from a rollout to its last update, or the ratio
        # would not start at 1. The first policy ignores its input, so it alone can have them at once.
        # State-dependent noise does not, so there the first rollout serves only the statistics.
        if iteration < self.warmup_iterations:
            return gather
        gather = gather + self.fit_observations if iteration == 0 else self.fit_observations + gather
        estimate = (
            *self.fit_rewards,
            self.begin_estimates,
            *self.estimate * (settings.rollout // self.cursors.span),
        )
        return gather + estimate + (self.shuffle, *self.update * settings.minibatches) * settings.epochs

    def workload(self) -> Counter[Step]:
        steps = self.explorer.before(0) + self.plan(1)
        return Counter({step: calls * self.iterations for step, calls in Counter(steps).items()})

    def updates_before(self, iteration: int) -> int:
        return max(iteration - self.warmup_iterations, 0) * self.settings.epochs * self.settings.minibatches

    def decide(self, standing: TensorDict) -> TensorDict:
        action, policy = self.choose(standing)
        return standing.update({"action": action, "action_log_prob": policy.log_prob(action)})

    def begin_estimates(self) -> None:
        self.later_advantage.zero_()

    def _fitting(self, watches: Sequence[Watch]) -> Plan:
        def measure() -> TensorDict:
            return TensorDict(
                {str(index): watch.measure(self.buffer.rows) for index, watch in enumerate(watches)}
            )

        def absorb(measures: TensorDict) -> None:
            for index, watch in enumerate(watches):
                watch.normalizer.absorb(measures[str(index)])

        return self.ferry.fetching(measure, absorb) if watches else ()

    @torch.no_grad()
    def _estimate(self, batch: TensorDict) -> None:
        """Advantages for the latest span of time that has none yet."""
        outcome = self.critic(self.prepared(batch)["next"])
        # The later span's advantage reaches this one exactly as a reward on its last step would.
        carried = self.gae.gamma * self.gae.lmbda * self.later_advantage[:, None] * ~outcome["done"]
        last = torch.arange(self.cursors.span, device=self.device) == self.cursors.span - 1
        outcome["reward"] = outcome["reward"] + carried * last[:, None]
        self.gae(self.critic(batch))
        self._keep_estimates(batch.select("advantage", "value_target"))
        self.later_advantage.copy_(batch["advantage"][:, 0])

    def _write_span(self, estimates: TensorDict) -> None:
        cursors = self.cursors
        self.buffer[cursors.span_rows()] = estimates
        cursors.span_end.copy_((cursors.span_end - cursors.span) % cursors.rollout)

    def _update(self, batch: TensorDict) -> None:
        losses = self.loss(self.with_features(batch))
        step = self.descend(
            self.optimizer, losses["loss_objective"] + losses["loss_critic"] + losses["loss_entropy"]
        )
        self.diagnostics.add({**losses, **step})
