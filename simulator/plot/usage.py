"""Who uses what over time: each licensed channel, and each user."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from simulator.core.arrays import Int, runs
from simulator.events.tuning import RETUNING
from simulator.plot import legends, style
from simulator.plot.timelines import between, draw_primary, of_group, require_run, transmissions_s
from simulator.studies.simulation import Run

_MOST_FRAMES = 1000
MOST_USERS = 40
_MOST_LINES = 7
_STATES = {
    "not sensing": "white",
    "busy verdict": "#ADADAD",
    "idle verdict": "#C4E3F6",
    "sent": "#005A96",
    "collided": "#C96F00",
    "harmed a primary": "#3D0C00",
}
"""No two are alike in lightness."""
STATE_COLOURS = ListedColormap(list(_STATES.values()))


def channel_use(
    run: Run,
    ax: Axes | None = None,
    start_s: float = 0,
    stop_s: float | None = None,
    group: int = 0,
) -> Axes:
    """Each licensed channel's occupancy and use over time.

    Args:
        run: The result of `simulate`.
        ax: The axes to draw in. By default a new figure is made.
        start_s: The first second to show.
        stop_s: The last. By default 1,000 frames are shown.
        group: Whose use, if there are several groups.
    """
    stop_s = _stop_s(run, start_s, stop_s)
    trace = between(of_group(run, group), run, start_s, stop_s)
    ax = style.axes(ax, (10, 3.2))
    draw_primary(run, ax, start_s, stop_s)
    sensed = trace["channel"].values
    for channel in range(run.scenario.channels):
        spans, collisions = transmissions_s(run, trace.isel(time=sensed == channel))
        sent, harmful = ("_", "_") if channel else ("transmitting", "harming a primary")
        ax.broken_barh(spans, (channel - 0.15, 0.3), color=style.BLUE, linewidth=0, label=sent)
        band = (channel - 0.35, 0.7)
        ax.broken_barh(collisions, band, color=style.HARM, linewidth=0.5, label=harmful)
    refused = trace["decision"].values & (sensed >= 0)
    marks = {"color": style.DARK, "markersize": 4, "label": "sensed busy"}
    ax.plot(trace["time"][refused], sensed[refused], "|", **marks)  # type: ignore[arg-type]
    retuning = runs(sensed == RETUNING)
    if len(retuning):
        starts_s = trace["time"].values[retuning[:, 0]] - run.scenario.sensing_s
        spans = np.column_stack([starts_s, np.diff(retuning) * run.scenario.frame_s])
        height = (-0.5, run.scenario.channels)
        shade: Any = {
            "facecolor": "none",
            "edgecolor": style.ORANGE,
            "hatch": "////",
            "linewidth": 0,
        }
        ax.broken_barh(spans.tolist(), height, label="hand-off", **shade)
    whose = f"\n(group {group})" * run.scenario.has_groups
    ax.set(xlabel="Time (s)", ylabel=f"Licensed channel{whose}", xlim=(start_s, stop_s))
    legends.beside(ax)
    return ax


def user_timelines(
    run: Run,
    users: Sequence[int] | None = None,
    start_s: float = 0,
    stop_s: float | None = None,
) -> Figure:
    """What each user did in each frame and, with a demand, the packets that it held.

    Args:
        run: The result of `simulate`.
        users: Which users. By default they are the first 40.
        start_s: The first second to show.
        stop_s: The last. By default 1,000 frames are shown.

    Example:
        >>> import simulator as sim
        >>> run = sim.simulate(sim.Scenario(detector="energy", demand="poisson"))
        >>> user_timelines(run, users=[0, 3]).axes[1].get_ylabel()
        'Packets in the queue'
    """
    stop_s = _stop_s(run, start_s, stop_s)
    count = run.scenario.users
    chosen = np.ravel(range(min(count, MOST_USERS)) if users is None else users).tolist()
    if not chosen or not set(chosen) <= set(range(count)):
        raise ValueError(f"users: must be some of the {count} users, who count from 0")
    table = between(run.users, run, start_s, stop_s).isel(user=chosen)
    panels = 2 if run.scenario.demand else 1
    size = (11, panels * (1.6 + min(len(chosen), MOST_USERS) / 16) + 0.6)
    figure = style.figure(size)
    axes = figure.subplots(panels, sharex=True, squeeze=False)
    draw_states(run, table, axes[0, 0])
    if run.scenario.demand:
        _queues(run, table, axes[1, 0])
    axes[-1, 0].set(xlabel="Time (s)", xlim=(start_s, stop_s))
    return figure


def user_states(users: xarray.Dataset) -> Int:
    """The place in `STATE_COLOURS` of each frame and user."""
    sent_s, success_s = (users[name].values for name in ("sent_s", "success_s"))
    # In the order of the states. The last that holds counts.
    holds = [
        users["channel"].values >= 0,
        ~users["decision"].values,
        sent_s > 0,
        (sent_s > 0) & (success_s == 0),
        users["harm_s"].values > 0,
    ]
    return np.select(holds[::-1], range(len(holds), 0, -1))


def draw_states(run: Run, users: xarray.Dataset, ax: Axes) -> None:
    _rows(run, users, user_states(users), ax, cmap=STATE_COLOURS, vmin=0, vmax=len(_STATES) - 1)
    keys = [Patch(facecolor=x, edgecolor=style.DARK, label=name) for name, x in _STATES.items()]
    legends.beside(ax, handles=keys)


def _queues(run: Run, users: xarray.Dataset, ax: Axes) -> None:
    queues = users["queue"].values
    if queues.shape[1] > _MOST_LINES:
        image = _rows(run, users, queues, ax, cmap="Greys", vmin=0, vmax=max(queues.max(), 1))
        bar = ax.inset_axes((1.02, 0, 0.02, 1))
        ax.figure.colorbar(
            image, bar, label="Packets in the queue", ticks=MaxNLocator(integer=True)
        )
        return
    ends_s = users["time"].values - run.scenario.sensing_s + run.scenario.frame_s
    for place, user in enumerate(users["user"].values):
        look: Any = style.line(place) | {"marker": "", "linewidth": 1, "label": f"user {user}"}
        ax.step(ends_s, queues[:, place], where="post", **look)
    ax.set(ylabel="Packets in the queue", ylim=(0, None))
    ax.locator_params(axis="y", integer=True)
    legends.beside(ax)


def _rows(run: Run, users: xarray.Dataset, values: Any, ax: Axes, **look: Any) -> Any:
    """An image with a row for each user."""
    start_s = users["time"].values[0] - run.scenario.sensing_s
    stop_s = start_s + len(values) * run.scenario.frame_s * users.attrs["every_frames"]
    numbers = users["user"].values
    extent = (start_s, stop_s, len(numbers) - 0.5, -0.5)
    image = ax.imshow(values.T, extent=extent, aspect="auto", interpolation="nearest", **look)
    named = np.arange(0, len(numbers), -(-len(numbers) // 10))
    ax.set(ylabel="User", yticks=named, yticklabels=numbers[named])
    return image


def _stop_s(run: Run, start_s: float, stop_s: float | None) -> float:
    require_run(run)
    usual_s = start_s + _MOST_FRAMES * run.scenario.frame_s
    return min(run.duration_s, usual_s if stop_s is None else stop_s)
