"""Where things happen: the network's map, and the licensed channels over time."""

from typing import Any

import networkx as nx
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from simulator.network import CENTER
from simulator.plot import style
from simulator.plot.timelines import draw_primary, transmissions_s
from simulator.ranges import Uniform
from simulator.sampling import drop_of
from simulator.scenario import Scenario
from simulator.simulation import Run

_MOST_FRAMES = 1000
_MOST_NAMED = 30


def network_map(
    source: Scenario | Run, ax: Axes | None = None, seed: int = 0, drop: int = 0
) -> Axes:
    """Users by their SNR, their links, and the primary. Without places the layout is schematic."""
    scenario, seed = (source.scenario, source.seed) if isinstance(source, Run) else (source, seed)
    graph, placed, ax = (
        scenario.cooperation.layout(scenario.users),
        drop_of(scenario, seed, drop),
        style.axes(ax),
    )
    snr = scenario.snr_db
    snr_db = np.broadcast_to(
        (snr.low + snr.high) / 2 if isinstance(snr, Uniform) else snr, scenario.users
    )
    if placed:
        users, primary, snr_db = placed.users_m, placed.primary_m, snr_db + placed.gain_db
        ax.set(xlabel="East (m)", ylabel="North (m)")
    else:
        users, primary = (
            np.array(list(nx.circular_layout(range(scenario.users)).values())),
            np.array([-2.0, 0]),
        )
        users[:, 0] += scenario.users == 1
        ax.set(xticks=[], yticks=[], xlabel="Schematic: no places given")
    where: dict[Any, Any] = {
        **dict(enumerate(users)),
        CENTER: users.mean(axis=0) if placed else np.zeros(2),
    }
    links = [(where[a], where[b]) for a, b in graph.edges]
    ax.add_collection(
        LineCollection(links, colors=style.GREY, linewidths=1, zorder=0, label="link")
    )
    limits = {"vmin": snr_db.min() - 1, "vmax": snr_db.max() + 1}
    dots = ax.scatter(
        users[:, 0],
        users[:, 1],
        c=snr_db,
        s=70,
        cmap=style.COLOUR_MAP,
        edgecolors="black",
        label="user",
        **limits,
    )
    if np.ptp(snr_db):
        ax.figure.colorbar(dots, ax=ax, label="SNR (dB)")
    else:
        dots.set_label(f"user, {snr_db[0]:.3g} dB")
    for user, place in enumerate(users if scenario.users <= _MOST_NAMED else ()):
        ax.annotate(str(user), place, xytext=(6, 6), textcoords="offset points", fontsize="small")
    if scenario.liars:
        liars = users[scenario.liars.indices]
        ax.scatter(
            liars[:, 0],
            liars[:, 1],
            s=220,
            facecolors="none",
            edgecolors=style.RED,
            label="liar",
        )
    if CENTER in graph:
        ax.scatter(
            where[CENTER][0],
            where[CENTER][1],
            marker="s",
            s=70,
            color=style.DARK,
            label="fusion center",
        )
    ax.scatter(
        primary[0],
        primary[1],
        marker="*",
        s=260,
        color=style.RED,
        edgecolors="black",
        label="primary",
        gid="primary",
    )
    ax.margins(0.15)
    ax.set_aspect("equal", adjustable="datalim")
    ax.legend(fontsize="small", markerscale=0.6, loc="upper left")
    return ax


def channel_use(
    run: Run, ax: Axes | None = None, start_s: float = 0, stop_s: float | None = None
) -> Axes:
    """Each licensed channel's occupancy and use. By default it shows up to 1,000 frames."""
    frame_s, ax = run.scenario.frame_s, style.axes(ax, (10, 3.2))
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
    refused = trace["decision"].values
    ax.plot(
        trace["time"][refused],
        trace["channel"][refused],
        "|",
        color=style.DARK,
        markersize=4,
        label="sensed busy",
    )
    ax.set(xlabel="Time (s)", ylabel="Licensed channel", xlim=(start_s, stop_s))
    style.legend_beside(ax)
    return ax
