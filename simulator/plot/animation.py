"""A run in motion: the map, the manifold and the timeline advance together."""

from __future__ import annotations

import base64
import io
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image

from simulator.core.files import FilePath, atomic
from simulator.core.validation import Count, Positive, checked
from simulator.detectors.observation import Observation
from simulator.detectors.reception import Reception
from simulator.plot import style
from simulator.plot.features import Chart
from simulator.plot.places import network_map
from simulator.plot.timelines import draw_primary, draw_scores
from simulator.studies.simulation import Run

_MOST_PICTURES = 2000
_TRAIL = 8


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
    """The map, the manifold and the timeline in motion, as a movie that plays in a notebook.

    Args:
        run: The result of `simulate`.
        path: A .gif file to save it as.
        frames: How many of the run's first frames to play.
        fps: Frames of the run for each second of the movie.
    """
    count = min(checked("frames", frames, Count), run.metrics.frames)
    if count > _MOST_PICTURES:
        raise ValueError(f"frames: a movie is limited to {_MOST_PICTURES:,}")
    chart = Chart(run.scenario, 300, run.seed)
    trace = run.trace.isel(time=slice(count))
    points = _path(run, chart, count)
    stop_s = count * run.scenario.frame_s
    layout: Any = [["map", "chart"], ["primary", "primary"], ["score", "score"]]
    figure, panels = plt.subplot_mosaic(
        layout, figsize=(9.6, 6.6), dpi=80, height_ratios=[6, 0.8, 3], layout="constrained"
    )
    plt.close(figure)
    network_map(run, panels["map"])
    chart.draw(panels["chart"], alpha=0.25)
    draw_primary(run, panels["primary"], 0, stop_s)
    draw_scores(trace, panels["score"])
    panels["primary"].set(xlim=(0, stop_s), xticks=[])
    panels["score"].set(xlim=(0, stop_s), xlabel="Time (s)")
    over_time = [panels["primary"], panels["score"]]
    for panel in over_time:
        style.legend_beside(panel)
    primary = next(item for item in panels["map"].collections if item.get_gid() == "primary")
    (trail,) = panels["chart"].plot([], [], "-o", color=style.RED, markevery=[-1], linewidth=1)
    curtains = [
        panel.axvspan(0, stop_s, color="#F4F4F4", alpha=0.95, zorder=5) for panel in over_time
    ]
    caption = figure.suptitle("Time")
    borders = [spine for panel in over_time for spine in panel.spines.values()]
    moving = [primary, trail, *curtains, *borders, caption]
    for artist in moving:
        artist.set_animated(True)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    background = canvas.copy_from_bbox(figure.bbox)
    pictures = []
    columns = (trace[name].values for name in ("time", "busy"))
    for frame, (time_s, busy) in enumerate(zip(*columns, strict=True)):
        primary.set_facecolor(style.RED if busy else "white")
        trail.set_data(points[:, max(0, frame - _TRAIL) : frame + 1])
        for curtain in curtains:
            curtain.set_x(time_s + run.scenario.frame_s / 2)
        caption.set_text(f"{time_s:.3f} s: {_caption(run, frame)}")
        canvas.restore_region(background)
        for artist in moving:
            figure.draw_artist(artist)
        picture = Image.fromarray(np.array(canvas.buffer_rgba())).convert("RGB")
        pictures.append(picture.quantize(128, Image.Quantize.FASTOCTREE))
    movie = Movie(pictures, checked("fps", fps, Positive))
    if path is not None:
        movie.save(path)
    return movie


def _caption(run: Run, frame: int) -> str:
    if not run.frames.sensed[frame]:
        return "changing channel"
    busy = run.frames.busy[frame]
    decision = run.frames.decision[frame]
    text = f"primary {'on' if busy else 'off'}, verdict {'busy' if decision else 'idle'}"
    if not run.frames.decided[frame]:
        return f"{text} (undecided)"
    if busy == decision:
        return text
    return f"{text} ({'a miss' if busy else 'a false alarm'})"


def _path(run: Run, chart: Chart, count: int) -> np.ndarray:
    """Each frame's own covariance on the chart. Powers alone give just its diagonal."""
    sensed = run.frames.channel[:count]
    points = np.full((2, count), np.nan)
    for channel in np.unique(sensed[run.frames.sensed[:count]]).tolist():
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
    if held == "powers":
        return observation.powers[:, :, None] * np.eye(observation.users)
    return observation.covariances(1 if held == "samples" else held).mean(axis=1)
