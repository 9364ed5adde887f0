"""The critic's two films: its maps over training, and one episode with the critic beside it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from rlexp.agent import Agent
from rlexp.critic.episodes import record_episodes
from rlexp.critic.figure import draw, pixels, styled
from rlexp.critic.panels import Arrays, Panel, Scales, draw_calibration, draw_map, draw_trace, scales_of
from rlexp.critic.survey import dims_of
from rlexp.envs.simulators import Simulators
from rlexp.evaluation import pace

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Film = tuple[Iterator[np.ndarray], Fraction]
FILM_SECONDS = 10
DPI = 90
FRAME_HEIGHT = 320


def over_training(surveys: Sequence[Arrays]) -> Film:
    scales = scales_of(surveys)
    names = [name for name in ("value", "reference", "error") if all(name in arrays for arrays in surveys)]
    panels: list[Panel] = [partial(draw_map, name) for name in names]
    panels += [draw_trace, draw_calibration][-(3 - len(names)) :] if len(names) < 3 else []

    def frames() -> Iterator[np.ndarray]:
        with styled():
            for arrays in surveys:
                yield pixels(draw(arrays, panels, scales, DPI))

    return frames(), max(Fraction(1), Fraction(len(surveys) // FILM_SECONDS))


def beside_an_episode(agent: Agent, arrays: Arrays) -> Film:
    """The episode follows the policy that the critic describes, which for PPO and SAC is stochastic."""
    from PIL import Image

    views: dict[int, np.ndarray] = {}
    rates = []

    def watch(envs: Simulators, step: int) -> None:
        shown, rate = pace(envs, agent.recipe.eval.video_seconds)
        rates.append(rate)
        if step in range(shown.stop)[shown]:
            view = Image.fromarray(envs.render())
            size = max(round(view.width * FRAME_HEIGHT / view.height), 1), FRAME_HEIGHT
            views[step] = np.asarray(view.resize(size, Image.Resampling.BOX))

    episode = record_episodes(agent, 1, dims_of(agent), watch)
    length = max(views) + 1
    traces = {"value": episode.value, "return": episode.realised, "tail": episode.tail}
    played = {f"episode_{name}": trace[:, :length] for name, trace in traces.items()}
    return _beside(views, arrays, played, episode.points[0]), rates[0]


def _beside(
    views: dict[int, np.ndarray], arrays: Arrays, played: Arrays, points: np.ndarray
) -> Iterator[np.ndarray]:
    marks: dict[str, Any] = {}

    def value_map(axes: Axes, arrays: Arrays, scales: Scales) -> None:
        draw_map("value", axes, arrays, scales)
        axes.autoscale_view()
        axes.set_autoscale_on(False)
        (marks["dot"],) = axes.plot(
            [], [], "o", color="red", markeredgecolor="white", markersize=9, animated=True
        )

    def trace(axes: Axes, arrays: Arrays, scales: Scales) -> None:
        draw_trace(axes, played, scales)
        marks["cursor"] = axes.axvline(0, color="black", linewidth=1, animated=True)

    with styled():
        figure = draw(arrays, [value_map, trace] if "x" in arrays else [trace, draw_calibration], dpi=DPI)
        pixels(figure)
    canvas: Any = figure.canvas
    background = canvas.copy_from_bbox(figure.bbox)  # only the marks are drawn again for each frame
    for step, view in views.items():
        canvas.restore_region(background)
        marks["cursor"].set_xdata([step, step])
        if "dot" in marks:
            x, y = (*points[step], played["episode_value"][0, step])[:2]
            marks["dot"].set_data([x], [y])
        for mark in marks.values():
            figure.draw_artist(mark)
        panels = np.asarray(canvas.buffer_rgba())
        top, frame = (
            (len(panels) - len(view)) // 2,
            np.full((len(panels), view.shape[1] + panels.shape[1], 4), 255, np.uint8),
        )
        frame[top : top + len(view), : view.shape[1], :3], frame[:, view.shape[1] :] = view, panels
        yield frame
