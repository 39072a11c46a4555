"""A scan: the spectrogram with its emissions, and the spectrum with its floor."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import Normalize
from matplotlib.gridspec import GridSpec

from simulator.core.arrays import Real
from simulator.plot import legends, style
from simulator.recordings import Recording
from simulator.scanning import Scan
from simulator.scanning.parts import Part
from simulator.scanning.pictures import picture, spectra

_MOST_COLUMNS = 1000
_MOST_PICTURES = 64
_MOST_TITLES = 8
_CROWD = 20
_LOOKS: dict[str, dict[str, Any]] = {
    "cannot tell": {"facecolor": (0.7, 0.7, 0.7, 0.3), "edgecolor": "none"},
    "steady line": {"facecolor": "none", "edgecolor": style.SKY, "linestyle": ":"},
    "emission": {"facecolor": "none", "edgecolor": "#FF5CA8"},
}
_STRIP = 0.05
_TIME_UNITS = {"h": 3600, "min": 60, "s": 1, "ms": 1e-3, "µs": 1e-6}
_FREQUENCY_UNITS = {"GHz": 1e9, "MHz": 1e6, "kHz": 1e3, "Hz": 1}


class _Frame(NamedTuple):
    """Where a part lies in the plot."""

    part: Part
    start: float
    center: float
    time_unit: float
    frequency_unit: float

    def x(self, samples: Any) -> Real:
        return (self.start + self.part.cells.time(samples)) / self.time_unit

    def y(self, hz: Any) -> Real:
        return (np.asarray(hz) - self.center) / self.frequency_unit


def spectrogram(scan: Scan, ax: Axes | None = None) -> Axes:
    """A recording's spectrogram with a box around each emission, and its spectrum and floor.

    The strip above shows the share of busy blocks, and the one below the recording's labels.

    Args:
        scan: The result of `scan`.
        ax: The axes to draw in. By default a new figure is made.
    """
    ax = style.axes(ax, (11, 5))
    frames = _frames(scan, ax)
    low = min(float(frame.y(frame.part.band[0])) for frame in frames)
    high = max(float(frame.y(frame.part.band[1])) for frame in frames)
    strip = _STRIP * (high - low)
    beside, bar = _side_panels(ax)
    _draw_pictures(ax, bar, frames, isinstance(scan.recording, Recording))
    _draw_boxes(ax, frames)
    _draw_spectra(beside, frames[:_MOST_TITLES])
    edges = np.append(
        np.concatenate([frame.x(frame.part.edges[:-1]) for frame in frames]),
        frames[-1].x(frames[-1].part.edges[-1]),
    )
    idle = "hole" if scan.confirmed else "at the floor"
    _draw_strip(ax, edges, np.ones(len(scan.decided)), high, strip, color="#DDEEF8", label=idle)
    unsure = ~scan.decided
    if unsure.any():
        _draw_strip(
            ax, edges, unsure | scan.decision, high, strip, color=style.GREY, label="undecided"
        )
    _draw_strip(ax, edges, scan.decision & scan.decided, high, strip, color=style.RED, label="busy")
    is_labelled = "busy" in scan.trace
    if is_labelled:
        labels = scan.trace["busy"].values
        _draw_strip(ax, edges, labels, low, -strip, color=style.DARK, label="labelled busy")
    for base, height in [(high, strip), (low, -strip)][: 1 + is_labelled]:
        ax.axhspan(base, base + height, color="white", zorder=2.5, linewidth=0)
    ax.set(xlim=(edges[0], edges[-1]), ylim=(low - strip * is_labelled, high + strip))
    ax.set_yticks([tick for tick in ax.get_yticks() if low <= tick <= high])
    ax.ticklabel_format(useOffset=False)
    summary = f"occupancy {scan.occupancy:.1%}" if scan.decided.any() else "cannot tell"
    ax.set_title(style.literal(f"{scan.recording.name}: {summary}"), loc="left", fontsize="medium")
    handles = ax.get_legend_handles_labels()[0] + beside.get_legend_handles_labels()[0]
    legends.below(ax, columns=8, handles=handles)
    return ax


def _side_panels(ax: Axes) -> tuple[Axes, Axes]:
    """Axes for the spectrum and the colour bar, which take their room from `ax`."""
    left, bottom, right, top = ax.get_position().extents
    place = ax.get_subplotspec() or GridSpec(1, 1, None, left, bottom, right, top)[0]
    panels = place.subgridspec(1, 3, width_ratios=[40, 8, 1], wspace=0.04)
    ax.set_subplotspec(panels[0])
    return ax.figure.add_subplot(panels[1], sharey=ax), ax.figure.add_subplot(panels[2])


def _frames(scan: Scan, ax: Axes) -> list[_Frame]:
    """Parts stand side by side without their gaps, and around their own centres if those differ."""
    parts = scan.parts
    lengths = [float(part.cells.time(part.edges[-1])) for part in parts]
    starts = np.cumsum([0, *lengths])
    retunes = len({part.band for part in parts}) > 1
    centers = [float(np.mean(part.band)) * retunes for part in parts]
    low, high = np.array(parts[0].band) - centers[0]
    time, time_unit = "samples", 1.0
    frequency, frequency_unit = "cycles per sample", 1.0
    if scan.has_units:
        time, time_unit = _unit(_TIME_UNITS, starts[-1] / 3)
        frequency, frequency_unit = _unit(
            _FREQUENCY_UNITS, min(max(-low, high), 300 * (high - low))
        )
    is_offset = retunes or (scan.has_units and not getattr(scan.recording, "center_hz", True))
    ax.set_xlabel(f"{'Recorded time' if parts[1:] else 'Time'} ({time})")
    ax.set_ylabel(f"Frequency{' offset' * is_offset} ({frequency})")
    frames = [
        _Frame(*x, time_unit, frequency_unit) for x in zip(parts, starts, centers, strict=False)
    ]
    for frame in frames[1:_MOST_PICTURES]:
        ax.axvline(frame.start / time_unit, color="white", linestyle="--", zorder=4)
    for frame in frames if retunes and len(frames) <= _MOST_TITLES else ():
        name, unit = _unit(_FREQUENCY_UNITS, frame.center)
        place = (frame.start / time_unit, float(frame.y(frame.part.band[0])))
        text = f" {frame.center / unit:.10g} {name}"
        ax.text(*place, text, color="white", fontsize="small", va="bottom", zorder=4)
    return frames


def _unit(units: dict[str, float], size: float) -> tuple[str, float]:
    return next((unit for unit in units.items() if unit[1] <= size), [*units.items()][-1])


def _draw_pictures(ax: Axes, bar: Axes, frames: list[_Frame], is_full_scale: bool) -> None:
    longest = sorted(frames, key=lambda frame: -frame.part.blocks)[:_MOST_PICTURES]
    pictures = [picture(frame.part, _MOST_COLUMNS // len(longest)) for frame in longest]
    levels = np.concatenate([levels_db.ravel() for _, _, levels_db in pictures])
    levels = levels[np.isfinite(levels)]
    limits = np.quantile(levels, [0.1, 1]) if len(levels) else (-100, 0)
    scale = Normalize(limits[0], max(limits[1], limits[0] + 15))
    for frame, (samples, hz, levels_db) in zip(longest, pictures, strict=True):
        mesh = ax.pcolorfast(
            frame.x(samples), frame.y(hz), levels_db.T, cmap=style.COLOUR_MAP, norm=scale
        )
    ax.figure.colorbar(mesh, cax=bar, label=f"Power in a bin ({'dBFS' if is_full_scale else 'dB'})")


def _draw_boxes(ax: Axes, frames: list[_Frame]) -> None:
    for label, look in _LOOKS.items():
        corners = []
        for frame in frames:
            boxes = frame.part.unknown
            if label != "cannot tell":
                boxes = frame.part.emissions
                boxes = boxes[boxes["is_line"] == (label == "steady line")]
            x = frame.x(np.array([boxes[end] for end in ("start", "stop", "stop", "start")]))
            y = frame.y([boxes[end] for end in ("low_hz", "low_hz", "high_hz", "high_hz")])
            corners += list(np.array([x, y]).T)
        if corners:
            width = 1.2 if len(corners) < _CROWD else 0.5
            ax.add_collection(PolyCollection(corners, label=label, linewidth=width, **look))


def _draw_spectra(ax: Axes, frames: list[_Frame]) -> None:
    for frame in frames:
        hz, mean_db, floor_db = spectra(frame.part)
        names = ["mean spectrum", "floor"] if frame is frames[0] else [None, None]
        ax.plot(mean_db, frame.y(hz), color=style.BLUE, linewidth=0.7, label=names[0])
        ax.plot(floor_db, frame.y(hz), color=style.DARK, linestyle="--", label=names[1])
    ax.set_xlabel("Power (dB)")
    ax.tick_params(labelleft=False)
    ax.grid(axis="x", alpha=0.3)


def _draw_strip(ax: Axes, edges: Real, mask: Real, base: float, height: float, **look: Any) -> None:
    starts = np.unique(np.arange(_MOST_COLUMNS) * len(mask) // _MOST_COLUMNS)
    cuts = np.append(starts, len(mask))
    tops = base + height * style.binned(mask, starts) / np.diff(cuts)
    ax.stairs(tops, edges[cuts], baseline=base, fill=True, zorder=3, **look)
