import numpy as np
import pytest

import rlexp
from rlexp.blueprint import Blueprint
from rlexp.critic.survey import episodes_of, survey
from rlexp.envs.finding import find_env
from rlexp.recipe import load_recipe
from tests.critic.known import GAMMA


@pytest.fixture
def blank():
    """An agent on the linear env with one layer of zeros, for a test to set."""

    def make(algo, overrides=None):
        plain = {"algo.net": [], "algo.normalize_observations": False, "algo.gamma": GAMMA, "device": "cpu"}
        recipe = load_recipe(
            algo, {"env.id": "tests.critic.known:Linear", "critic.resolution": 9} | plain | (overrides or {})
        )
        model = Blueprint(recipe, find_env(recipe.env).spaces).build()
        for parameter in model.parameters():
            parameter.data.zero_()
        return rlexp.Agent(recipe, model, 0, 1234)

    return make


@pytest.fixture
def surveyed(tmp_path):
    def run(agent, seen=()):
        episodes = episodes_of(agent)
        return survey(agent, episodes, np.reshape(seen, (len(seen), episodes.points.shape[-1])), tmp_path)

    return run
