"""A run's figures and videos. They are made off the training loop, and one that fails is a warning."""

from fractions import Fraction
from functools import partial
from pathlib import Path
from shutil import copyfile

import numpy as np

from rlexp.agent import Agent
from rlexp.critic.lab import Files, save_episode_film, save_film, save_survey, save_training_film
from rlexp.critic.survey import episodes_of
from rlexp.evaluation import filming
from rlexp.runs.folder import RunFolder
from rlexp.studio import Job, Outcome, Studio
from rlexp.tracking.console import warn
from rlexp.tracking.wandb import WandbMirror

Edited = tuple[np.ndarray, Fraction]


def save_video(agent: Agent, path: Path, seed: int, seconds: float | None) -> Files:
    with filming(agent, seed, seconds) as film:
        return {"eval/video": save_film(path, *film)}


def _save_edited(path: Path, film: Edited) -> Files:
    return {"eval/video": save_film(path, *film)}


class Pictures:
    def __init__(self, folder: RunFolder, mirror: WandbMirror) -> None:
        self.folder, self.mirror = folder, mirror
        self.latest: dict[str, tuple[int, Path]] = {}
        self._broken: set[str] = set()
        self._studio = Studio(self._deliver)
        self._surveyed: Agent | None = None
        self.poll, self.close = self._studio.poll, self._studio.close

    def episode(self, agent: Agent, edited: Edited | None = None) -> None:
        """The evaluation video, from the frames that hooks have edited if there are any."""
        path, settings = self.folder.media_file("episode", agent.step, ".mp4"), agent.recipe.eval
        work = (
            partial(_save_edited, path, edited)
            if edited
            else partial(save_video, agent, path, settings.seed, settings.video_seconds)
        )
        self._studio.add(Job("eval/video", agent.step, work))

    def critic(self, agent: Agent, seen: np.ndarray) -> dict[str, float]:
        """Returns the scalars at once, so that the record does not depend on how long drawing takes."""
        try:
            episodes = episodes_of(agent)
        except Exception as error:  # such as an env that cannot go on past its time limit
            self.warn_once("critic report", agent.step, f"{type(error).__name__}: {error}")
            return {}
        files = self.folder.survey_file(agent.step), self.folder.media_file("value", agent.step, ".png")
        work = partial(save_survey, agent, episodes, seen, *files, self.folder.critic)
        self._studio.add(Job("critic/value_map", agent.step, work), urgent=True)
        self._surveyed = agent
        return episodes.scalars()

    def finish(self) -> None:
        """Completes the pictures that are waiting, and makes those of the whole run."""
        self._studio.finish()
        agent, media, surveys = self._surveyed, self.folder.media, self.folder.surveys()
        if agent is None or agent.step not in surveys:
            return
        arrays = copyfile(surveys[agent.step], media / "critic.npz")
        self.mirror.attach(arrays)
        if agent.recipe.critic.video:
            if agent.env_source.renders:
                work = partial(save_episode_film, agent, arrays, media / "critic-episode.mp4")
                self._studio.add(Job("critic/episode", agent.step, work))
            self._studio.add(
                Job(
                    "critic/film",
                    agent.step,
                    partial(save_training_film, [*surveys.values()], media / "critic.mp4"),
                )
            )
            self._studio.finish()

    def warn_once(self, name: str, step: int, cause: str) -> None:
        if name not in self._broken:
            warn(f"No {name} at step {step:,}, and training goes on. {cause}")
        self._broken.add(name)

    def _deliver(self, job: Job, outcome: Outcome) -> None:
        if isinstance(outcome, str):
            return self.warn_once(job.name, job.step, outcome)
        self.latest[job.name] = max(self.latest.get(job.name, (0, Path())), (job.step, outcome[job.name]))
        return self.mirror.log_media(job.step, job.name, outcome[job.name])
