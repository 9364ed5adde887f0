"""The comparison's pictures, as PNG bytes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from io import BytesIO
from typing import TYPE_CHECKING

import numpy as np

from rlexp.compare.groups import Group
from rlexp.compare.statistics import interval, iqm

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

DRAWN_GROUPS = 10  # the best, on each env
CURVE_POINTS, LABEL_LENGTH = 50, 110
CURVES = {
    "eval/return": "evaluation return",
    "train/return": "training return",
    "critic/bias": "critic's bias (reward units)",
}
Numbered = Sequence[tuple[int, Group]]


def charts(groups: Sequence[Group]) -> Iterator[tuple[str, bytes]]:
    """Titles and pictures, for groups in the order of the table."""
    from matplotlib import style

    for env in dict.fromkeys(group.env for group in groups):
        rivals = [(number, group) for number, group in enumerate(groups, 1) if group.env == env]
        best = f", best {DRAWN_GROUPS} groups" * (len(rivals) > DRAWN_GROUPS)
        place = " ".join(part.strip('"') for part in env if part not in ("{}", "[]"))
        for title, draw in (("Learning curves", _curves), ("Final value maps", _maps)):
            with style.context(["default", {"text.parse_math": False, "font.size": 9}]):
                if (figure := draw(rivals[:DRAWN_GROUPS])) is None:
                    continue
                figure.savefig(picture := BytesIO(), format="png")
            yield f"{title}: {place}{best}", picture.getvalue()


def _curves(groups: Numbered) -> Figure:
    from matplotlib.figure import Figure
    from matplotlib.ticker import EngFormatter

    names = [name for name in CURVES if any(_has(group, name) for _, group in groups)]
    figure = Figure(figsize=(12, 3.4 + 0.2 * len(groups)), dpi=100, layout="constrained")
    panels = figure.subplots(1, len(names), squeeze=False)[0]
    for axes, name in zip(panels, names, strict=True):
        axes.set(xlabel="environment steps", ylabel=CURVES[name])
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        if name == "critic/bias":
            axes.axhline(0, color="0.6", linewidth=0.8)
        for colour, (number, group) in enumerate(groups):
            if _has(group, name):
                label = group.name if len(group.name) <= LABEL_LENGTH else f"{group.name[:LABEL_LENGTH]}..."
                _band(axes, group, name, f"C{colour}", f"{number}: {label}")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower left", frameon=False)
    return figure


def _has(group: Group, name: str) -> bool:
    return any(result.curves[name] for result in group.results)


def _band(axes: Axes, group: Group, name: str, colour: str, label: str) -> None:
    """Over the steps that every seed's curve spans, which need not have been logged at the same ones."""
    curves = [
        np.array(sorted(result.curves[name].items())).T for result in group.results if result.curves[name]
    ]
    first, last = max(steps[0] for steps, _ in curves), min(steps[-1] for steps, _ in curves)
    shared = np.unique(np.concatenate([steps for steps, _ in curves]).clip(first, last))
    shared = shared[:: -(len(shared) // CURVE_POINTS + 1)]
    values = np.stack([np.interp(shared, *curve) for curve in curves], -1)
    axes.plot(shared, iqm(values), color=colour, label=label, marker="." if len(shared) < 10 else "")
    axes.fill_between(shared, *interval(values), color=colour, alpha=0.2, linewidth=0)


def _maps(groups: Numbered) -> Figure | None:
    from matplotlib import colormaps
    from matplotlib.figure import Figure

    found = []
    for number, group in groups:
        if result := next((result for result in group.results if result.arrays), None):
            with np.load(str(result.arrays)) as arrays:
                if "y" in arrays:
                    value = np.ma.masked_where(~arrays.get("visited", np.True_), arrays["value"])
                    labels = {"xlabel": str(arrays["x_label"]), "ylabel": str(arrays["y_label"])}
                    title = f"{number}: seed {result.seed}" + " (slice)" * ("visited" in arrays)
                    found.append((arrays["x"], arrays["y"], value, labels | {"title": title}))
    if not found:
        return None
    everything = np.ma.concatenate([value.ravel() for _, _, value, _ in found])
    columns, rows = min(len(found), 4), (len(found) + 3) // 4
    figure = Figure(figsize=(2.8 * columns + 0.8, 2.7 * rows), dpi=100, layout="constrained")
    colours = colormaps["viridis"].with_extremes(bad="#c8c8c8")
    for index, (x, y, value, labels) in enumerate(found, 1):
        axes = figure.add_subplot(rows, columns, index)
        mesh = axes.pcolormesh(x, y, value, cmap=colours, vmin=everything.min(), vmax=everything.max())
        axes.set(**labels)
    figure.colorbar(mesh, ax=figure.axes, label="value (reward units)")
    return figure
