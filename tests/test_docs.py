import re
import shlex
from pathlib import Path

import pytest

import rlexp
from rlexp.recipe import load_recipe, parse_overrides, shipped_recipes
from rlexp.sweep.plan import read_plan
from tests import reference
from tests.helpers import QUIET, ROOT, SKETCH, SMALL, cli, metrics, python


def page(name):
    return (ROOT / "docs" / name).read_text()


def blocks(name, language):
    return re.findall(rf"```{language}\n(.*?)```", page(name), re.DOTALL)


def write_files(name):
    """Those of a page's blocks that begin with a file's name."""
    for block in blocks(name, "(?:python|yaml)"):
        if named := re.match(r"# (\w+\.\w+)\n", block):
            Path(named[1]).write_text(block)


def run_briefly(recipe, *arguments, **more):
    *arguments, out = (
        [word for word in arguments if word != "--out"] if "--out" in arguments else [*arguments, None]
    )
    overrides = parse_overrides(arguments)
    small = SMALL[load_recipe(recipe, overrides).algo.name] | {"algo.rollout": 4, "steps": 32}
    small = {key: value for key, value in small.items() if key != "algo.rollout" or "algo.epochs" in small}
    return rlexp.run(recipe, QUIET | {"eval.episodes": 1} | small | overrides | {"steps": 32} | more, out=out)


def test_the_settings_page_is_the_schemas():
    assert page("settings.md") == reference.page(), "run `python -m tests.reference`"
    listed = set(re.findall(r"^\| `(.*?)` \|", page("settings.md"), re.MULTILINE))
    for algo in ("ppo", "sac", "td3"):
        for key, value in load_recipe(algo).model_dump().items():
            assert listed >= ({f"{key}.{inner}" for inner in value} if isinstance(value, dict) else {key})


def test_the_own_env_example_reaches_its_best_return():
    write_files("envs.md")
    result = cli(
        *blocks("envs.md", "sh")[0].split()[1:], "wandb.mode=disabled", "device=cpu", "critic.episodes=0"
    )
    assert "step 20,480: evaluation return -10.0" in result.stdout


def test_the_python_example_runs():
    result = python("-c", blocks("python.md", "python")[0], WANDB_MODE="disabled")
    assert result.stdout.rstrip().endswith("[200 200] (201, 500, 500, 3)"), result.stderr


@pytest.mark.parametrize("name", ["algorithms.md", "envs.md"])
def test_every_command_trains(name):
    write_files(name)
    commands = [shlex.split(line)[2:] for block in blocks(name, "sh") for line in block.splitlines()]
    assert len(commands) >= 6
    for command in commands:
        run = run_briefly(*command)
        assert any("train/grad_norm" in row for row in metrics(run)), command


def test_the_sb3_example_runs_and_its_table_names_real_settings():
    result = python("-c", blocks("sb3.md", "python")[0], WANDB_MODE="disabled")
    action, score = result.stdout.splitlines()[-1].split()
    assert action == "1" and float(score) > 100, result.stderr
    for key in re.findall(r"`((?:algo|env|buffer|extractor)\.\w+)", page("sb3.md")):
        assert f"| `{key}` |" in page("settings.md")


def test_the_hook_example_logs_and_films():
    write_files("python.md")
    run = run_briefly(
        *shlex.split(blocks("python.md", "sh")[0])[2:], **{"eval.video": True, "eval.video_seconds": 0.1}
    )
    assert "eval/worst" in metrics(run)[-1] and list(run.path.glob("media/*.mp4"))


def test_the_declared_env_gets_its_maps():
    write_files("critic.md")
    run = run_briefly(*shlex.split(blocks("critic.md", "sh")[1])[2:], **SKETCH)
    assert rlexp.examine(run)["critic/arrays"].exists() and rlexp.load(run).env_source.axes[0].name == "east"


def test_the_sweep_examples_load():
    write_files("comparing.md")
    Path("study.yaml").write_text(f"recipe: ppo-pendulum\n{blocks('comparing.md', 'yaml')[1]}")
    assert (
        len(read_plan(Path("search.yaml")).points()) == 4 and read_plan(Path("study.yaml")).optuna.round == 4
    )


def test_links_lead_somewhere_and_every_recipe_has_a_score():
    for file in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", file.read_text()):
            linked = file.parent / target if target else file
            assert linked.exists(), (file.name, target)
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE) if anchor else []
            assert not anchor or anchor in [
                re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings
            ]
    assert all(name in page("scores.md") for name in shipped_recipes() if "-" in name)
