"""A job trains some trials to their end. Running it again does only what is missing."""

import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack, redirect_stderr, redirect_stdout
from pathlib import Path
from traceback import print_exc
from typing import NamedTuple

from rlexp.errors import InputError, TrainingError
from rlexp.recipe import Recipe
from rlexp.recipe.schema import BATCHABLE
from rlexp.runs.folder import RunFolder


class Trial(NamedTuple):
    recipe: Recipe
    path: Path

    @property
    def finished(self) -> bool:
        return RunFolder(self.path).read_summary().get("status") == "finished"

    @property
    def saved_step(self) -> int:
        if not RunFolder(self.path).checkpoints.exists():
            return 0
        from rlexp.runs.checkpoints import newest_checkpoint

        try:
            return (newest_checkpoint(RunFolder(self.path)) or {"step": 0})["step"]
        except InputError:  # every one is damaged, which its own job will report
            return -1


def batched(trials: Sequence[Trial], agents: int) -> list[list[Trial]]:
    """Jobs of up to `agents` agents that can train as one program: alike in shape, and equally far on."""
    kinds: dict[tuple[str, int, int], list[Trial]] = defaultdict(list)
    for index, trial in enumerate(trials):
        shape = trial.recipe.model_dump_json(exclude={"name": True, "algo": set(BATCHABLE)})
        alone = index if trial.recipe.hooks else -1  # a hook that stops its trial would stop the others
        kinds[shape, trial.saved_step, alone].append(trial)
    sized = ((alike, max(agents // alike[0].recipe.seeds, 1)) for alike in kinds.values())
    return [alike[at : at + size] for alike, size in sized for at in range(0, len(alike), size)]


def run_job(trials: Sequence[Trial], log: Path) -> str | None:
    """Returns what went wrong, if anything did. Output goes to `log`."""
    from rlexp.train import Order, train

    log.parent.mkdir(exist_ok=True)
    with log.open("a", encoding="utf-8", buffering=1) as file, redirect_stdout(file), redirect_stderr(file):
        try:
            # A launcher may start a job again after it has been cut off.
            for batch in batched([trial for trial in trials if not trial.finished], agents=2**31):
                with ExitStack() as locks:
                    begun = {
                        trial.path: RunFolder(trial.path)
                        for trial in batch
                        if RunFolder(trial.path).recipe.exists()
                    }
                    folders = {path: locks.enter_context(folder.locked()) for path, folder in begun.items()}
                    train(
                        [Order(recipe, folders.get(path, path)) for recipe, path in batch],
                        time.perf_counter(),
                    )
        except (InputError, TrainingError) as error:
            print(f"Error: {error}")
            return str(error)
        except Exception as error:  # a failed trial must not stop the others
            print_exc()
            return f"{type(error).__name__}: {error}"
    return None
