"""A run's figures and videos. They are made off the training loop, and one that fails is a warning."""

from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import partial
from pathlib import Path
from shutil import copyfile

import numpy as np

from rlexp.agent import Agent
from rlexp.critic.episodes import Episodes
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
        return _save_episode(path, film)


def _save_episode(path: Path, film: tuple[Iterable[np.ndarray], Fraction]) -> Files:
    return {"eval/video": save_film(path, *film)}


class Pictures:
    def __init__(self, folder: RunFolder, mirror: WandbMirror, studio: Studio, first_seed: int) -> None:
        self._folder, self._mirror, self._studio, self._first_seed = folder, mirror, studio, first_seed
        self.latest: dict[str, tuple[int, Path]] = {}
        self._broken: set[str] = set()
        self.surveyed: dict[int, Agent] = {}  # each seed's latest

    def episode(self, agent: Agent, edited: Edited | None = None) -> None:
        """The evaluation video, from the frames that hooks have edited if there are any."""
        path, settings = self._place(agent.seed).media_file("episode", agent.step, ".mp4"), agent.recipe.eval
        fresh = partial(save_video, agent, path, settings.seed, settings.video_seconds)
        work = partial(_save_episode, path, edited) if edited else fresh
        self._add("eval/video", agent, work, renders=not edited)

    def critic(self, agent: Agent, seen: np.ndarray | None, played: Episodes | None) -> dict[str, float]:
        """Returns the scalars at once, so that the record does not depend on how long drawing takes.

        `seen` samples the training data; None means no figure.
        """
        try:
            episodes = played or episodes_of(agent)
        except Exception as error:  # such as an env that cannot go on past its time limit
            self.warn_once("critic report", agent.step, f"{type(error).__name__}: {error}")
            return {}
        if seen is not None:
            place, self.surveyed[agent.seed] = self._place(agent.seed), agent
            files = place.survey_file(agent.step), place.media_file("value", agent.step, ".png")
            self._add(
                "critic/value_map",
                agent,
                partial(save_survey, agent, episodes, seen, *files, self._folder.critic),
            )
        return episodes.scalars()

    def sum_up(self) -> None:
        """Orders the pictures of the whole run. Its surveys must be finished."""
        for seed, agent in self.surveyed.items():
            media, surveys = self._place(seed).media, self._place(seed).surveys()
            if agent.step not in surveys:
                continue
            media.mkdir(parents=True, exist_ok=True)
            arrays = copyfile(surveys[agent.step], media / "critic.npz")
            self._mirror.log_media(seed, agent.step, "critic/arrays", arrays)
            if agent.recipe.critic.video:
                if agent.env_source.renders:
                    self._add(
                        "critic/episode",
                        agent,
                        partial(save_episode_film, agent, arrays, media / "critic-episode.mp4"),
                        renders=True,
                    )
                self._add(
                    "critic/film",
                    agent,
                    partial(save_training_film, [*surveys.values()], media / "critic.mp4"),
                )

    def warn_once(self, name: str, step: int, cause: str) -> None:
        if name not in self._broken:
            warn(f"No {name} at step {step:,}, and training goes on. {cause}")
        self._broken.add(name)

    def _place(self, seed: int) -> RunFolder:
        return self._folder.pictures_of(seed, self._first_seed)

    def _add(self, name: str, agent: Agent, work: Callable[[], Files], renders: bool = False) -> None:
        def deliver(outcome: Outcome) -> None:
            if isinstance(outcome, str):
                return self.warn_once(name, agent.step, outcome)
            if agent.seed == self._first_seed:
                self.latest[name] = max(self.latest.get(name, (0, Path())), (agent.step, outcome[name]))
            return self._mirror.log_media(agent.seed, agent.step, name, outcome[name])

        self._studio.add(Job(work, deliver, hazardous=renders and not agent.env_source.task))
