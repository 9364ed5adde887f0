"""What a trained agent and the critic lab need from an algorithm."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn

from rlexp.algos.extractors import Donor, build_perception
from rlexp.envs.spaces import Spaces
from rlexp.errors import InputError
from rlexp.nn.distributions import ActionDistribution
from rlexp.nn.heads import PolicyHead
from rlexp.nn.normalizers import RewardNormalizer, Watch
from rlexp.nn.perception import Columns, Perception
from rlexp.recipe import Recipe
from rlexp.recipe.schema import StochasticSettings


class Model(nn.Module, ABC):
    """The networks and normalizers: all that acting and valuing need.

    Methods take raw observations as packed columns, [n, width] each; a task's are
    `{"observation": task.observe(state)}`. Actions are the agent's, and values are in the env's reward units.
    """

    head: PolicyHead

    def __init__(self, recipe: Recipe, spaces: Spaces, donor: Donor | None) -> None:
        super().__init__()
        self.spaces = spaces
        self.perception = build_perception(spaces.views[0], recipe, donor)
        self.privileged = build_perception(spaces.views[1], recipe) if spaces.views[1:] else None
        self.critic_size = sum(perception.size for perception in self.perceptions)
        self.rewards = RewardNormalizer(recipe.algo.normalize_rewards)
        algo = recipe.algo
        if isinstance(algo, StochasticSettings) and algo.exploration != "default" and spaces.actions.discrete:
            raise InputError(
                f"algo.exploration={algo.exploration} needs Box actions, and this env's are discrete. "
                "Set algo.exploration=default."
            )

    @property
    def perceptions(self) -> list[Perception]:
        return [self.perception] if self.privileged is None else [self.perception, self.privileged]

    def observation_watches(self) -> list[Watch]:
        return [watch for side in self.perceptions for watch in side.watches()]

    def condense(self, observation: Columns) -> dict[str, Tensor]:
        """What the buffer keeps of an observation."""
        return {
            key: column for side in self.perceptions for key, column in side.condense(observation).items()
        }

    def features(self, stored: Columns) -> tuple[Tensor, Tensor]:
        """The actor's and the critic's."""
        shared = self.perception(stored)
        return shared, shared if self.privileged is None else torch.cat([shared, self.privileged(stored)], -1)

    def actor_features(self, observation: Columns) -> Tensor:
        return self.perception(self.perception.condense(observation))

    def policy(self, observation: Columns) -> ActionDistribution:
        return self.head.policy(self.actor_features(observation))

    def mode(self, observation: Columns) -> Tensor:
        return self.head.mode(self.actor_features(observation))

    def value(self, observation: Columns) -> Tensor:
        """[n]: the discounted return that the critic expects from `behave`, its bonuses included."""
        return self._value(*self.features(self.condense(observation))) * self.rewards.scale

    def behave(self, policy: ActionDistribution) -> tuple[Tensor, Tensor]:
        """Actions of the policy that `value` describes, and what it counts on top of their rewards."""
        return policy.sample(), torch.zeros(())

    @abstractmethod
    def _value(self, features: Tensor, critic_features: Tensor) -> Tensor:
        """In normalized reward units."""
