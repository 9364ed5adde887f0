"""The panels of the critic's figure. Each draws from the survey's arrays into one matplotlib Axes."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from string import ascii_uppercase
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from rlexp.critic.reference import TAIL

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Arrays = Mapping[str, np.ndarray]
Scales = Mapping[str, tuple[float, float]]
Panel = Callable[["Axes", Arrays, Scales], None]
REWARD = "reward units"
GREY, BLUE, ORANGE = "#c8c8c8", "#0072b2", "#d55e00"
LINE_COLOURS = (BLUE, ORANGE, "#009e73", "#cc79a7", "#e69f00", "#000000")
TRAJECTORIES, SCATTERED = 3, 1500


class Map(NamedTuple):
    title: str
    scale: str
    colours: str


MAPS = {
    "value": Map("Learned value", "value", "viridis"),
    "reference": Map("Monte-Carlo return of the policy", "value", "viridis"),
    "error": Map("Error: value \N{MINUS SIGN} return", "error", "RdBu_r"),
    "optimal": Map("Optimal value", "value", "viridis"),
    "regret": Map("Regret: optimal \N{MINUS SIGN} policy's rewards", "regret", "magma_r"),
    "action": Map("Policy's action", "action", "cividis"),
    "greedy_action": Map("Critic's greedy action", "action", "cividis"),
    "disagreement": Map("Twins' disagreement |Q1 \N{MINUS SIGN} Q2|", "disagreement", "magma_r"),
}


def scales_of(surveys: Sequence[Arrays]) -> Scales:
    """One range for each kind of quantity, over all the surveys."""
    pooled: dict[str, list[np.ndarray]] = {}
    for arrays in surveys:
        pooled.setdefault("episode", []).extend(
            arrays[name].ravel() for name in ("episode_value", "episode_return")
        )
        for name in MAPS.keys() & arrays.keys():
            pooled.setdefault(MAPS[name].scale, []).append(arrays[name][arrays.get("visited", ...)].ravel())
    scales = {}
    for scale, parts in pooled.items():
        values = np.concatenate(parts)
        values = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
        low, high = float(values.min()), float(values.max())
        if scale in ("error", "regret", "disagreement"):  # a few cells at a cliff would wash out the rest
            high = float(np.quantile(np.abs(values), 0.99)) or 1.0
            low = -high if scale == "error" else 0.0
        scales[scale] = (low, high) if high - low > 1e-6 * abs(high) else (low - 0.5, high + 0.5)
    return scales


def draw_map(name: str, axes: Axes, arrays: Arrays, scales: Scales) -> None:
    from matplotlib import colormaps

    style, values = MAPS[name], np.where(arrays.get("visited", True), arrays[name], np.nan)
    low, high = scales[style.scale]
    unit = str(arrays["action_label"]) if style.scale == "action" else REWARD
    title = style.title + " (slice)" * ("visited" in arrays)
    if arrays["soft"] and name == "reference":
        title = "Monte-Carlo return, with entropy bonus"
    _frame(axes, arrays, title)
    if "y" not in arrays:
        axes.plot(arrays["x"], values, color=BLUE, marker=".", markersize=3)
        axes.update_datalim([(arrays["x"][0], low), (arrays["x"][0], high)])
        axes.set_ylabel(unit)
        return
    colours = colormaps[style.colours].with_extremes(bad=GREY)
    image = axes.imshow(
        values,
        colours,
        vmin=low,
        vmax=high,
        origin="lower",
        extent=_extent(arrays),
        aspect="auto",
        interpolation="nearest",
    )
    beyond = bool((values < low).any() and style.scale == "error"), bool((values > high).any())
    extend = {(False, False): "neither", (True, False): "min", (False, True): "max", (True, True): "both"}[
        beyond
    ]
    bar = axes.figure.colorbar(image, axes.inset_axes((1.03, 0, 0.05, 1)), label=unit, extend=extend)
    if style.scale == "action" and arrays["discrete"] and high - low < 12:
        bar.set_ticks(list(range(int(np.ceil(low)), int(high) + 1)))


def draw_visits(axes: Axes, arrays: Arrays, scales: Scales) -> None:
    points, on_states = arrays["episode_points"], "visited" not in arrays
    _frame(
        axes, arrays, "States visited, and trajectories" if on_states else "Data sampled, and trajectories"
    )
    cloud = points.reshape(-1, points.shape[-1]) if on_states else arrays["seen"]
    if "y" not in arrays:
        axes.hist(cloud[np.isfinite(cloud)], 40, range=(arrays["x"][0], arrays["x"][-1]), color=BLUE)
        axes.set(ylabel="steps", title="States visited")
        return
    axes.plot(*cloud.T, ".", color="0.6", markersize=1.5, rasterized=True)
    for path, colour in zip(points[:TRAJECTORIES], LINE_COLOURS, strict=False):
        axes.plot(*unjoined(path, arrays).T, color=colour, linewidth=1)
        axes.plot(*path[0], "o", color=colour, markersize=4)
    backing = {"boxstyle": "round,pad=0.1", "facecolor": "white", "edgecolor": "none", "alpha": 0.8}
    for letter, point in zip(ascii_uppercase, arrays.get("q_points", ()), strict=False):
        axes.plot(*point, "k+")
        axes.annotate(letter, point, (4, 4), textcoords="offset points", weight="bold", bbox=backing)
    left, right, bottom, top = _extent(arrays)
    axes.set(xlim=(left, right), ylim=(bottom, top))


def draw_trace(axes: Axes, arrays: Arrays, scales: Scales) -> None:
    value, realised, tail = (arrays[f"episode_{name}"][0] for name in ("value", "return", "tail"))
    marker = "." if np.isfinite(value).sum() < 30 else ""
    axes.plot(value, color=BLUE, marker=marker, label="value")
    axes.plot(np.where(tail <= TAIL, realised, np.nan), color=ORANGE, marker=marker, label="realised return")
    if (tail > TAIL).any():
        unsure = np.where(tail > TAIL, realised, np.nan)
        axes.plot(unsure, ":", color=ORANGE, marker=marker, label="ends in the critic's guess")
    axes.set(title="Along one episode", xlabel="step", ylabel=REWARD)
    axes.locator_params("x", integer=True)
    _legend_above_the_lines(axes, 2 + int((tail > TAIL).any()), columns=1)


def draw_calibration(axes: Axes, arrays: Arrays, scales: Scales) -> None:
    scored = arrays["episode_scored"]
    realised, value = arrays["episode_return"][scored], arrays["episode_value"][scored]
    every, (low, high) = len(value) // SCATTERED + 1, scales["episode"]
    limits = low - 0.04 * (high - low), high + 0.04 * (high - low)
    axes.plot(limits, limits, color="0.5", linewidth=0.8)
    axes.plot(realised[::every], value[::every], ".", color=BLUE, markersize=3, alpha=0.5)
    axes.set(xlim=limits, ylim=limits, xlabel=f"realised return ({REWARD})", ylabel=f"value ({REWARD})")
    axes.set_title("Value against return, visited states")
    if not scored.any():
        axes.text(
            0.5, 0.8, "Episodes are cut too early\nto know any return.", ha="center", transform=axes.transAxes
        )


def draw_q_curves(axes: Axes, arrays: Arrays, scales: Scales) -> None:
    marker = "." if arrays["discrete"] else ""
    states = zip(ascii_uppercase, LINE_COLOURS, arrays["q_labels"], arrays["q_values"], strict=False)
    for index, (letter, colour, label, twins) in enumerate(states):
        best = twins.min(0).max()  # states differ by far more than their actions do
        axes.plot(
            arrays["q_actions"], twins.min(0) - best, color=colour, marker=marker, label=f"{letter}: {label}"
        )
        axes.plot(arrays["q_actor_actions"][index], arrays["q_actor_values"][index] - best, "o", color=colour)
    axes.set(title="Q against action (dot: the actor's)", xlabel=str(arrays["action_label"]))
    axes.set_ylabel(f"min Q \N{MINUS SIGN} its peak ({REWARD})")
    axes.locator_params("x", integer=bool(arrays["discrete"]))
    _legend_above_the_lines(axes, (len(arrays["q_labels"]) + 1) // 2, columns=2)


def panels_for(arrays: Arrays) -> list[Panel]:
    def maps(*names: str) -> list[Panel]:
        return [partial(draw_map, name) for name in names if name in arrays]

    visits, curves = [draw_visits] * ("x" in arrays), [draw_q_curves] * ("q_values" in arrays)
    first = [*maps("value", "reference", "error"), *visits, *maps("action", "greedy_action", "disagreement")]
    return [*first, *curves, *maps("optimal", "regret"), draw_trace, draw_calibration]


def unjoined(path: np.ndarray, arrays: Arrays) -> np.ndarray:
    """The path with a gap wherever it wraps round the map."""
    spans = np.array([np.ptp(arrays[name]) for name in "xy"])
    jumps = np.flatnonzero((np.abs(np.diff(path, axis=0)) > spans / 2).any(1))
    return np.insert(path, jumps + 1, np.nan, 0)


def _frame(axes: Axes, arrays: Arrays, title: str) -> None:
    axes.set(title=title, xlabel=str(arrays["x_label"]), ylabel=str(arrays.get("y_label", "")))


def _extent(arrays: Arrays) -> tuple[float, float, float, float]:
    (left, right), (bottom, top) = (
        (ticks[0] - (ticks[1] - ticks[0]) / 2, ticks[-1] + (ticks[1] - ticks[0]) / 2)
        for ticks in (arrays["x"], arrays["y"])
    )
    return left, right, bottom, top


def _legend_above_the_lines(axes: Axes, rows: int, columns: int) -> None:
    low, high = axes.get_ylim()
    axes.set_ylim(low, low + (high - low) / (0.96 - 0.075 * rows))
    axes.legend(
        loc="upper left", ncols=columns, frameon=False, fontsize="small", labelspacing=0.3, columnspacing=1
    )
