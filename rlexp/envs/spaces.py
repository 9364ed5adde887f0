"""An env's spaces as plain data, which a weights-only checkpoint can hold."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

import gymnasium as gym

from rlexp.envs.actions import Actions
from rlexp.envs.observations import View, views_of
from rlexp.recipe import EnvSettings


@dataclass(frozen=True)
class Spaces:
    """The first view is the actor's. A second holds what only the critic sees."""

    views: tuple[View, ...]
    actions: Actions

    @classmethod
    def of(cls, observations: gym.Space, actions: gym.Space, settings: EnvSettings) -> Self:
        return cls(views_of(observations, settings), Actions.of(actions, settings.action_limit))

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        return cls(tuple(map(View.from_dict, data["views"])), Actions(**data["actions"]))

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def columns(self) -> dict[str, tuple[str, int]]:
        return {name: column for view in self.views for name, column in view.columns.items()}
