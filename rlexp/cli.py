"""Arguments in, API call out."""

import json
import sys
from contextlib import redirect_stdout
from io import TextIOWrapper
from pathlib import Path
from typing import Annotated

import typer

import rlexp
from rlexp.errors import InputError, TrainingError
from rlexp.recipe import load_recipe, parse_overrides, shipped_recipes
from rlexp.runs.folder import RunFolder

app = typer.Typer(
    help="Fast reinforcement-learning experiments on TorchRL.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
RecipeArgument = Annotated[str, typer.Argument(help="A name from `rlexp list`, or a YAML file.")]
Overrides = Annotated[
    list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="Such as algo.lr=3e-4.")
]


@app.command()
def run(
    recipe: RecipeArgument,
    overrides: Overrides = None,
    out: Annotated[Path | None, typer.Option(help="The run folder; by default runs/<recipe>/<time>.")] = None,
) -> None:
    """Train a recipe."""
    rlexp.run(recipe, parse_overrides(overrides or ()), out=out)


@app.command("list")
def list_recipes() -> None:
    """List the shipped recipes."""
    names = shipped_recipes()
    for name in names:
        print(f"{name:{max(map(len, names))}}  {load_recipe(name).description}")


@app.command()
def show(recipe: RecipeArgument, overrides: Overrides = None) -> None:
    """Print a recipe with every setting filled in."""
    print(load_recipe(recipe, parse_overrides(overrides or ())).to_yaml(), end="")


@app.command("eval")
def evaluate(
    run: Annotated[Path, typer.Argument(help="A run folder.")],
    episodes: Annotated[
        int | None, typer.Option(min=1, help="By default the recipe's eval.episodes.")
    ] = None,
    seed: Annotated[
        int | None, typer.Option(min=0, help="The first reset seed; by default eval.seed.")
    ] = None,
    video: Annotated[bool, typer.Option("--video", help="Film the first episode into media/.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Play a run's newest checkpoint in Gymnasium's own env."""
    folder = RunFolder.open(run)
    with redirect_stdout(sys.stderr):  # an env may print
        agent = rlexp.load(run)
        seed = agent.recipe.eval.seed if seed is None else seed
        result = rlexp.evaluate(agent, episodes, seed=seed)
        film = folder.media_file(f"eval-seed{seed}", agent.step, ".mp4") if video else None
        if film:
            from rlexp.pictures import save_video

            save_video(agent, film, seed, seconds=None)
    metrics = result.metrics()
    if as_json:
        played = {
            "episodes": len(result.returns),
            "returns": result.returns.tolist(),
            "lengths": result.lengths.tolist(),
        }
        print(
            json.dumps({"step": agent.step, "seed": seed, **metrics, **played, "video": film and str(film)})
        )
        return
    print(
        f"Return {metrics['return']:,.1f} (standard deviation {metrics['return_std']:,.1f}) and length "
        f"{metrics['length']:,.1f} over {len(result.returns)} episodes, at step {agent.step:,}."
    )
    if film:
        print(f"Video: {film}")


@app.command()
def critic(
    run: Annotated[Path, typer.Argument(help="A run folder.")],
    overrides: Annotated[list[str] | None, typer.Argument(metavar="[critic.KEY=VALUE]...")] = None,
    out: Annotated[Path | None, typer.Option(help="Where the files go; by default the run's media/.")] = None,
    step: Annotated[int | None, typer.Option(help="A kept checkpoint; by default the newest.")] = None,
) -> None:
    """Draw what a run's critic believes, and how wrong it is."""
    RunFolder.open(run)
    for file in rlexp.examine(run, parse_overrides(overrides or ()), out=out, step=step).values():
        print(file)


def main() -> None:
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="rlexp")
    except (InputError, TrainingError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
