"""The network's map."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.patches import Circle

from simulator.core.arrays import Real
from simulator.core.ranges import Uniform
from simulator.network import CENTER
from simulator.network.nearby import Nearby
from simulator.network.places import Drop
from simulator.plot import legends, style
from simulator.scenario import Scenario
from simulator.scenario.assembly import Assembly
from simulator.scenario.geography import Geography
from simulator.studies.simulation import Run

_MOST_NAMED = 30
_NAME_BOX = {"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 1}


def network_map(
    source: Scenario | Run, ax: Axes | None = None, seed: int = 0, drop: int = 0
) -> Axes:
    """Users by their SNR, their links, and the primaries, at the start of a run.

    A user's SNR is that of the strongest primary. Without places the layout is schematic.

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
    if isinstance(source, Run):
        seed = source.seed
        drop = source.case.drop
    ax = style.axes(ax) if scenario.is_plain else style.axes(ax, (7, 5.6))
    geography = scenario.geography(seed, drop)
    if geography:
        ax.set(xlabel="East (m)", ylabel="North (m)")
    else:
        ax.set(xticks=[], yticks=[], xlabel="Schematic: no places given")
    drops = _drops(scenario, geography)
    users_m = drops[0].users_m
    if scenario.has_groups:
        links, centers_m = _group_links(Assembly(scenario, seed, drop).setup.groups, users_m)
    else:
        links, centers_m = _links(scenario, users_m, users_m.mean(axis=0) * bool(geography))
    if len(links):
        lines = LineCollection(links, colors=style.GREY, linewidths=1, zorder=0, label="link")
        ax.add_collection(lines)
    _draw_users(scenario, drops, ax)
    if len(centers_m):
        size = marker_size(scenario.users)
        mark(ax, centers_m, marker="s", s=size, color=style.DARK, label="fusion center")
    draw_primaries(scenario, np.array([one.primary_m for one in drops]), ax)
    if geography and scenario.impostor is not None:
        impostor_m = geography.drop(len(scenario.traffics)).primary_m
        mark(ax, impostor_m, marker="X", s=140, color=style.ORANGE, label="emulator")
    ax.margins(0.15 if scenario.is_plain else 0.05)
    ax.set_aspect("equal", adjustable="datalim")
    if scenario.is_plain:
        ax.legend(fontsize="small", markerscale=0.6, loc="upper left")
    else:
        legends.below(ax)
    return ax


def _drops(scenario: Scenario, geography: Geography | None) -> list[Drop]:
    """One for each primary that has a place of its own."""
    count = len(scenario.primaries or [None])
    if geography:
        return [geography.drop(primary) for primary in range(count)]
    return [_schematic(scenario.users, primary / count) for primary in range(count)]


def _links(scenario: Scenario, users_m: Real, center_m: Real) -> tuple[Any, Any]:
    cooperation: Any = scenario.cooperation
    graph = cooperation.layout(scenario.users)
    nodes: dict[Any, Any] = {**dict(enumerate(users_m)), CENTER: center_m}
    return [(nodes[a], nodes[b]) for a, b in graph.edges], [center_m] * (CENTER in graph)


def _group_links(groups: Any, users_m: Real) -> tuple[Any, Any]:
    users = np.arange(len(users_m))
    if groups.overlap:
        nearby = Nearby.along(users_m[None], groups.range_m)
        members, sizes = nearby.neighbours(users_m, 0 * users, groups.largest)
        others = members[np.arange(groups.largest) < sizes[:, None]]
        return np.stack([users_m[np.repeat(users, sizes)], users_m[others]], axis=1), []
    sums_m = np.transpose([np.bincount(groups.of_user, axis) for axis in users_m.T])
    centers_m = sums_m / groups.sizes[:, None]
    links = np.stack([users_m, centers_m[groups.of_user]], axis=1)
    return links[groups.sizes[groups.of_user] > 1], centers_m[groups.sizes > 1]


def draw_primaries(
    scenario: Scenario, places_m: Real, ax: Axes, channels: Sequence[int] | None = None
) -> PathCollection:
    """Stars with their channels, and the protected ranges on those `channels` or on all."""
    stars = mark(ax, places_m, marker="*", s=260, color=style.RED, label="primary", zorder=3)
    stars.set_gid("primary")
    label = "protected range"
    for primary, place_m in zip(scenario.primaries or (), places_m, strict=False):
        if primary.protected_m and (channels is None or primary.channel in channels):
            look = {"fill": False, "color": style.RED, "linestyle": "--", "linewidth": 0.7}
            ax.add_patch(Circle(tuple(place_m), primary.protected_m, label=label, **look))
            label = "_"
        if scenario.channels > 1 and len(places_m) <= _MOST_NAMED:
            _name(ax, f"ch {primary.channel}", place_m, bbox=_NAME_BOX)
    return stars


def marker_size(users: int) -> float:
    """Of a user's marker."""
    return float(np.clip(2000 / users, 2, 70))


def _name(ax: Axes, text: str, place_m: Any, **look: Any) -> None:
    ax.annotate(text, place_m, xytext=(6, 6), textcoords="offset points", fontsize="small", **look)


def mark(ax: Axes, points: Real, **look: Any) -> PathCollection:
    x, y = np.reshape(points, (-1, 2)).T
    return ax.scatter(x, y, **{"edgecolors": "black", **look})


def _schematic(users: int, lift: float) -> Drop:
    """The users on a circle, with a primary to their left."""
    angles = 2 * np.pi * np.arange(users) / users
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    return Drop(circle, np.array([-2.0, -lift]), np.zeros(users))


def _draw_users(scenario: Scenario, drops: list[Drop], ax: Axes) -> None:
    snr = scenario.snr_db
    usual_db = (snr.low + snr.high) / 2 if isinstance(snr, Uniform) else snr
    own_db = scenario.primaries_snr_db or [None]
    levels = zip(drops, own_db, strict=True)
    snr_db = np.max([one.gain_db + (usual_db if x is None else x) for one, x in levels], axis=0)
    where = drops[0]
    dots = mark(
        ax,
        where.users_m,
        c=snr_db,
        s=marker_size(scenario.users),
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
        _name(ax, str(user), place)
    indices = [user for attack in scenario.attacks for user in getattr(attack, "indices", [])]
    liars = where.users_m[indices]
    if len(liars):
        mark(ax, liars, s=220, facecolors="none", edgecolors=style.RED, label="liar")
