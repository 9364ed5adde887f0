"""Mirrors a run to Weights & Biases, without ever prompting or waiting for long."""

from __future__ import annotations

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from rlexp.errors import InputError
from rlexp.recipe import Recipe
from rlexp.tracking.console import say, warn

if TYPE_CHECKING:
    from wandb import Run

Mode = Literal["online", "offline", "disabled"]
CONNECT_SECONDS = 15
UPLOAD_SECONDS = 60


def choose_mode(asked: Mode | Literal["auto"]) -> tuple[Mode, str]:
    """The mode, and the reason if that is not the one a user would expect."""
    if asked in ("offline", "disabled"):
        return asked, ""
    import wandb

    configured = wandb.setup().settings.mode  # by WANDB_MODE or `wandb offline`
    if configured == "disabled":
        return "disabled", ""
    if configured in ("offline", "dryrun"):
        return "offline", ""
    try:
        # login() always says no while the calling program has a run of its own.
        logged_in = (not wandb.run.offline) if wandb.run else wandb.login(prompt=False, verify=False)
        if logged_in:
            return "online", ""
        problem = "no credentials"
    except wandb.errors.Error as error:
        problem = str(error)
    if asked == "online":
        raise InputError(f"wandb.mode=online, but W&B has {problem}. Run `wandb login` or set WANDB_API_KEY.")
    return "offline", problem


class WandbMirror:
    def __init__(self, recipe: Recipe, folder: Path, mode: Mode, reason: str) -> None:
        self._run: Run | None = None
        if mode == "disabled":
            return
        import wandb

        if mode == "online":
            try:
                self._run = _start(recipe, folder, "online")
                say(f"W&B: {self._run.url}")
                return
            except wandb.errors.Error as error:
                reason = str(error).partition("\n")[0].partition(". ")[0]
        self._run = _start(recipe, folder, "offline")
        because = f" ({reason})" if reason else ""
        say(f"W&B is offline{because}. To upload later: {_sync_command(self._run)}")

    def log(self, step: int, metrics: Mapping[str, float]) -> None:
        if self._run:
            # Never `step=`: W&B drops a row whose own step goes back.
            self._run.log({"step": step, **metrics})

    def log_media(self, step: int, name: str, file: Path) -> None:
        if self._run:
            import wandb

            media = wandb.Video(str(file), format="mp4") if file.suffix == ".mp4" else wandb.Image(str(file))
            self._run.log({"step": step, name: media})

    def attach(self, file: Path) -> None:
        if self._run:
            self._run.save(str(file), base_path=str(file.parent), policy="now", glob=False)

    def finish(self, failed: bool) -> None:
        if self._run:
            try:
                self._run.finish(exit_code=int(failed))
            except TimeoutError:
                warn(f"W&B's upload timed out. To finish it: {_sync_command(self._run)}")


def _sync_command(run: Run) -> str:
    return shlex.join(["wandb", "sync", run.settings.sync_dir])


def _start(recipe: Recipe, folder: Path, mode: Mode) -> Run:
    import wandb

    # Left at its default, the project yields to WANDB_PROJECT, as W&B's users expect.
    configured = wandb.setup().settings.project
    run = wandb.init(
        project=configured if configured and recipe.wandb.project == "rlexp" else recipe.wandb.project,
        entity=recipe.wandb.entity,
        group=recipe.name,
        name=f"{recipe.name}-seed{recipe.seed}",
        config=recipe.model_dump(mode="json"),
        dir=folder,
        mode=mode,
        reinit="create_new",
        settings=wandb.Settings(
            silent=True,
            console="off",
            init_timeout=CONNECT_SECONDS,
            finish_timeout=UPLOAD_SECONDS,
            finish_timeout_raises=True,
        ),
    )
    run.define_metric("step")
    run.define_metric("*", step_metric="step")
    return run
