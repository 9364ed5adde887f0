import os
from contextlib import ExitStack

import pytest
import torch

import rlexp
from rlexp.blueprint import Blueprint
from rlexp.build import build_algorithms
from rlexp.envs.finding import find_env
from rlexp.recipe import load_recipe
from rlexp.seeding import seeded
from tests.helpers import QUIET

# No test may reach W&B, whatever the developer's shell holds.
for variable in [name for name in os.environ if name.startswith("WANDB_")]:
    del os.environ[variable]
os.environ |= {"WANDB_ERROR_REPORTING": "false", "WANDB_MODE": "offline"}
if "PYTEST_XDIST_WORKER" in os.environ:  # threads that share a core spin against each other
    os.environ["OMP_NUM_THREADS"] = "1"
    torch.set_num_threads(1)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs CUDA")


@pytest.fixture(autouse=True)
def empty_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def build():
    """Makes a seeded algorithm, as a run would, without the loop around it."""
    with ExitStack() as cleanup:

        def make(name, overrides=None, device="cpu"):
            recipe = load_recipe(name, overrides)
            cleanup.enter_context(seeded(recipe.seed, "training"))
            source = find_env(recipe.env)
            blueprint = Blueprint.for_new_run(recipe, source.spaces)
            (team,) = build_algorithms([blueprint], source, torch.device(device), cleanup)
            return team if recipe.seeds > 1 else team[0]

        yield make


@pytest.fixture
def train():
    """Runs a recipe with no W&B, no video and no periodic reports."""
    return lambda name, overrides, **options: rlexp.run(name, QUIET | overrides, **options)
