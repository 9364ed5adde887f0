"""A run's figures and videos. One that fails is a warning, and training goes on."""

from collections.abc import Callable, Iterable
from fractions import Fraction
from pathlib import Path

import numpy as np

from rlexp.agent import Agent
from rlexp.critic.figure import draw_value_map
from rlexp.critic.value_map import map_dims, value_map
from rlexp.envs.source import EnvSource
from rlexp.evaluation import filming
from rlexp.recipe import Recipe
from rlexp.runs.folder import RunFolder, replacing
from rlexp.tracking.console import warn
from rlexp.tracking.video import write_mp4
from rlexp.tracking.wandb import WandbMirror

Film = tuple[Iterable[np.ndarray], Fraction]


def check_settings(recipe: Recipe, source: EnvSource) -> None:
    map_dims(source, recipe.critic.dims)


def save_video(agent: Agent, path: Path, seed: int, seconds: float | None) -> None:
    with filming(agent, seed, seconds) as film:
        _save_film(path, film)


def _save_film(path: Path, film: Film) -> None:
    with replacing(path) as partial:
        write_mp4(partial, *film)


def save_value_map(agent: Agent, path: Path) -> None:
    title = f"{agent.recipe.algo.name.upper()} critic on {agent.recipe.env.id}, step {agent.step:,}"
    with replacing(path) as partial:
        draw_value_map(value_map(agent), title).savefig(partial)


class Pictures:
    def __init__(self, recipe: Recipe, folder: RunFolder, mirror: WandbMirror) -> None:
        self.recipe, self.folder, self.mirror = recipe, folder, mirror
        self.latest: dict[str, Path] = {}
        self._broken: set[str] = set()

    def episode(self, agent: Agent, film: Film | None = None) -> None:
        """The evaluation video: `film` if hooks have edited its frames, and otherwise a fresh one."""
        path, settings = self.folder.media_file("episode", agent.step, ".mp4"), self.recipe.eval

        def save() -> None:
            _save_film(path, film) if film else save_video(agent, path, settings.seed, settings.video_seconds)

        self._attempt("eval/video", agent.step, path, save)

    def critic(self, agent: Agent, seen: np.ndarray | None, last: bool) -> dict[str, float]:
        """`seen` is a sample of the training data's vector observations. Returns metrics to record."""
        path = self.folder.media_file("value", agent.step, ".png")
        self._attempt("critic/value_map", agent.step, path, lambda: save_value_map(agent, path))
        return {}

    def poll(self) -> None:
        """Passes on what has been finished since the last call."""

    def close(self, wait: bool) -> None:
        """`wait` is false when the run was stopped or failed."""

    def warn_once(self, name: str, step: int, cause: str) -> None:
        if name not in self._broken:
            warn(f"No {name} at step {step:,}, and training goes on. {cause}")
        self._broken.add(name)

    def _attempt(self, name: str, step: int, path: Path, save: Callable[[], None]) -> None:
        try:
            save()
        except Exception as error:  # no picture is worth a training run
            self.warn_once(name, step, f"{type(error).__name__}: {error}")
        else:
            self.latest[name] = path
            self.mirror.log_media(step, name, path)
