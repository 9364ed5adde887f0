"""Soft actor-critic with automatic temperature (Haarnoja et al. 2018), also for discrete actions."""

from math import log

import torch
from tensordict import TensorDict
from torch import Tensor
from torchrl.objectives import DiscreteSACLoss, SACLoss

from rlexp.algos.extractors import Donor
from rlexp.algos.off_policy import OffPolicy, TwinModel
from rlexp.data.collector import Experience
from rlexp.data.statistics import Averages
from rlexp.envs.actions import Actions
from rlexp.envs.spaces import Spaces
from rlexp.errors import InputError
from rlexp.nn.distributions import ActionDistribution, Categorical, Squashed
from rlexp.nn.exploration import explorer_for
from rlexp.nn.heads import CategoricalHead, LatticeHead, SquashedGaussianHead
from rlexp.nn.networks import mlp
from rlexp.nn.optimizer import Adam
from rlexp.recipe import Recipe, SACSettings

VALUE_SAMPLES = 16
DISCRETE_ENTROPY_SHARE = 0.7  # of a uniform policy's; the paper's 0.98 leaves no room to prefer an action
DIAGNOSTICS = ("loss_actor", "loss_qvalue", "loss_alpha", "alpha", "entropy")


class SACModel(TwinModel):
    log_temperature: Tensor
    value_noise: Tensor

    def __init__(self, recipe: Recipe, spaces: Spaces, donor: Donor | None) -> None:
        super().__init__(recipe, spaces, donor)
        assert isinstance(recipe.algo, SACSettings)
        settings, size, actions = recipe.algo, self.perception.size, spaces.actions
        if actions.discrete:
            self.head = CategoricalHead(mlp(size, actions.counts[0], recipe), actions.counts)
        elif settings.exploration == "default":
            self.head = SquashedGaussianHead(mlp(size, 2 * actions.size, recipe))
        else:
            net = mlp(size, actions.size, recipe)
            self.head = LatticeHead(net, settings.latent_noise, settings.initial_std, squashed=True)
        self.register_buffer("log_temperature", torch.tensor(log(settings.initial_temperature)))
        self.register_buffer("value_noise", _even_noise(actions.size))
        # An n-step target holds one entropy bonus in n steps, which `behave` spreads over them.
        self.bonus_share = 1 / sum(settings.gamma**step for step in range(settings.n_step))

    def behave(self, policy: ActionDistribution) -> tuple[Tensor, Tensor]:
        if isinstance(policy, Squashed):
            action, log_prob = policy.rsample_and_log_prob()
        else:
            action, log_prob = policy.sample(), -policy.entropy()
        return action, -self.log_temperature.exp() * log_prob * self.rewards.scale * self.bonus_share

    def _value(self, features: Tensor, critic_features: Tensor) -> Tensor:
        """The soft value, E[min Q - temperature x log-probability], over fixed noise so that it repeats."""
        policy, temperature = self.head.policy(features), self.log_temperature.exp()
        if isinstance(policy, Categorical):
            least = torch.minimum(*(twin(critic_features) for twin in self.twins))
            return (policy.probs * (least - temperature * policy.logits)).sum(-1)
        assert isinstance(policy, Squashed)
        actions, log_probs = policy.from_noise(self.value_noise[:, None])
        return (self._q_values(critic_features, actions).amin(0) - temperature * log_probs).mean(0)


def _even_noise(dimensions: int) -> Tensor:
    """Quasi-random normal points with a mean of exactly 0 and a variance of exactly 1."""
    uniform = torch.quasirandom.SobolEngine(dimensions, scramble=True, seed=0).draw(VALUE_SAMPLES // 2)
    half = torch.special.ndtri(uniform.clamp(1e-3, 1 - 1e-3))
    return torch.cat([half, -half]) * half.square().mean(0).rsqrt()


def _target_entropy(asked: float | str, actions: Actions) -> float:
    if not actions.discrete:
        return -actions.size if isinstance(asked, str) else asked
    most = log(actions.counts[0])
    if isinstance(asked, str):
        return DISCRETE_ENTROPY_SHARE * most
    if not 0 < asked < most:
        raise InputError(
            f"algo.target_entropy={asked}: for these choices it should be above 0 and below {most:.3f}."
        )
    return asked


class SAC(OffPolicy):
    def __init__(self, recipe: Recipe, model: SACModel, experience: Experience) -> None:
        assert isinstance(recipe.algo, SACSettings)
        settings, actions = recipe.algo, model.spaces.actions
        explorer = explorer_for(model.head, recipe.env.num_envs, settings.noise_period)
        super().__init__(recipe, model, experience, explorer)
        options = {
            "loss_function": "l2",
            "alpha_init": settings.initial_temperature,
            "target_entropy": float(_target_entropy(settings.target_entropy, actions)),
        }
        if actions.discrete:
            loss = DiscreteSACLoss(
                self.make_actor(), model.operators(), action_space="categorical", **options
            )
        else:
            loss = SACLoss(self.make_actor(), model.operators(), **options)
        loss.target_entropy  # noqa: B018 (the first read makes it a buffer)
        self.adopt(loss)
        self._critic_loss = loss.qvalue_loss if actions.discrete else loss.qvalue_v2_loss
        model.log_temperature = loss.log_alpha.detach()
        self.optimizer = Adam([*loss.parameters(), *self.extractor_parameters()], settings, self.updates)
        self.diagnostics = Averages([*DIAGNOSTICS, "lr", "grad_norm"]).to(self.device)
        self.update = self.on_samples(self._update)
        self.update_cycle = [self.update]

    def losses(self, batch: TensorDict) -> dict[str, Tensor]:
        critics, _ = self._critic_loss(batch)
        actor, drawn = self.loss.actor_loss(batch.detach())
        entropy, log_alpha = -drawn["log_prob"].mean(), self.loss.log_alpha
        temperature = log_alpha * (entropy - self.loss.target_entropy)
        return dict(zip(DIAGNOSTICS, (actor, critics, temperature, log_alpha.exp(), entropy), strict=True))

    def _update(self, batch: TensorDict) -> None:
        losses = self.losses(self.prepared(batch))
        step = self.descend(
            self.optimizer, losses["loss_actor"] + losses["loss_qvalue"] + losses["loss_alpha"]
        )
        self.follow.step()
        self.diagnostics.add(losses | step)
