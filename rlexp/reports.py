"""The periodic host tasks of a run: log, checkpoint, evaluate and draw. None of them changes training."""

import math
from collections.abc import Mapping, Sequence
from copy import deepcopy
from pathlib import Path
from typing import SupportsFloat

import numpy as np
import torch

from rlexp.agent import Agent
from rlexp.algos import Algorithm
from rlexp.blueprint import Blueprint
from rlexp.critic.grid import map_dims
from rlexp.envs.source import EnvSource
from rlexp.errors import InputError, TrainingError
from rlexp.evaluation import evaluate, filming
from rlexp.hooks import Hook, listeners
from rlexp.pictures import Pictures
from rlexp.runs.checkpoints import save_checkpoint
from rlexp.runs.folder import RunFolder
from rlexp.tracking.console import Display
from rlexp.tracking.wandb import WandbMirror

SEEN_PER_LOG, SEEN_PER_REPORT, SEEN_SAMPLES = 128, 2048, 200


class Reporter:
    """It is also the `RunView` that hooks get."""

    def __init__(
        self,
        blueprint: Blueprint,
        source: EnvSource,
        algorithm: Algorithm,
        folder: RunFolder,
        mirror: WandbMirror,
        display: Display,
        hooks: Sequence[Hook],
    ) -> None:
        self.recipe, self.blueprint, self.source, self.algorithm = (
            blueprint.recipe,
            blueprint,
            source,
            algorithm,
        )
        self.folder, self.mirror, self.display, self.hooks = folder, mirror, display, hooks
        self.pictures = Pictures(folder, mirror)
        self.drawing = self.recipe.critic.episodes != 0
        self._slice_dims = (
            () if source.axes else map_dims(source, self.recipe.critic, self.recipe.extractor.frozen)
        )
        self._seen: list[np.ndarray] = []
        self.iteration, self.stopping = 0, False
        self.metrics: dict[str, float] = {}
        self._agent: Agent | None = None

    @property
    def path(self) -> Path:
        return self.folder.path

    @property
    def steps(self) -> int:
        return self.iteration * self.algorithm.steps_per_iteration

    @property
    def updates(self) -> int:
        return self.algorithm.updates_before(self.iteration)

    @property
    def agent(self) -> Agent:
        if self._agent is None or self._agent.step != self.steps:
            self._agent = self._snapshot()
        return self._agent

    def stop(self) -> None:
        self.stopping = True

    def log(self, metrics: Mapping[str, SupportsFloat]) -> None:
        for name in (name for name in metrics if name in ("seed", "step")):
            raise InputError(f"A hook logged {name!r}, which every row already has. Choose another name.")
        self._record({str(name): float(value) for name, value in metrics.items()})

    def tell(self, event: str, *details: object) -> None:
        for hook in listeners(self.hooks, event):
            with torch.random.fork_rng(devices=[]):  # a hook may sample the policy
                getattr(hook, event)(self, *details)

    def log_training(self, timing: Mapping[str, float]) -> None:
        self._record({**self.algorithm.drain_metrics(), **timing})
        if self._slice_dims:
            self._sample_data(SEEN_PER_LOG)

    def checkpoint(self) -> None:
        models = {self.recipe.seed: dict(self._snapshot().model.state_dict())}
        save_checkpoint(
            self.folder,
            self.steps,
            self.blueprint.as_dict() | {"models": models},
            self.recipe.checkpoint.keep,
        )

    def evaluate(self) -> None:
        if not self.recipe.eval.episodes:
            return
        agent = self._snapshot()
        evaluation = evaluate(agent)
        self._record({f"eval/{name}": value for name, value in evaluation.metrics().items()})
        self.tell("on_evaluation", evaluation)
        if self.recipe.eval.video and self.source.renders:
            self._film(agent)

    def draw_critic(self) -> None:
        if not self.drawing:
            return
        self._sample_data(SEEN_PER_REPORT)
        if metrics := self.pictures.critic(self._snapshot(), np.concatenate(self._seen)):
            self._record(metrics)

    def _sample_data(self, count: int) -> None:
        """Keeps points for a slice to show where the data went, which the buffer itself forgets."""
        self._seen.append(self.algorithm.buffer.spread(count, "observation", self._slice_dims))
        if len(self._seen) > SEEN_SAMPLES:
            del self._seen[1::2]

    def _film(self, agent: Agent) -> None:
        if not (editors := listeners(self.hooks, "on_frames")):
            return self.pictures.episode(agent)
        try:
            with filming(agent, self.recipe.eval.seed, self.recipe.eval.video_seconds) as (film, fps):
                frames = np.stack(list(film))
        except Exception as error:  # no picture is worth a training run
            return self.pictures.warn_once("eval/video", self.steps, f"{type(error).__name__}: {error}")
        for hook in editors:
            edited = hook.on_frames(self, frames)
            frames = frames if edited is None else np.asarray(edited)
            if frames.dtype != np.uint8 or frames.ndim != 4 or frames.shape[3] != 3 or not frames.size:
                raise InputError(
                    f"{type(hook).__name__}.on_frames should give uint8 [time, height, width, 3], not "
                    f"{frames.dtype} {list(frames.shape)}."
                )
        return self.pictures.episode(agent, (frames, fps))

    def _snapshot(self) -> Agent:
        agent = Agent(self.recipe, deepcopy(self.algorithm.model), self.steps)
        weights = agent.model.state_dict().items()
        self._require_finite({name: tensor.abs().max().item() for name, tensor in weights if tensor.numel()})
        agent.env_source = self.source
        return agent

    def _record(self, metrics: Mapping[str, float]) -> None:
        self._require_finite(metrics)
        self.metrics.update(metrics)
        self.folder.append_metrics({"seed": self.recipe.seed, "step": self.steps, **metrics})
        self.mirror.log(self.steps, metrics)
        self.display.note(self.steps, metrics)

    def _require_finite(self, values: Mapping[str, float]) -> None:
        for name, value in values.items():
            if not math.isfinite(value):
                raise TrainingError(
                    f"{name} became {value} by step {self.steps:,}. Check that the env's observations and "
                    "rewards are finite, or lower algo.lr."
                )
