import math

import pytest

from rlexp.recipe import load_recipe, shipped_recipes
from tests.helpers import metrics

BRIEF = {
    "ppo": {"algo.rollout": 4, "algo.epochs": 1, "algo.minibatches": 2},
    "sac": {"algo.warmup": 4, "algo.batch_size": 8, "algo.updates_per_step": 0.25},
}
BRIEF["td3"] = BRIEF["sac"]


@pytest.mark.parametrize("name", [name for name in shipped_recipes() if "-" in name])
def test_it_steps_updates_and_evaluates(train, name):
    short = {"env.num_envs": 2, "env.kwargs.max_episode_steps": 5, "steps": 16, "eval.episodes": 1}
    run = train(name, BRIEF[load_recipe(name).algo.name] | short | {"speed": "eager"})
    assert name.startswith(load_recipe(name).algo.name) and load_recipe(name).description
    assert any(row.get("train/grad_norm", 0) > 0 for row in metrics(run))
    assert math.isfinite(run.summary["seeds"][0]["eval_return"])
