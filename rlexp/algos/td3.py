"""Twin delayed deep deterministic policy gradient (Fujimoto et al. 2018)."""

import torch
from tensordict import TensorDict
from tensordict.nn import TensorDictModule
from torch import Tensor, nn
from torchrl.objectives import TD3Loss

from rlexp.algos.extractors import Donor
from rlexp.algos.off_policy import OffPolicy, TwinModel
from rlexp.data.collector import Experience
from rlexp.data.statistics import Averages
from rlexp.envs.spaces import Spaces
from rlexp.errors import InputError
from rlexp.nn.distributions import ActionDistribution
from rlexp.nn.exploration import ActionNoise
from rlexp.nn.heads import DeterministicHead, PolicyHead
from rlexp.nn.networks import mlp
from rlexp.nn.optimizer import Adam
from rlexp.recipe import Recipe, TD3Settings


class TD3Model(TwinModel):
    def __init__(self, recipe: Recipe, spaces: Spaces, donor: Donor | None) -> None:
        if spaces.actions.discrete:
            raise InputError("TD3 needs continuous (Box) actions, and this env's are discrete. Use ppo.")
        super().__init__(recipe, spaces, donor)
        assert isinstance(recipe.algo, TD3Settings)
        net = mlp(self.perception.size, spaces.actions.size, recipe)
        self.head = DeterministicHead(net, recipe.algo.noise_std)

    def behave(self, policy: ActionDistribution) -> tuple[Tensor, Tensor]:
        return policy.deterministic_sample, torch.zeros(())

    def _value(self, features: Tensor, critic_features: Tensor) -> Tensor:
        return self._q_values(critic_features, self.head.mode(features)).amin(0)


class _Actor(nn.Module):
    """It names the critics' features because `TD3Loss` passes on to them only what its actor reads."""

    def __init__(self, head: PolicyHead) -> None:
        super().__init__()
        self.head = head

    def forward(self, features: Tensor, critic_features: Tensor) -> Tensor:
        return self.head.mode(features)


class TD3(OffPolicy):
    def __init__(self, recipe: Recipe, model: TD3Model, experience: Experience) -> None:
        assert isinstance(recipe.algo, TD3Settings)
        settings, actions = recipe.algo, model.spaces.actions.size
        pull = settings.noise_pull if settings.noise == "ou" else 1
        super().__init__(
            recipe, model, experience, ActionNoise(recipe.env.num_envs, actions, settings.noise_std, pull)
        )
        loss = TD3Loss(
            TensorDictModule(_Actor(model.head), ["features", "critic_features"], ["action"]),
            model.operators(),
            bounds=(-torch.ones(actions), torch.ones(actions)),
            policy_noise=settings.target_noise,
            noise_clip=settings.target_noise_clip,
            loss_function="l2",
        )
        self.adopt(loss)
        critics = [*loss.qvalue_network_params.values(True, True), *self.extractor_parameters()]
        self.optimizer = Adam(critics, settings, self.updates)
        self.actor_optimizer = Adam(model.head.parameters(), settings, self.updates // settings.policy_delay)
        self.diagnostics = Averages(["loss_qvalue", "lr", "grad_norm"]).to(self.device)
        self.actor_diagnostics = Averages(["loss_actor"]).to(self.device)
        critics_alone, both = self.on_samples(self._update_critics), self.on_samples(self._update_both)
        self.update_cycle = [*[critics_alone] * (settings.policy_delay - 1), both]

    def _update_critics(self, batch: TensorDict) -> None:
        loss, _ = self.loss.value_loss(self.prepared(batch))
        self.diagnostics.add({"loss_qvalue": loss, **self.descend(self.optimizer, loss)})

    def _update_both(self, batch: TensorDict) -> None:
        self._update_critics(batch)
        loss, _ = self.loss.actor_loss(batch.detach())
        self.descend(self.actor_optimizer, loss)
        self.follow.step()
        self.actor_diagnostics.add({"loss_actor": loss})
