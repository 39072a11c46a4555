"""One look for every plot: colours that survive colour blindness, with shapes for grey print."""

from __future__ import annotations

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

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
HARM = "#5C1200"
"""A red so dark that it stands out from the others in grey too."""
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
    "mac": "MAC",
    "detector bits": "Bits in a report",
    "attack users": "Liars",
    "cooperation count": "Clusters",
    "demand packets_per_s": "Packets that each user gets in a second",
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


class Picture(Figure):
    """A figure that a plot has made for itself."""

    def _repr_mimebundle_(self, **_: Any) -> None:
        """A notebook shows a cell's value, and then each open figure. So this one closes."""
        if plt.get_backend().endswith("inline"):
            plt.close(self)


def figure(size: tuple[float, float], **settings: Any) -> Figure:
    return plt.figure(figsize=size, layout="constrained", FigureClass=Picture, **settings)


def axes(ax: Axes | None, size: tuple[float, float] = (6.4, 4.2)) -> Axes:
    return ax or figure(size).subplots()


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


def binned(values: Real, starts: np.ndarray) -> Real:
    """Sums over the bins that begin at `starts`."""
    return np.add.reduceat(values, starts, dtype=float)
