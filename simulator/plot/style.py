"""One look for every plot: colours that survive colour blindness, with shapes for grey print."""

from __future__ import annotations

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from simulator.core.arrays import Real

# Publishers refuse Matplotlib's default Type 3 fonts. The setting is read only as a file is saved,
# so it cannot be kept to our own figures.
plt.rcParams.update({"pdf.fonttype": 42, "ps.fonttype": 42})

# Okabe and Ito's palette.
BLUE = "#0072B2"
RED = "#D55E00"
GREEN = "#009E73"
ORANGE = "#E69F00"
PINK = "#CC79A7"
SKY = "#56B4E9"
DARK = "#222222"
GREY = "#BBBBBB"
COLOUR_MAP = "cividis"
_COLOURS = (BLUE, RED, GREEN, DARK, PINK, ORANGE, SKY)
_MARKERS = "os^Dv<>PX*h"
_DASHES = ("-", "--", "-.", ":")

_TITLES = {
    "snr_db": "SNR (dB)",
    "received_dbm": "Received power (dBm)",
    "transmit_dbm": "Transmit power (dBm)",
    "users": "Users",
    "samples": "Samples for each user",
    "pd": "Detection probability",
    "pfa": "False-alarm probability",
    "auc": "Area under the ROC",
    "hole_utilization": "Hole utilization (share of idle time)",
    "interference": "Interference (share of busy time)",
    "throughput": "Throughput (share of time)",
    "packet_delay_s": "Mean packet delay (s)",
    "packet_delay_p95_s": "95th percentile of the packet delay (s)",
    "fairness": "Jain's fairness index",
    "delivered_per_s": "Packets delivered in a second",
    "outage": "Share of drops below the target Pd",
}
_UNITS = {
    "_s": "s",
    "_hz": "Hz",
    "_db": "dB",
    "_dbm": "dBm",
    "_j": "J",
    "_m": "m",
    "_mps": "m/s",
    "_samples": "samples",
}


def axes(ax: Axes | None, size: tuple[float, float] = (6.4, 4.2)) -> Axes:
    return ax or plt.subplots(figsize=size, layout="constrained")[1]


def line(index: int) -> dict[str, Any]:
    return {
        "color": _COLOURS[index % len(_COLOURS)],
        "marker": _MARKERS[index % len(_MARKERS)],
        "linestyle": _DASHES[index % len(_DASHES)],
        "markersize": 4,
    }


def title(name: str) -> str:
    """An axis title, with units."""
    name = name.replace("__", " ")
    stem, _, suffix = name.rpartition("_")
    words = f"{stem} ({_UNITS[f'_{suffix}']})" if f"_{suffix}" in _UNITS else name
    return _TITLES.get(name) or words[0].upper() + words[1:].replace("_", " ")


def literal(text: object) -> str:
    """Text that Matplotlib neither typesets as mathematics nor hides from a legend."""
    return str(text).replace("$", r"\$").lstrip("_")


def legend_beside(ax: Axes, **entries: Any) -> None:
    place = (1.005, 0.5)
    ax.legend(loc="center left", bbox_to_anchor=place, fontsize="small", frameon=False, **entries)


def legend_below(ax: Axes) -> None:
    place = (0.5, -0.11)
    ax.legend(loc="upper center", bbox_to_anchor=place, ncols=4, fontsize="small", frameon=False)


def binned(values: Real, starts: np.ndarray) -> Real:
    """Sums over the bins that begin at `starts`."""
    return np.add.reduceat(values, starts, dtype=float)
