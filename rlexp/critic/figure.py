"""Lays the critic's panels out as one figure."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import ceil
from textwrap import fill
from typing import TYPE_CHECKING

import numpy as np

from rlexp.critic.panels import Arrays, Panel, Scales, panels_for, scales_of
from rlexp.critic.reference import TAIL

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# In inches. A fixed layout draws several times faster than a solved one, and stands still in a film.
PANEL, LEFT, RIGHT, ABOVE, BELOW, LINE = (2.55, 2.25), 0.8, 1.0, 0.38, 0.55, 0.19
CHARACTERS_PER_COLUMN = 56
STYLE = {
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.formatter.limits": (-3, 4),
    "axes.formatter.useoffset": False,
    "axes.titley": 1.05,  # clear of a tick label's power of ten
    "text.parse_math": False,
}
SCALARS = {
    "bias": "bias",
    "rmse": "RMSE",
    "explained_variance": "explained variance",
    "mean_disagreement": "disagreement",
}


@contextmanager
def styled() -> Iterator[None]:
    """Ticks are made as a figure is drawn, so this must last until it is saved."""
    from matplotlib import style

    with style.context(["default", STYLE]):
        yield


def draw(
    arrays: Arrays, panels: Sequence[Panel] | None = None, scales: Scales | None = None, dpi: int = 110
) -> Figure:
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    panels, scales = panels or panels_for(arrays), scales or scales_of([arrays])
    columns = min(len(panels), 3 if len(panels) in (5, 6, 9) else 4)
    caption = fill(_caption(arrays), CHARACTERS_PER_COLUMN * columns)
    cell = LEFT + PANEL[0] + RIGHT, ABOVE + PANEL[1] + BELOW
    heading = 0.45 + LINE * ceil(6 / columns)
    width, height = columns * cell[0], ceil(len(panels) / columns) * cell[1] + heading
    figure = Figure(figsize=(width, height), dpi=dpi)
    FigureCanvasAgg(figure)
    figure.text(0.5, 1 - 0.1 / height, str(arrays["title"]), ha="center", va="top", size=12, weight="bold")
    figure.text(0.5, 1 - 0.38 / height, caption, ha="center", va="top")
    for index, panel in enumerate(panels):
        row, column = divmod(index, columns)
        left, bottom = column * cell[0] + LEFT, height - heading - (row + 1) * cell[1] + BELOW
        axes = figure.add_axes((left / width, bottom / height, PANEL[0] / width, PANEL[1] / height))
        axes.locator_params(nbins=5)
        panel(axes, arrays, scales)
    return figure


def pixels(figure: Figure) -> np.ndarray:
    figure.canvas.draw()
    return np.array(figure.canvas.buffer_rgba())[..., :3]  # type: ignore[attr-defined]


def _caption(arrays: Arrays) -> str:
    scalars = ", ".join(
        f"{label} {float(arrays[name]):.3g}" for name, label in SCALARS.items() if name in arrays
    )
    sentences = [f"Over visited states: {scalars}." * bool(scalars), str(arrays.get("note", ""))]
    if arrays.get("tail", 0) > TAIL:
        sentences.append(f"The critic's own guess makes up {float(arrays['tail']):.0%} of these returns.")
    return " ".join(filter(None, sentences))
