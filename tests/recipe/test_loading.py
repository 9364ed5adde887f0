from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rlexp import InputError
from rlexp.recipe import load_recipe, parse_overrides, shipped_recipes
from rlexp.recipe.syntax import from_yaml, to_yaml

CLEAN = "extends: ppo\nenv:\n  id: Pendulum-v1\nalgo:\n  lr: 0.0003\nsteps: 1000000\nseed: 10\n"


def from_file(content, overrides=None):
    Path("mine.yaml").write_bytes(content.encode() if isinstance(content, str) else content)
    return load_recipe("mine.yaml", overrides)


@pytest.mark.parametrize("name", shipped_recipes())
def test_a_resolved_recipe_loads_as_itself(name):
    recipe = load_recipe(name)
    assert recipe.name == name
    assert from_file(recipe.to_yaml()) == recipe


def test_overrides_beat_the_file_which_beats_its_parents():
    Path("parts").mkdir()
    Path("parts/grand.yaml").write_text("extends: sac-pendulum\nseed: 1\nsteps: 7\nalgo: {tau: 0.5}")
    Path("parts/parent.yaml").write_text("extends: grand.yaml\nseed: 2\nsteps: 8")
    recipe = from_file("extends: parts/parent.yaml\nseed: 3", {"algo.lr": 0.25, "algo": {"net": [3]}})
    assert (recipe.seed, recipe.steps, recipe.env.id) == (3, 8, "Pendulum-v1")
    assert (recipe.algo.tau, recipe.algo.lr, recipe.algo.net) == (0.5, 0.25, [3])


@pytest.mark.parametrize(
    "typed",
    [
        "\ufeff" + CLEAN,
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("0.0003", "3e-4"),
        CLEAN.replace("1000000", "1e6"),
        CLEAN.replace("1000000", "1_000_000"),
        CLEAN.replace("seed: 10", "seed: 010"),
        CLEAN.replace("algo:\n  lr", "algo.lr"),
        CLEAN.replace("extends: ppo\n", "").replace("algo:", "algo:\n  name: PPO"),
        CLEAN.replace("extends: ppo", "extends: PPO"),
        CLEAN + "eval:\n  # episodes: 5\n",
    ],
)
def test_a_file_as_people_type_it_reads_like_the_clean_one(typed):
    assert from_file(typed) == from_file(CLEAN)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("algo.gama=0.9", "Did you mean 'algo.gamma'"),
        ("lr=0.1", "Did you mean 'algo.lr'"),
        ("evl.every=1", "Did you mean 'eval.every'"),
        ("algo.tau=0.1", "a setting of sac"),
        ("algo.name=pop", "Did you mean 'ppo'"),
        ("algo.gamma=1.5", "algo.gamma=1.5: should be less than or equal to 1"),
        ("algo.lr=.nan", "finite"),
        ("algo.net=64", "list in square brackets"),
        ("algo.minibatches=9000", "more than the 8192 samples"),
        ("steps=true", "should be a number"),
        ("steps=50k", "50_000 or 5e4"),
        ("steps=1.5", "steps=1.5"),
        ("eval.every=-1", "eval.every=-1"),
        ("env=CartPole-v1", "env.id"),
        ("speed=fast", "'traced'"),
        ("seeds=3000", "1024"),
        ("env.id=./mine.py:Mine-v0", "not its path"),
        ("env.kwargs.max_episode_steps=long", "whole number"),
        ("wandb.project=team/name", "wandb.entity"),
        ("steps", "key=value"),
    ],
)
def test_a_wrong_override_names_the_key_and_the_fix(override, message):
    with pytest.raises(InputError, match=message):
        load_recipe("ppo-pendulum", parse_overrides([override]))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "seed: 2\n", "line 8: 'seed' is given twice"),
        ("extends: mine.yaml", "circle"),
        ("extend: ppo", "Did you mean 'extends'"),
        ("extends: ppo-pendlum", "Did you mean 'ppo-pendulum'"),
        ("steps: 5", "names no algorithm"),
        ("", "key: value"),
        ("steps: !!python/name:os.getcwd", "line 1"),
        (b"name: caf\xe9 au lait", "UTF-8"),
        ("#" * 100_001, "limit"),
    ],
    ids=range(9),
)
def test_a_wrong_file_names_the_cause(content, message):
    with pytest.raises(InputError, match=message):
        from_file(content)


def test_env_kwargs_keep_their_types():
    overrides = parse_overrides(["env.kwargs={a: 1e-3, b: no, c: '12', d: 2027-01-02}"])
    assert load_recipe("ppo", overrides).env.kwargs == {"a": 0.001, "b": False, "c": "12", "d": "2027-01-02"}


def test_a_time_limit_may_be_written_as_a_power_of_ten():
    limit = load_recipe("ppo", parse_overrides(["env.kwargs.max_episode_steps=1e3"])).env.kwargs
    assert repr(limit) == "{'max_episode_steps': 1000}"


@settings(derandomize=True, database=None, max_examples=300)
@given(st.text("0123456789._e+-:xno\n", max_size=6) | st.text() | st.integers() | st.floats(allow_nan=False))
def test_any_value_survives_being_written_and_read(value):
    read = from_yaml(to_yaml({"key": value}), "test")["key"]
    assert read == value and type(read) is type(value)


LAUGHS = "a0: &a0 [x, x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(15))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LAUGHS, "limits are 20,000 values"),
        ("env: &self {kwargs: *self}", "20 levels"),
        ("env: " + "[" * 40_000, "20 levels"),
        ("a." * 400 + "b: 1", "limit of 20 levels"),
        ("seed: !!int many", "cannot be read"),
        ("seed: " + "9" * 5000, "cannot be read"),
        ("name: !!python/object/apply:os.getcwd []", "constructor"),
        ("algo: {net: [1e9]}", "16384"),
        ("algo: {lr: 1e39}", "1e30"),
        ("algo: {epochs: 1e6}", "updates in a row"),
    ],
    ids=range(10),
)
def test_input_past_a_limit_is_refused(text, message):
    Path("mine.yaml").write_text(f"extends: ppo\n{text}")
    with pytest.raises(InputError, match=message):
        load_recipe("mine.yaml")


def test_anchors_within_the_limits_work():
    Path("mine.yaml").write_text("extends: ppo\neval: &often {every: 7}\ncritic: {<<: *often, video: no}")
    assert load_recipe("mine.yaml").critic.every == 7
