"""One seed of a run, and its periodic host tasks. None of them changes training."""

import math
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any, SupportsFloat

import numpy as np
import torch

from rlexp.agent import Agent
from rlexp.algos import Algorithm
from rlexp.critic.episodes import Episodes
from rlexp.critic.grid import map_dims
from rlexp.envs.host import HostEnv
from rlexp.envs.source import EnvSource
from rlexp.errors import InputError
from rlexp.evaluation import Evaluation, evaluate, filming
from rlexp.hooks import Hook, listeners
from rlexp.pictures import Pictures
from rlexp.recipe import Recipe
from rlexp.training_state import load_state, save_state

SEEN_PER_LOG, SEEN_PER_REPORT, SEEN_SAMPLES = 128, 2048, 200


class Lane:
    """It is also the `RunView` that hooks get."""

    def __init__(
        self,
        recipe: Recipe,
        seed: int,
        path: Path,
        source: EnvSource,
        algorithm: Algorithm,
        hooks: Sequence[Hook],
        write: Callable[[int, int, Mapping[str, float]], None],
        pictures: Pictures,
    ) -> None:
        self.recipe, self.seed, self.path, self.source, self.algorithm = recipe, seed, path, source, algorithm
        self.hooks, self._write, self.pictures = hooks, write, pictures
        self.pictured = seed - recipe.seed < recipe.wandb.media_seeds
        self.iteration, self.stopping = 0, False
        self.metrics: dict[str, float] = {}
        self.owed: list[str] = []  # the tasks of this iteration that are not done yet
        self.failure: str | None = None
        self._slice_dims = (
            ()
            if source.axes or not self.pictured
            else map_dims(source, recipe.critic, recipe.extractor.frozen)
        )
        self._seen: list[np.ndarray] = []
        self._agent: Agent | None = None

    @property
    def steps(self) -> int:
        return self.iteration * self.algorithm.steps_per_iteration

    @property
    def updates(self) -> int:
        return self.algorithm.updates_before(self.iteration)

    @property
    def agent(self) -> Agent:
        if self._agent is None or self._agent.step != self.steps:
            self._agent = self.snapshot()
        return self._agent

    def stop(self) -> None:
        self.stopping = True

    def log(self, metrics: Mapping[str, SupportsFloat]) -> None:
        for name in (name for name in metrics if name in ("seed", "step")):
            raise InputError(f"A hook logged {name!r}, which every row already has. Choose another name.")
        self.record({str(name): float(value) for name, value in metrics.items()})

    def record(self, metrics: Mapping[str, float]) -> None:
        # JSON has no NaN, and a diagnostic such as a ratio of variances can be one in a healthy run.
        finite = {name: value for name, value in metrics.items() if math.isfinite(value)}
        self.metrics.update(finite)
        self._write(self.seed, self.steps, finite)

    def tell(self, event: str, *details: object) -> None:
        for hook in listeners(self.hooks, event):
            with torch.random.fork_rng(devices=[]):  # a hook may sample the policy
                getattr(hook, event)(self, *details)

    def check_health(self) -> None:
        self.failure = self.algorithm.health.fault()
        if self.failure and isinstance(env := self.algorithm.experience.env, HostEnv):
            env.halted = True

    def log_training(self, timing: Mapping[str, float]) -> None:
        self.record({**self.algorithm.drain_metrics(), **timing})
        if self._slice_dims:
            self._sample_data(SEEN_PER_LOG)

    def evaluate(self, played: Evaluation | None) -> tuple[Agent, Evaluation] | None:
        """Records the scores, unless there are none or they are not finite."""
        if not self.recipe.eval.episodes:
            return None
        agent = self.snapshot()
        evaluation = played or evaluate(agent)
        if not np.isfinite(evaluation.returns).all():
            self.failure = f"The env gave a NaN or infinite reward in the evaluation at step {self.steps:,}."
            return None
        self.record({f"eval/{name}": value for name, value in evaluation.metrics().items()})
        return agent, evaluation

    def present(self, agent: Agent, evaluation: Evaluation) -> None:
        self.tell("on_evaluation", evaluation)
        if self.pictured and self.recipe.eval.video and self.source.renders:
            self._film(agent)

    def examine_critic(self, played: Episodes | None, recording: bool = True) -> None:
        if self.recipe.critic.episodes == 0:
            return
        if self._slice_dims:
            self._sample_data(SEEN_PER_REPORT)
        seen = np.concatenate([np.empty((0, len(self._slice_dims)), np.float32), *self._seen])
        metrics = self.pictures.critic(self.snapshot(), seen if self.pictured else None, played)
        if metrics and recording:
            self.record(metrics)

    def snapshot(self) -> Agent:
        model = self.algorithm.model
        # Left to itself, deepcopy would copy all the memory behind each view: every seed's weights.
        copies: dict[int, Any] = {id(tensor): tensor.to("cpu", copy=True) for tensor in model.buffers()}
        copies |= {
            id(weight): torch.nn.Parameter(weight.detach().to("cpu", copy=True))
            for weight in model.parameters()
        }
        agent = Agent(self.recipe, deepcopy(model, copies), self.seed, self.steps)
        agent.env_source = self.source
        return agent

    def save(self) -> dict[str, Any]:
        own = {"metrics": self.metrics, "owed": self.owed, "seen": [*map(torch.from_numpy, self._seen)]}
        return save_state(self.algorithm) | own

    def load(self, saved: Mapping[str, Any]) -> bool:
        """Returns whether the envs stand where they stood."""
        self.metrics, self.owed = saved["metrics"], saved["owed"]
        self._seen = [
            points.numpy().copy() for points in saved["seen"] if points.shape[1] == len(self._slice_dims)
        ]
        return load_state(self.algorithm, saved, self.seed)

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
