"""Where things happen: the network's map, and the licensed channels over time."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PathCollection

from simulator.core.arrays import Real, runs
from simulator.core.ranges import Uniform
from simulator.network import CENTER
from simulator.network.places import Drop
from simulator.plot import style
from simulator.plot.timelines import draw_primary, transmissions_s
from simulator.scenario import Scenario
from simulator.studies.simulation import Run

_MOST_FRAMES = 1000
_MOST_NAMED = 30


def network_map(
    source: Scenario | Run, ax: Axes | None = None, seed: int = 0, drop: int = 0
) -> Axes:
    """Users by their SNR, their links, and the primary. Without places the layout is schematic.

    Args:
        source: A scenario, or a run.
        ax: The axes to draw in. By default a new figure is made.
        seed: For a scenario, the seed whose places to show.
        drop: Which of a sweep's drops.

    Example:
        >>> import simulator as sim
        >>> network_map(Scenario(places=sim.Places())).get_xlabel()
        'East (m)'
    """
    scenario = source.scenario if isinstance(source, Run) else source
    seed = source.seed if isinstance(source, Run) else seed
    ax = style.axes(ax)
    placed = scenario.drop(seed, drop)
    if placed:
        ax.set(xlabel="East (m)", ylabel="North (m)")
    else:
        ax.set(xticks=[], yticks=[], xlabel="Schematic: no places given")
    where = placed or _schematic(scenario.users)
    center = where.users_m.mean(axis=0) if placed else np.zeros(2)
    graph = scenario.cooperation.layout(scenario.users)
    nodes: dict[Any, Any] = {**dict(enumerate(where.users_m)), CENTER: center}
    links = [(nodes[a], nodes[b]) for a, b in graph.edges]
    ax.add_collection(
        LineCollection(links, colors=style.GREY, linewidths=1, zorder=0, label="link")
    )
    _draw_users(scenario, where, ax)
    if CENTER in graph:
        _mark(ax, center, marker="s", s=70, color=style.DARK, label="fusion center")
    star = _mark(ax, where.primary_m, marker="*", s=260, color=style.RED, label="primary")
    star.set_gid("primary")
    if impostor := scenario.impostor_drop(seed, drop):
        _mark(ax, impostor.primary_m, marker="X", s=140, color=style.ORANGE, label="emulator")
    ax.margins(0.15)
    ax.set_aspect("equal", adjustable="datalim")
    ax.legend(fontsize="small", markerscale=0.6, loc="upper left")
    return ax


def _mark(ax: Axes, points: Real, **look: Any) -> PathCollection:
    x, y = np.reshape(points, (-1, 2)).T
    return ax.scatter(x, y, **{"edgecolors": "black", **look})


def _schematic(users: int) -> Drop:
    """The users on a circle, with the primary to their left."""
    angles = 2 * np.pi * np.arange(users) / users
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    return Drop(circle, np.array([-2.0, 0]), np.zeros(users))


def _draw_users(scenario: Scenario, where: Drop, ax: Axes) -> None:
    snr = scenario.snr_db
    snr_db = where.gain_db + ((snr.low + snr.high) / 2 if isinstance(snr, Uniform) else snr)
    dots = _mark(
        ax,
        where.users_m,
        c=snr_db,
        s=70,
        cmap=style.COLOUR_MAP,
        label="user",
        vmin=snr_db.min() - 1,
        vmax=snr_db.max() + 1,
    )
    if np.ptp(snr_db):
        ax.figure.colorbar(dots, ax=ax, label="SNR (dB)")
    else:
        dots.set_label(f"user, {snr_db[0]:.3g} dB")
    for user, place in enumerate(where.users_m if scenario.users <= _MOST_NAMED else ()):
        ax.annotate(str(user), place, xytext=(6, 6), textcoords="offset points", fontsize="small")
    indices = [user for attack in scenario.attacks for user in getattr(attack, "indices", [])]
    liars = where.users_m[indices]
    if len(liars):
        _mark(ax, liars, s=220, facecolors="none", edgecolors=style.RED, label="liar")


def channel_use(
    run: Run, ax: Axes | None = None, start_s: float = 0, stop_s: float | None = None
) -> Axes:
    """Each licensed channel's occupancy and use over time.

    Args:
        run: The result of `simulate`.
        ax: The axes to draw in. By default a new figure is made.
        start_s: The first second to show.
        stop_s: The last. By default 1,000 frames are shown.
    """
    frame_s = run.scenario.frame_s
    ax = style.axes(ax, (10, 3.2))
    stop_s = min(run.duration_s, start_s + _MOST_FRAMES * frame_s if stop_s is None else stop_s)
    rows = slice(int(start_s / frame_s), int(np.ceil(stop_s / frame_s)))
    draw_primary(run, ax, start_s, stop_s)
    for channel in range(len(run.scenario.traffics)):
        spans, collisions = transmissions_s(run, rows, channel)
        first = channel == 0
        ax.broken_barh(
            spans,
            (channel - 0.15, 0.3),
            color=style.BLUE,
            linewidth=0,
            label="transmitting" if first else None,
        )
        ax.broken_barh(
            collisions,
            (channel - 0.35, 0.7),
            color=style.RED,
            linewidth=0.5,
            label="collision" if first else None,
        )
    trace = run.trace.isel(time=rows)
    refused = trace["decision"].values & run.frames.sensed[rows]
    ax.plot(
        trace["time"][refused],
        trace["channel"][refused],
        "|",
        color=style.DARK,
        markersize=4,
        label="sensed busy",
    )
    retuning = runs(~run.frames.sensed[rows]) + rows.start
    if len(retuning):
        spans = np.column_stack([retuning[:, 0], np.diff(retuning)]) * frame_s
        height = (-0.5, len(run.scenario.traffics))
        ax.broken_barh(spans, height, color=style.ORANGE, alpha=0.25, linewidth=0, label="hand-off")
    ax.set(xlabel="Time (s)", ylabel="Licensed channel", xlim=(start_s, stop_s))
    style.legend_beside(ax)
    return ax
