"""Any recipe either runs, or is refused before it writes anything."""

import tempfile
from pathlib import Path

from hypothesis import HealthCheck, event, given, settings
from hypothesis import strategies as st

import rlexp
from rlexp.recipe import load_recipe
from rlexp.recipe.messages import _keys
from tests.helpers import QUIET, SMALL, tiny

ENVS = [
    {"env.id": "Pendulum-v1", "env.kwargs.max_episode_steps": 5},
    {"env.id": "CartPole-v1"},
    tiny("Echo", actions="several"),
    tiny("Cue", observations="mixed", continuous=True),
    tiny("Cue", observations="nested"),
]
SENSIBLE = {
    "algo.gamma": [0, 1],
    "algo.net": [[], [1], [3, 2, 3]],
    "algo.layer_norm": [True],
    "algo.normalize_observations": [False],
    "algo.normalize_rewards": [True, False],
    "algo.exploration": ["gsde", "lattice"],
    "algo.noise_period": [1, 7],
    "algo.rollout": [1, 17],
    "algo.minibatches": [1, 4],
    "algo.batch_size": [1],
    "algo.warmup": [0, 1000],
    "algo.updates_per_step": [0.001, 1.5],
    "algo.n_step": [50],
    "algo.policy_delay": [1, 99],
    "algo.noise_std": [0],
    "env.num_envs": [1, 3],
    "env.frame_stack": [2],
    "env.critic_observe": [["speed"], ["camera"], ["next"]],
    "buffer.size": [1, 3],
    "steps": [1, 31],
    "seeds": [2],
    "speed": ["traced"],
    "log.every": [1],
    "eval.episodes": [0, 1],
    "checkpoint.every": [1],
}
JUNK = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=3,
)
SEEDED = {"derandomize": True, "database": None, "deadline": None, "suppress_health_check": list(HealthCheck)}


@st.composite
def recipes(draw):
    algo = draw(st.sampled_from(["ppo", "sac", "td3"]))
    keys = draw(
        st.lists(st.sampled_from([key for key in _keys(algo) if key in SENSIBLE]), min_size=2, max_size=7)
    )
    changes = {key: draw(st.sampled_from(SENSIBLE[key])) for key in keys}
    return algo, SMALL[algo] | {"speed": "eager", "steps": 26} | draw(st.sampled_from(ENVS)) | changes


@settings(max_examples=30, **SEEDED)
@given(recipes())
def test_edge_values_run_or_are_refused(recipe):
    algo, overrides = recipe
    with tempfile.TemporaryDirectory() as folder:
        try:
            run = rlexp.run(algo, QUIET | overrides, out=folder)
        except rlexp.InputError:
            event("refused")
            assert not any(Path(folder).iterdir())
        else:
            assert run.summary["status"] == "finished" and rlexp.load(run).step >= overrides["steps"]


@settings(max_examples=600, **SEEDED)
@given(
    st.sampled_from(["ppo", "sac", "td3"]).flatmap(
        lambda algo: st.tuples(st.just(algo), st.sampled_from([*_keys(algo)]))
    ),
    JUNK,
)
def test_junk_loads_or_gets_one_line(where, value):
    algo, key = where
    try:
        recipe = load_recipe(algo, {key: value})
    except rlexp.InputError as error:
        assert "\n" not in str(error).replace(repr(value), "") or isinstance(value, dict)
    else:
        Path("again.yaml").write_text(recipe.to_yaml(), encoding="utf-8")
        assert load_recipe("again.yaml") == recipe
