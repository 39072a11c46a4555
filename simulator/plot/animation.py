"""A run in motion: its map and its timeline advance together."""

from __future__ import annotations

import base64
import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image

from simulator.core.files import FilePath, atomic
from simulator.core.validation import Count, Positive, checked
from simulator.detectors.observation import Observation
from simulator.detectors.reception import Reception
from simulator.events.tuning import ASLEEP
from simulator.plot import legends, style
from simulator.plot.features import Chart
from simulator.plot.holes import Holes
from simulator.plot.places import mark, marker_size, network_map
from simulator.plot.timelines import draw_primary, draw_scores, require_run
from simulator.plot.usage import MOST_USERS, STATE_COLOURS, draw_states, user_states
from simulator.studies.simulation import Run

_MOST_PICTURES = 2000
_TRAIL = 8
_CAPTIONED = ("channel", "busy", "decision", "decided")


class Movie:
    """A GIF, which plays when a notebook displays it."""

    def __init__(self, pictures: list[Image.Image], fps: float) -> None:
        buffer = io.BytesIO()
        pictures[0].save(
            buffer, "GIF", save_all=True, append_images=pictures[1:], duration=1000 / fps, loop=0
        )
        self.gif = buffer.getvalue()

    def save(self, path: FilePath) -> None:
        if Path(path).suffix.lower() != ".gif":
            raise ValueError(f"{path}: a movie saves as .gif")
        with atomic(path) as partial:
            partial.write_bytes(self.gif)

    def _repr_html_(self) -> str:
        data = base64.b64encode(self.gif).decode()
        return f'<img alt="A run over time" src="data:image/gif;base64,{data}">'


def animate(run: Run, path: FilePath | None = None, frames: int = 200, fps: float = 12) -> Movie:
    """A run in motion, as a movie that plays in a notebook.

    One group at rest gets its map, the manifold and its scores. A network with several primaries,
    mobility or groups gets its holes, with the users as they move, above each user's timeline.

    Args:
        run: The result of `simulate`.
        path: A .gif file to save it as.
        frames: How many pictures. One group plays its first frames, and a network its whole run.
        fps: Pictures in each second of the movie.
    """
    require_run(run)
    count = min(checked("frames", frames, Count), run.metrics.frames)
    if count > _MOST_PICTURES:
        raise ValueError(f"frames: a movie is limited to {_MOST_PICTURES:,}")
    fps = checked("fps", fps, Positive)
    scene = _one_group(run, count) if run.scenario.is_plain else _network(run, count)
    movie = Movie(list(_pictures(scene)), fps)
    if path is not None:
        movie.save(path)
    return movie


class _Scene(NamedTuple):
    figure: Any
    moving: list[Any]
    """The artists that change."""
    over_time: list[Any]
    """The panels that a curtain uncovers."""
    steps: Iterator[tuple[float, str]]
    """Each sets those artists for one picture, and gives its time and caption."""


def _pictures(scene: _Scene) -> Iterator[Image.Image]:
    figure = scene.figure
    plt.close(figure)
    look = {"color": "#F4F4F4", "alpha": 0.95, "zorder": 5}
    curtains = [panel.axvspan(*panel.get_xlim(), **look) for panel in scene.over_time]
    caption = figure.suptitle("Time")
    borders = [spine for panel in scene.over_time for spine in panel.spines.values()]
    moving = [*scene.moving, *curtains, *borders, caption]
    for artist in moving:
        artist.set_animated(True)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    background = canvas.copy_from_bbox(figure.bbox)
    for time_s, text in scene.steps:
        for curtain in curtains:
            curtain.set_x(time_s)
        caption.set_text(text)
        canvas.restore_region(background)
        for artist in moving:
            figure.draw_artist(artist)
        picture = Image.fromarray(np.array(canvas.buffer_rgba())).convert("RGB")
        yield picture.quantize(128, Image.Quantize.FASTOCTREE)


