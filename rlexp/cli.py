"""Arguments in, API call out."""

import json
import os
import signal
import sys
import threading
from contextlib import redirect_stdout
from io import TextIOWrapper
from pathlib import Path
from typing import Annotated, Literal

import typer

import rlexp
from rlexp.errors import InputError, TrainingError
from rlexp.garbage import process_is_ours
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


RunArgument = Annotated[Path, typer.Argument(help="A run folder.")]
TrainedSeed = Annotated[int | None, typer.Option(help="Which of the run's seeds; by default the first.")]
Step = Annotated[str | None, typer.Option(metavar="N|best", help="Which checkpoint; by default the newest.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]


def _which(step: str | None) -> int | Literal["best"] | None:
    if step is None or step == "best":
        return "best" if step else None
    if not (digits := step.replace(",", "").replace("_", "")).isdecimal():
        raise InputError(f"--step={step!r}: should be a number of steps, or best.")
    return int(digits)


# Unknown options become overrides, which is how a W&B sweep agent writes them.
@app.command(context_settings={"ignore_unknown_options": True})
def run(
    recipe: RecipeArgument,
    overrides: Overrides = None,
    out: Annotated[Path | None, typer.Option(help="The run folder; by default runs/<recipe>/<time>.")] = None,
) -> None:
    """Train a recipe."""
    rlexp.run(recipe, parse_overrides(overrides or ()), out=out)


@app.command()
def resume(run: RunArgument, overrides: Overrides = None) -> None:
    """Go on from a run's newest checkpoint. A higher steps=N extends a finished run."""
    rlexp.resume(run, parse_overrides(overrides or ()))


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
    run: RunArgument,
    episodes: Annotated[
        int | None, typer.Option(min=1, help="By default the recipe's eval.episodes.")
    ] = None,
    seed: Annotated[
        int | None, typer.Option(min=0, help="The first reset seed; by default eval.seed.")
    ] = None,
    video: Annotated[bool, typer.Option("--video", help="Film the first episode into media/.")] = False,
    as_json: AsJson = False,
    trained_seed: TrainedSeed = None,
    step: Step = None,
) -> None:
    """Play a run's checkpoint in the env."""
    from rlexp.tracking.console import spell

    folder = RunFolder.open(run)
    with redirect_stdout(sys.stderr):  # an env may print
        agent = rlexp.load(run, seed=trained_seed, step=_which(step))
        seed = agent.recipe.eval.seed if seed is None else seed
        result = rlexp.evaluate(agent, episodes, seed=seed)
        place = folder.pictures_of(agent.seed, agent.recipe.seed)
        film = place.media_file(f"eval-seed{seed}", agent.step, ".mp4") if video else None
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
        f"Return {spell(metrics['return'])} (standard deviation {spell(metrics['return_std'])}) and length "
        f"{spell(metrics['length'])} over {len(result.returns)} episodes, at step {agent.step:,}."
    )
    if film:
        print(f"Video: {film}")


@app.command()
def critic(
    run: RunArgument,
    overrides: Annotated[list[str] | None, typer.Argument(metavar="[critic.KEY=VALUE]...")] = None,
    out: Annotated[Path | None, typer.Option(help="Where the files go; by default the run's media/.")] = None,
    trained_seed: TrainedSeed = None,
    step: Step = None,
) -> None:
    """Draw what a run's critic believes, and how wrong it is."""
    RunFolder.open(run)
    for file in rlexp.examine(
        run, parse_overrides(overrides or ()), out=out, seed=trained_seed, step=_which(step)
    ).values():
        print(file)


@app.command()
def compare(
    sources: Annotated[
        list[str], typer.Argument(help="Run folders, folders above them, or wandb:ENTITY/PROJECT.")
    ],
    out: Annotated[Path | None, typer.Option(help="A folder for compare.html and compare.json.")] = None,
    target: Annotated[float | None, typer.Option(help="Count the steps and seconds to this return.")] = None,
    as_json: AsJson = False,
    wandb: Annotated[bool, typer.Option("--wandb", help="Log the comparison to W&B.")] = False,
) -> None:
    """Compare runs over their seeds, grouped by what differs in their recipes."""
    from rlexp.compare.command import show

    report = rlexp.compare_runs(sources, out=out, target=target, wandb=wandb)
    if as_json:
        print(json.dumps(report))
        return
    show(report)
    print(f"Page: {out / 'compare.html'}" if out else "For curves and value maps in a page, add --out DIR.")


@app.command()
def sweep(
    file: Annotated[str, typer.Argument(help="A sweep file.")],
    launcher: Annotated[str, typer.Option(metavar="local|ray|slurm")] = "local",
    out: Annotated[Path | None, typer.Option(help="By default runs/<the file's name>.")] = None,
) -> None:
    """Search a recipe's settings. Running it again does only what is missing."""
    rlexp.run_sweep(file, launcher=launcher, out=out)


@app.command()
def export(
    run: RunArgument,
    out: Annotated[Path, typer.Option(help="The file to write.")],
    format: Annotated[
        str | None, typer.Option(metavar="onnx|pt2", help="By default the file's suffix.")
    ] = None,
    trained_seed: TrainedSeed = None,
    step: Step = None,
) -> None:
    """Write the policy as a file that runs without rlexp."""
    RunFolder.open(run)
    path = rlexp.export(run, out, format, seed=trained_seed, step=_which(step))
    print(f"Wrote {path}, and checked it against the agent.")


@app.command()
def doctor() -> None:
    """Check the GPU, the compiler, headless rendering and W&B's credentials."""
    from rlexp.doctor import examine_machine

    broken = False
    for name, (status, message) in examine_machine():
        print(f"{name:14} {status:7} {message}", flush=True)
        broken |= status == "broken"
    raise typer.Exit(int(broken))


def main() -> None:
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    process_is_ours.set(True)
    # Until training takes the signal over. A container's first process would otherwise ignore it.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        app(prog_name="rlexp")
    except (InputError, TrainingError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except SystemExit as ending:
        # All is saved by now, and W&B's exit handler would wait for a server that is not answering.
        if ending.code and any(thread.name == "W&B" for thread in threading.enumerate()):
            sys.stdout.flush()
            os._exit(int(ending.code))
        raise
