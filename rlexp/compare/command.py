"""`rlexp compare`."""

import json
import os
import sys
from collections.abc import Iterable, Sequence
from io import BytesIO
from math import isfinite
from pathlib import Path

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from rlexp.compare.charts import charts
from rlexp.compare.groups import group_results
from rlexp.compare.page import page
from rlexp.compare.report import Report, make_report, ranked, tables
from rlexp.compare.results import read_results
from rlexp.errors import InputError
from rlexp.runs.folder import replacing
from rlexp.tracking.wandb import CONNECT_SECONDS, configured_mode

Source = str | os.PathLike[str]


def compare_runs(
    sources: Source | Iterable[Source],
    *,
    out: Source | None = None,
    target: float | None = None,
    wandb: bool = False,
) -> Report:
    """Sources are run folders, folders above them, or wandb:ENTITY/PROJECT.

    `out` gets compare.json and compare.html. `target` is a return to count steps and seconds to.
    """
    if target is not None and not isfinite(target):
        raise InputError(f"--target={target}: should be a finite return.")
    results = read_results([sources] if isinstance(sources, str | os.PathLike) else sources)
    groups = group_results(results)
    report = make_report(groups, [result for result in results if result.recipe is None], target)
    pictures = list(charts(ranked(groups))) if out or wandb else []
    folder = Path(out or ".").expanduser()
    for name, text in (
        {"compare.json": json.dumps(report, indent=2), "compare.html": page(report, pictures)}.items()
        if out
        else ()
    ):
        try:
            with replacing(folder / name) as partial:
                partial.write_text(text, encoding="utf-8", errors="replace")
        except OSError as error:
            raise InputError(f"Cannot write to {folder}: {error.strerror}.") from None
    if wandb:
        settings = next((result.recipe.wandb for result in results if result.recipe), None)
        _log_to_wandb(
            report,
            pictures,
            folder,
            settings.project if settings else "rlexp",
            settings.entity if settings else None,
        )
    return report


def show(report: Report) -> None:
    console = Console(width=None if sys.stdout.isatty() else 200, highlight=False)
    for title, headings, rows in tables(report):
        table = Table(*(Column(heading, overflow="fold") for heading in headings), box=None)
        for row in rows:  # as text, with no control character that a terminal would obey
            table.add_row(
                *(Text("".join(c if c.isprintable() else repr(c)[1:-1] for c in cell)) for cell in row)
            )
        console.print(Text(title, "bold"), table, "")
    for note in report["notes"]:
        console.print(Text(note), soft_wrap=True)


def _log_to_wandb(
    report: Report, pictures: Sequence[tuple[str, bytes]], folder: Path, project: str, entity: str | None
) -> None:
    import wandb
    from PIL import Image

    mode, settings = (
        configured_mode()[0],
        wandb.Settings(silent=True, console="off", init_timeout=CONNECT_SECONDS),
    )
    try:
        run = wandb.init(
            entity,
            project,
            dir=folder,
            name="comparison",
            job_type="compare",
            mode=mode,
            reinit="create_new",
            settings=settings,
        )
    except wandb.errors.Error as error:
        raise InputError(f"Cannot log the comparison to W&B: {error}") from None
    with run:
        logged = {
            title: wandb.Table(columns=[*headings], data=[*rows]) for title, headings, rows in tables(report)
        }
        images = [wandb.Image(Image.open(BytesIO(png)), caption=title) for title, png in pictures]
        run.log(
            {
                **logged,
                "Charts": images,
                "Page": wandb.Html(page(report, pictures), inject=False, data_is_not_path=True),
            }
        )
        print(
            f"W&B: {run.url if mode == 'online' else f'{mode}, in {run.settings.sync_dir}'}", file=sys.stderr
        )
