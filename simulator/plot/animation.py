"""A run in motion: the map, the manifold and the timeline advance together."""

import base64
import io
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image

from simulator.core.files import FilePath, atomic
from simulator.core.models import Count, Positive, checked
from simulator.plot import style
from simulator.plot.features import Chart
from simulator.plot.places import network_map
from simulator.plot.timelines import draw_primary, draw_scores
from simulator.simulation import Run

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
    """Play the run's first `frames` frames, and save them if a `path` is given."""
    count = min(checked("frames", frames, Count), run.metrics.frames)
    if count > _MOST_PICTURES:
        raise ValueError(f"frames: a movie is limited to {_MOST_PICTURES:,}")
    chart, trace = Chart(run.scenario, 300, run.seed), run.trace.isel(time=slice(count))
    points, stop_s = _path(run, chart, count), count * run.scenario.frame_s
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
    background, pictures = canvas.copy_from_bbox(figure.bbox), []
    columns = (trace[name].values for name in ("time", "busy", "decision"))
    for frame, (time_s, busy, decision) in enumerate(zip(*columns, strict=True)):
        primary.set_facecolor(style.RED if busy else "white")
        trail.set_data(points[:, max(0, frame - _TRAIL) : frame + 1])
        for curtain in curtains:
            curtain.set_x(time_s + run.scenario.frame_s / 2)
        error = "" if busy == decision else " (a miss)" if busy else " (a false alarm)"
        state, verdict = "on" if busy else "off", "busy" if decision else "idle"
        caption.set_text(f"{time_s:.3f} s: primary {state}, verdict {verdict}{error}")
        canvas.restore_region(background)
        for artist in moving:
            figure.draw_artist(artist)
        picture = Image.fromarray(np.array(canvas.buffer_rgba())).convert("RGB")
        pictures.append(picture.quantize(128, Image.Quantize.FASTOCTREE))
    movie = Movie(pictures, checked("fps", fps, Positive))
    if path is not None:
        movie.save(path)
    return movie


def _path(run: Run, chart: Chart, count: int) -> np.ndarray:
    """Each frame's own covariance on the chart. Powers alone give just its diagonal."""
    sensed, points = run.frames.channel[:count], np.empty((2, count))
    for channel in np.unique(sensed).tolist():
        blocks = []
        for seen in run.observations(channel):
            if seen.holds == "powers":
                blocks.append(seen.powers[:count, :, None] * np.eye(seen.users))
            else:
                blocks.append(
                    seen.covariances(seen.holds if isinstance(seen.holds, int) else 1)[:count].mean(
                        axis=1
                    )
                )
            if sum(map(len, blocks)) >= count:
                break
        points[:, sensed == channel] = chart.place(
            np.concatenate(blocks)[:count][sensed == channel]
        )
    return points
