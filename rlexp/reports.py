"""The periodic host tasks of a run: log, checkpoint, evaluate and draw. None of them changes training."""

import math
from collections.abc import Callable, Mapping
from pathlib import Path

from rlexp.agent import Agent
from rlexp.algos import Algorithm
from rlexp.critic.figure import draw_value_map
from rlexp.critic.value_map import value_map
from rlexp.envs.source import EnvSource
from rlexp.errors import TrainingError
from rlexp.evaluation import evaluate, filming
from rlexp.recipe import Recipe
from rlexp.runs.checkpoints import save_checkpoint
from rlexp.runs.folder import RunFolder, replacing
from rlexp.tracking.console import Display, warn
from rlexp.tracking.video import write_mp4
from rlexp.tracking.wandb import WandbMirror


def save_video(agent: Agent, path: Path, seed: int, seconds: float | None) -> None:
    with filming(agent, seed, seconds) as (frames, fps), replacing(path) as partial:
        write_mp4(partial, frames, fps)


def save_value_map(agent: Agent, path: Path) -> None:
    title = f"{agent.recipe.algo.name.upper()} critic on {agent.env_source.spec.id}, step {agent.step:,}"
    with replacing(path) as partial:
        draw_value_map(value_map(agent), title).savefig(partial)


class Reporter:
    def __init__(
        self,
        recipe: Recipe,
        source: EnvSource,
        algorithm: Algorithm,
        folder: RunFolder,
        mirror: WandbMirror,
        display: Display,
    ) -> None:
        self.recipe, self.source, self.algorithm = recipe, source, algorithm
        self.folder, self.mirror, self.display = folder, mirror, display
        self.eval_return: float | None = None
        self.pictures: dict[str, Path] = {}
        self._broken_pictures: set[str] = set()

    def log(self, step: int, timing: Mapping[str, float]) -> None:
        self._record(step, {**self.algorithm.drain_metrics(), **timing})

    def checkpoint(self, step: int) -> None:
        weights = self._snapshot(step).model.state_dict()
        content = {"spaces": self.source.spaces.as_dict(), "models": {self.recipe.seed: dict(weights)}}
        save_checkpoint(self.folder, step, content, self.recipe.checkpoint.keep)

    def evaluate(self, step: int) -> None:
        agent, settings = self._snapshot(step), self.recipe.eval
        metrics = evaluate(agent).metrics()
        self._record(step, {f"eval/{name}": value for name, value in metrics.items()})
        self.eval_return = metrics["return"]
        if settings.video and self.source.renders:
            path = self.folder.media_file("episode", step, ".mp4")
            self._picture(
                "eval/video",
                step,
                path,
                lambda: save_video(agent, path, settings.seed, settings.video_seconds),
            )

    def draw_critic(self, step: int) -> None:
        agent, path = self._snapshot(step), self.folder.media_file("value", step, ".png")
        self._picture("critic/value_map", step, path, lambda: save_value_map(agent, path))

    def _snapshot(self, step: int) -> Agent:
        weights = self.algorithm.model.state_dict()
        _require_finite(step, {name: tensor.abs().max().item() for name, tensor in weights.items()})
        agent = Agent(self.recipe, self.source.spaces, weights, step)
        agent.env_source = self.source
        return agent

    def _record(self, step: int, metrics: Mapping[str, float]) -> None:
        _require_finite(step, metrics)
        self.folder.append_metrics({"seed": self.recipe.seed, "step": step, **metrics})
        self.mirror.log(step, metrics)
        self.display.note(step, metrics)

    def _picture(self, name: str, step: int, path: Path, save: Callable[[], None]) -> None:
        try:
            save()
        except Exception as error:  # no picture is worth a training run
            if name not in self._broken_pictures:
                warn(f"No {name} at step {step:,}, and training goes on. {type(error).__name__}: {error}")
            self._broken_pictures.add(name)
        else:
            self.pictures[name] = path
            self.mirror.log_media(step, name, path)


def _require_finite(step: int, values: Mapping[str, float]) -> None:
    for name, value in values.items():
        if not math.isfinite(value):
            raise TrainingError(
                f"{name} became {value} by step {step:,}. Check that the env's observations and rewards "
                "are finite, or lower algo.lr."
            )
