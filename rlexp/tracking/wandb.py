"""Mirrors a run to Weights & Biases from a thread, so that training never waits for it or fails with it."""

from __future__ import annotations

import os
import shlex
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from queue import SimpleQueue
from secrets import token_hex
from shutil import copy
from threading import Event, Thread
from typing import TYPE_CHECKING, Literal

from rlexp.errors import InputError
from rlexp.recipe import Recipe
from rlexp.tracking.console import say, warn

if TYPE_CHECKING:
    from wandb import Run

Mode = Literal["online", "offline", "disabled"]
CONNECT_SECONDS, UPLOAD_SECONDS, HURRIED_SECONDS = 15, 60, 4
START_SECONDS, SECONDS_PER_SEED = 3, 2


def choose_mode(recipe: Recipe) -> tuple[Mode, str]:
    """The mode, and the reason if that is not the one a user would expect."""
    asked = recipe.wandb.mode
    if asked != "disabled" and recipe.seeds > 1 and "WANDB_SWEEP_ID" in os.environ:
        raise InputError(
            f"seeds={recipe.seeds}: a W&B sweep agent follows one run. Set seeds=1, and sweep `seed`."
        )
    if asked == "offline" or asked == "disabled":
        return asked, ""
    mode, problem = configured_mode()
    if problem and asked == "online":
        raise InputError(f"wandb.mode=online, but W&B has {problem}. Run `wandb login` or set WANDB_API_KEY.")
    return mode, problem


def new_run_ids(count: int) -> list[str]:
    """A sweep agent chooses the id of the run that it starts."""
    return (
        [os.environ["WANDB_RUN_ID"]]
        if count == 1 and "WANDB_RUN_ID" in os.environ
        else [token_hex(6) for _ in range(count)]
    )


def configured_mode() -> tuple[Mode, str]:
    import wandb

    configured = wandb.setup().settings.mode  # by WANDB_MODE or `wandb offline`
    if configured == "disabled":
        return "disabled", ""
    if configured in ("offline", "dryrun"):
        return "offline", ""
    try:
        # login() always says no while the calling program has a run of its own.
        logged_in = (not wandb.run.offline) if wandb.run else wandb.login(prompt=False, verify=False)
    except wandb.errors.Error as error:
        return "offline", str(error)
    return ("online", "") if logged_in else ("offline", "no credentials")


class WandbMirror:
    """Each seed is a W&B run. One whose id W&B knows already is continued."""

    def __init__(self, recipe: Recipe, folder: Path, ids: dict[int, str]) -> None:
        self._recipe, self._folder, self.ids = recipe, folder, ids
        self._runs: dict[int, Run] = {}
        self._work: SimpleQueue[Callable[[], object] | None] = SimpleQueue()
        self._thread: Thread | None = None

    def start(self, mode: Mode, reason: str) -> None:
        if mode != "disabled":
            self._thread = Thread(target=self._serve, name="W&B", daemon=True)
            self._thread.start()
            self._later(lambda: self._start_runs(mode, reason))
            # Starting is mostly Python, which beside training would slow both.
            self._later((started := Event()).set)
            started.wait(START_SECONDS)

    def log(self, seed: int, step: int, metrics: Mapping[str, float]) -> None:
        # Never `step=`: W&B drops a row whose own step goes back.
        self._later(lambda: self._runs[seed].log({"step": step, **metrics}))

    def log_media(self, seed: int, step: int, name: str, file: Path) -> None:
        def send() -> None:
            import wandb

            run = self._runs[seed]
            if file.suffix == ".npz":  # from outside its own folder, W&B would link it and print a warning
                run.save(copy(file, run.dir), base_path=run.dir, policy="now", glob=False)
            else:
                media = (
                    wandb.Video(str(file), format="mp4") if file.suffix == ".mp4" else wandb.Image(str(file))
                )
                run.log({"step": step, name: media})

        self._later(send)

    def finish(self, failed: Collection[int], hurry: bool) -> None:
        def end(seed: int) -> None:
            try:
                self._runs[seed].finish(exit_code=int(seed in failed))
            except TimeoutError:
                warn(f"W&B's upload timed out. To finish it: {self._sync_command()}")

        def end_all() -> None:
            with ThreadPoolExecutor(16) as pool:  # each mostly waits
                list(pool.map(end, self._runs))

        if self._thread:
            self._later(end_all)
            self._work.put(None)
            patience = CONNECT_SECONDS + UPLOAD_SECONDS + SECONDS_PER_SEED * len(self.ids)
            self._thread.join(HURRIED_SECONDS if hurry else patience)
            if self._thread.is_alive():
                warn("W&B has not taken everything yet. The run folder holds the whole record.")

    def _later(self, work: Callable[[], object]) -> None:
        if self._thread:
            self._work.put(work)

    def _serve(self) -> None:
        warned = False
        while work := self._work.get():
            try:
                work()
            except Exception as error:  # W&B is only a mirror
                if not warned:
                    warn(
                        f"W&B failed, and training goes on. {type(error).__name__}: {_first_sentence(error)}"
                    )
                warned = True

    def _start_runs(self, mode: Mode, reason: str) -> None:
        import wandb

        for seed in list(self.ids):
            if mode == "online":
                try:
                    self._runs[seed] = self._start(seed, mode)
                except wandb.errors.Error as error:
                    mode, reason = "offline", _first_sentence(error)
                    self.ids[seed] = token_hex(6)  # W&B holds on to the id of a run that failed to start
            if mode == "offline":
                self._runs[seed] = self._start(seed, mode)
        if mode == "online":
            say(f"W&B: {self._runs[self._recipe.seed].url}")
        else:
            say(f"W&B is offline{f' ({reason})' if reason else ''}. To upload later: {self._sync_command()}")

    def _sync_command(self) -> str:
        folders = [Path(run.settings.sync_dir) for run in self._runs.values()]
        return (
            f"wandb sync {shlex.quote(str(folders[0].parent))}/*run-*"
            if folders[1:]
            else shlex.join(["wandb", "sync", str(folders[0])])
        )

    def _start(self, seed: int, mode: Mode) -> Run:
        import wandb

        recipe, configured = self._recipe, wandb.setup().settings
        # Left at its default, the project yields to WANDB_PROJECT, as W&B's users expect.
        project = (
            configured.project
            if configured.project and recipe.wandb.project == "rlexp"
            else recipe.wandb.project
        )
        quiet = seed != recipe.seed  # the machine is the same for every seed
        run = wandb.init(
            id=self.ids[seed],
            resume="allow" if mode == "online" else None,
            project=project,
            entity=recipe.wandb.entity,
            group=recipe.name,
            name=f"{recipe.name}-seed{seed}",
            config=recipe.model_dump(mode="json") | {"seed": seed, "seeds": 1},
            dir=self._folder,
            mode=mode,
            allow_val_change=True,  # a resume may raise `steps`
            reinit="create_new",
            settings=wandb.Settings(
                silent=True,
                console="off",
                init_timeout=CONNECT_SECONDS,
                finish_timeout=UPLOAD_SECONDS,
                finish_timeout_raises=True,
                x_disable_stats=quiet,
                x_disable_meta=quiet,
                x_save_requirements=not quiet,
            ),
        )
        run.define_metric("step")
        run.define_metric("*", step_metric="step")
        return run


def _first_sentence(error: Exception) -> str:
    return str(error).partition("\n")[0].partition(". ")[0]
