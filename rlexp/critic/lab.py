"""Writes the critic's arrays, figure and films. Each function returns its files by their names in W&B."""

from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import numpy as np

from rlexp.agent import Agent
from rlexp.critic.episodes import Episodes
from rlexp.critic.figure import draw, styled
from rlexp.critic.films import beside_an_episode, over_training
from rlexp.critic.survey import Arrays, survey
from rlexp.runs.folder import replacing
from rlexp.tracking.video import write_mp4

Files = dict[str, Path]
FILM_FRAMES = 300


def save_survey(
    agent: Agent, episodes: Episodes, seen: np.ndarray, arrays_file: Path, figure_file: Path, cache: Path
) -> Files:
    arrays = survey(agent, episodes, seen, cache)
    with replacing(arrays_file) as partial:
        np.savez_compressed(partial, **arrays)  # type: ignore[arg-type]
    with styled(), replacing(figure_file) as partial:
        draw(arrays).savefig(partial, pil_kwargs={"compress_level": 3})
    return {"critic/value_map": figure_file, "critic/arrays": arrays_file}


def read_arrays(file: Path) -> Arrays:
    with np.load(file) as arrays:
        return dict(arrays)


def save_film(path: Path, frames: Iterable[np.ndarray], fps: Fraction) -> Path:
    with replacing(path) as partial:
        write_mp4(partial, frames, fps)
    return path


def save_training_film(surveys: list[Path], path: Path) -> Files:
    chosen = surveys[:: -(len(surveys) // FILM_FRAMES + 1)][::-1]
    return {"critic/film": save_film(path, *over_training([read_arrays(file) for file in chosen]))}


def save_episode_film(agent: Agent, arrays_file: Path, path: Path) -> Files:
    return {"critic/episode": save_film(path, *beside_an_episode(agent, read_arrays(arrays_file)))}
