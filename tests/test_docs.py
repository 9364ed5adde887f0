import re
from pathlib import Path

from rlexp.recipe import load_recipe
from tests.helpers import ROOT, cli, python


def page(name):
    return (ROOT / "docs" / name).read_text()


def blocks(name, language):
    return re.findall(rf"```{language}\n(.*?)```", page(name), re.DOTALL)


def test_the_recipe_page_lists_exactly_the_settings():
    settings = set()
    for algo in ("ppo", "sac", "td3"):
        for key, value in load_recipe(algo).model_dump().items():
            settings |= {f"{key}.{inner}" for inner in value} if isinstance(value, dict) else {key}
    first_cells = " ".join(re.findall(r"^\| (`.*?) \|", page("recipes.md"), re.MULTILINE))
    assert set(re.findall(r"`(.*?)`", first_cells)) == settings


def test_the_own_env_example_reaches_its_best_return():
    Path("corridor.py").write_text(blocks("envs.md", "python")[0])
    result = cli(*blocks("envs.md", "sh")[0].split()[1:], "wandb.mode=disabled", "device=cpu")
    assert "step 20,480: evaluation return -10.0" in result.stdout


def test_the_python_example_runs():
    result = python("-c", blocks("runs.md", "python")[0], WANDB_MODE="disabled")
    assert result.stdout.rstrip().endswith("[200 200] (201, 500, 500, 3)"), result.stderr