def _network(run: Run, count: int) -> _Scene:
    users = run.users
    states = user_states(users)
    figure = style.figure((8, 8.6), dpi=80)
    above, below = figure.subplots(2, height_ratios=[5, 2])
    holes = Holes(run) if run.geography else None
    stars = holes.draw(above, 0) if holes else None
    shown = users.isel(user=slice(MOST_USERS))
    draw_states(run, shown, below)
    below.set_xlabel("Time (s)")
    if holes:
        dots = mark(above, np.zeros((1, 2)), s=marker_size(run.scenario.users))
        moving = [*above.images, *above.patches, dots, stars, *above.texts, *above.spines.values()]
    else:
        network_map(run, above)
        moving = []

    def steps() -> Iterator[tuple[float, str]]:
        for row in np.unique(np.arange(count) * len(states) // count).tolist():
            time_s = users["time"].values[row].item()
            if holes and stars:
                above.images[0].set_data(holes.free(time_s))
                stars.set_facecolor(holes.colours_of_primaries(time_s))
                dots.set_offsets(np.transpose([users[x].values[row] for x in ("x_m", "y_m")]))
                dots.set_facecolor(STATE_COLOURS(states[row]))
            yield time_s + run.scenario.frame_s / 2, f"{time_s:.2f} s"

    return _Scene(figure, moving, [below], steps())


def _one_group(run: Run, count: int) -> _Scene:
    chart = Chart(run.scenario.replace(perfect_sensing=False), 300, run.seed)
    trace = run.trace.isel(time=slice(count))
    points = _path(run, chart, count)
    stop_s = count * run.scenario.frame_s
    layout: Any = [["map", "chart"], ["primary", "primary"], ["score", "score"]]
    figure = style.figure((9.6, 6.6), dpi=80)
    panels = figure.subplot_mosaic(layout, height_ratios=[6, 0.8, 3])
    network_map(run, panels["map"])
    chart.draw(panels["chart"], alpha=0.25)
    draw_primary(run, panels["primary"], 0, stop_s)
    draw_scores(trace, panels["score"])
    panels["primary"].set(xlim=(0, stop_s), xticks=[])
    panels["score"].set(xlim=(0, stop_s), xlabel="Time (s)")
    over_time = [panels["primary"], panels["score"]]
    for panel in over_time:
        legends.beside(panel)
    primary = next(item for item in panels["map"].collections if item.get_gid() == "primary")
    (trail,) = panels["chart"].plot([], [], "-o", color=style.RED, markevery=[-1], linewidth=1)

    def steps() -> Iterator[tuple[float, str]]:
        for frame, time_s in enumerate(trace["time"].values):
            row = {name: trace[name].values[frame] for name in _CAPTIONED}
            primary.set_facecolor(style.RED if row["busy"] else "white")
            trail.set_data(points[:, max(0, frame - _TRAIL) : frame + 1])
            yield time_s + run.scenario.frame_s / 2, f"{time_s:.3f} s: {_caption(**row)}"

    return _Scene(figure, [primary, trail], over_time, steps())


def _caption(channel: int, busy: bool, decision: bool, decided: bool) -> str:
    if channel < 0:
        return "asleep" if channel == ASLEEP else "changing channel"
    text = f"primary {'on' if busy else 'off'}, verdict {'busy' if decision else 'idle'}"
    if not decided:
        return f"{text} (undecided)"
    if busy == decision:
        return text
    return f"{text} ({'a miss' if busy else 'a false alarm'})"


def _path(run: Run, chart: Chart, count: int) -> np.ndarray:
    """Each frame's own covariance on the chart. Powers alone give just its diagonal."""
    sensed = run.trace["channel"].values[:count]
    points = np.full((2, count), np.nan)
    for channel in np.unique(sensed[sensed >= 0]).tolist():
        blocks = []
        for observation in run.observations(channel):
            falsifiers = run.scenario.reporting.fresh().falsifiers
            reception = Reception(observation, falsifiers=falsifiers)
            blocks.append(_whole_covariances(reception.as_claimed())[:count])
            if sum(map(len, blocks)) >= count:
                break
        here = sensed == channel
        points[:, here] = chart.place(np.concatenate(blocks)[:count][here])
    return points


def _whole_covariances(observation: Observation) -> np.ndarray:
    held = observation.representation
    if held == "samples" or isinstance(held, int):
        return observation.covariances(1 if held == "samples" else held).mean(axis=1)
    return observation.powers[:, :, None] * np.eye(observation.users)
