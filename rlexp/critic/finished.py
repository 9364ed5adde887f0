"""`rlexp critic`: the lab, on a run folder."""

import os
from pathlib import Path

import numpy as np

from rlexp.agent import load
from rlexp.critic.lab import read_arrays, save_episode_film, save_survey, save_training_film
from rlexp.critic.survey import dims_of, episodes_of
from rlexp.errors import InputError
from rlexp.recipe.loading import amended
from rlexp.runs.checkpoints import Which
from rlexp.runs.folder import RunFolder
from rlexp.tracking.console import warn


def examine(
    run: str | os.PathLike[str],
    overrides: dict[str, object] | None = None,
    *,
    out: str | os.PathLike[str] | None = None,
    seed: int | None = None,
    step: Which = None,
) -> dict[str, Path]:
    """Writes critic.png, critic.npz and the films into `out` or the run's media/. Overrides are critic.*."""
    folder, agent = RunFolder.open(run), load(run, seed=seed, step=step)
    recorded, place = agent.recipe.critic, folder.pictures_of(agent.seed, agent.recipe.seed)
    agent.recipe = amended(agent.recipe, overrides or {}, ["critic"])
    dims, media = dims_of(agent), place.media if out is None else Path(out).expanduser()
    try:
        media.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write to {media}: {error.strerror}.") from None

    # Earlier surveys belong to this one only if they are over the same coordinates.
    related = agent.recipe.critic.dims == recorded.dims
    earlier = {at: file for at, file in place.surveys().items() if at <= agent.step and related}
    unseen = np.empty((0, len(dims)))
    seen = read_arrays(earlier[max(earlier)]).get("seen", unseen) if earlier else unseen
    arrays, cache = media / "critic.npz", folder.critic if os.access(folder.path, os.W_OK) else media
    files = save_survey(agent, episodes_of(agent), seen, arrays, media / "critic.png", cache)
    files |= save_training_film(list((earlier | {agent.step: arrays}).values()), media / "critic.mp4")
    if agent.env_source.renders:
        try:
            files |= save_episode_film(agent, arrays, media / "critic-episode.mp4")
        except Exception as error:  # the rest is still worth having
            warn(f"No episode film. {type(error).__name__}: {error}")
    return files
