"""Draws a value map."""

from __future__ import annotations

from typing import TYPE_CHECKING

from rlexp.critic.value_map import ValueMap

if TYPE_CHECKING:
    from matplotlib.figure import Figure

VALUE_LABEL = "state value (reward units)"


def draw_value_map(values: ValueMap, title: str) -> Figure:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6, 4.6), dpi=130, layout="constrained")
    panel = figure.add_subplot()
    panel.set_xlabel(values.axes[0].label)
    if len(values.axes) == 1:
        panel.plot(values.ticks[0], values.value)
        panel.set_ylabel(VALUE_LABEL)
    else:
        mesh = panel.pcolormesh(*values.ticks, values.value, cmap="viridis", shading="nearest")
        panel.set_ylabel(values.axes[1].label)
        figure.colorbar(mesh, label=VALUE_LABEL)
    figure.suptitle(title, parse_math=False, wrap=True)
    if values.held:
        panel.set_title(f"A slice, with the other dimensions at {values.held}", fontsize="small")
    return figure
