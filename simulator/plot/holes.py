"""Where the spectrum is free."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.ticker import MaxNLocator

from simulator.core.arrays import Real
from simulator.events.clock import Timetable, ticks
from simulator.plot import legends, style
from simulator.plot.places import draw_primaries, mark, marker_size
from simulator.plot.timelines import require_run
from simulator.studies.simulation import Run

_PIXELS = 240


def hole_map(
    run: Run, ax: Axes | None = None, time_s: float | None = None, channel: int | None = None
) -> Axes:
    """How many channels are free at each place: where sending would harm no primary.

    Args:
        run: The result of `simulate`, for a scenario with places.
        ax: The axes to draw in. By default a new figure is made.
        time_s: The moment to show. By default it is the mean over the run, with the users' paths.
        channel: Show this licensed channel alone.

    Example:
        >>> import simulator as sim
        >>> near = sim.Primary((0, 0), protected_m=150)
        >>> scenario = sim.Scenario(detector="energy", places=sim.Places(), primaries=[near])
        >>> hole_map(sim.simulate(scenario)).images[0].get_array().max().item()
        1.0
    """
    holes = Holes(run, channel)
    if time_s is not None and not 0 <= time_s <= run.duration_s:
        raise ValueError(f"time_s: the run lasts from 0 to {run.duration_s:g} s")
    ax = style.axes(ax, (7, 5.6))
    stars = holes.draw(ax, time_s)
    users = run.users
    positions_m = np.stack([users["x_m"].values, users["y_m"].values], axis=2)
    row = 0
    if time_s is not None:
        row = np.abs(users["time"].values - time_s).argmin().item()
        ax.set_title(f"At {time_s:g} s. A white primary is off", fontsize="medium")
    elif run.scenario.mobility:
        paths = positions_m[:: 1 + len(positions_m) // _PIXELS].swapaxes(0, 1)
        ax.add_collection(LineCollection(list(paths), colors=style.DARK, linewidths=0.6), False)
    size = marker_size(run.scenario.users) / 2
    mark(ax, positions_m[row], s=size, color="white", label="user", zorder=2)
    legends.below(ax)
    if time_s is not None:
        stars.set_facecolor(holes.colours_of_primaries(time_s))
    return ax


class Holes:
    """The free channels on a grid over a run's users and primaries."""

    def __init__(self, run: Run, channel: int | None = None) -> None:
        require_run(run)
        scenario = run.scenario
        if not (run.geography and scenario.places):
            raise ValueError("run: a map of the holes needs places=Places(...)")
        if channel is not None and not 0 <= channel < scenario.channels:
            raise ValueError(f"channel: there are {scenario.channels}, counted from 0")
        self._run = run
        self._channels = range(scenario.channels) if channel is None else [channel]
        primaries = range(len(run.timetables))
        self._places_m = np.array([run.geography.drop(one).primary_m for one in primaries])
        corners_m = np.array([[-0.5, -0.5], [0.5, 0.5]]) * scenario.places.area_m
        points_m = np.vstack([corners_m, self._places_m, run.log.positions_m.reshape(-1, 2)])
        margin_m = 0.05 * np.ptp(points_m, axis=0).max()
        low_m = points_m.min(axis=0) - margin_m
        high_m = points_m.max(axis=0) + margin_m
        self._extent = (low_m[0], high_m[0], low_m[1], high_m[1])
        east_m, north_m = np.linspace(low_m, high_m, _PIXELS).T
        sites = run.case.setup.sites
        self._covers = [
            np.hypot(east_m - x, north_m[:, None] - y) <= sites[primary].protected_m
            for primary, (x, y) in enumerate(self._places_m)
        ]

    def draw(self, ax: Axes, time_s: float | None) -> PathCollection:
        """The image, and the primaries, whose stars it returns."""
        look: Any = {"cmap": "Reds_r", "vmin": 0, "vmax": len(self._channels), "origin": "lower"}
        image = ax.imshow(self.free(time_s), extent=self._extent, alpha=0.45, **look)
        title = "Free channels" + ", on average" * (time_s is None)
        marks = MaxNLocator(integer=time_s is not None)
        ax.figure.colorbar(image, ax.inset_axes((1.04, 0, 0.04, 1)), label=title, ticks=marks)
        stars = draw_primaries(self._run.scenario, self._places_m, ax, self._channels)
        ax.set(xlabel="East (m)", ylabel="North (m)", xlim=self._extent[:2], ylim=self._extent[2:])
        return stars

    def colours_of_primaries(self, time_s: float) -> list[str]:
        is_on = (one.busy_at(np.array(ticks(time_s))) for one in self._run.timetables)
        return [style.RED if on else "white" for on in is_on]

    def free(self, time_s: float | None) -> Real:
        """At that time, or on average."""
        free = np.full((_PIXELS, _PIXELS), float(len(self._channels)))
        channel_of = np.array(self._run.scenario.channel_of)
        for channel in self._channels:
            primaries = np.flatnonzero(channel_of == channel)
            # The places that the same primaries cover have the same holes.
            codes = np.zeros(free.shape, np.uint64)
            for bit, primary in enumerate(primaries):
                codes |= self._covers[primary].astype(np.uint64) << np.uint64(bit)
            for code in np.unique(codes).tolist():
                covering = [primary for bit, primary in enumerate(primaries) if code >> bit & 1]
                free[codes == code] -= self._busy_share(covering, time_s)
        return free

    def _busy_share(self, primaries: list[Any], time_s: float | None) -> float:
        timetables = self._run.timetables
        end = timetables[0].end
        joint = Timetable.of_any([timetables[primary] for primary in primaries], end)
        if time_s is None:
            return joint.busy_before(np.array(end)).item() / end
        return float(joint.busy_at(np.array(ticks(time_s))))
