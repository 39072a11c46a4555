"""A scan: the spectrogram, with the decisions on it."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from simulator.plot import style
from simulator.scanning import Scan

_MOST_COLUMNS = 1000


def spectrogram(scan: Scan, ax: Axes | None = None) -> Axes:
    """A recording's spectrogram, with the share of busy blocks above and its labels below.

    Args:
        scan: The result of `scan`.
        ax: The axes to draw in. By default a new figure is made.
    """
    recording = scan.recording
    levels = scan.spectrogram()
    ax = style.axes(ax, (10, 4.4))
    rate = recording.sample_rate_hz
    center = recording.center_hz or 0
    end = len(scan.score) * scan.samples / (rate or 1)
    low, high = (center + np.array([-0.5, 0.5]) * rate) / 1e6 if rate else (-0.5, 0.5)
    limits = {"vmin": np.quantile(levels[levels > -299], 0.05), "vmax": levels.max()}
    image = ax.imshow(
        levels,
        origin="lower",
        extent=(0, end, low, high),
        aspect="auto",
        cmap=style.COLOUR_MAP,
        **limits,
    )
    ax.figure.colorbar(image, ax=ax, label="Power in a bin (dBFS)")
    starts = np.unique(np.arange(_MOST_COLUMNS) * len(scan.score) // _MOST_COLUMNS)
    edges = np.append(starts, len(scan.score))
    strip = 0.07 * (high - low)

    def band(shares: np.ndarray, base: float, height: float, **look: Any) -> None:
        tops = base + height * style.binned(shares, starts) / np.diff(edges)
        ax.stairs(tops, edges * end / edges[-1], baseline=base, fill=True, **look)

    band(
        scan.decided,
        high,
        strip,
        color="#DDEEF8",
        label="hole" if scan.confirmed else "at the floor",
    )
    band(scan.decision, high, strip, color=style.RED, label="busy")
    labelled = recording.labels is not None
    if labelled:
        band(
            recording.labelled_share(scan.samples) > 0,
            low,
            -strip,
            color=style.DARK,
            label="labelled busy",
        )
    ax.set(
        xlim=(0, end),
        ylim=(low - strip * labelled, high + strip),
        xlabel="Time (s)" if rate else "Time (samples)",
    )
    ax.set_ylabel(
        ("Frequency (MHz)" if center else "Frequency offset (MHz)")
        if rate
        else "Frequency (cycles per sample)"
    )
    ax.set_yticks([tick for tick in ax.get_yticks() if low <= tick <= high])
    ax.ticklabel_format(useOffset=False)
    ax.set_title(
        style.literal(f"{recording.name}: occupancy {scan.occupancy:.1%}"),
        loc="left",
        fontsize="medium",
    )
    ax.legend(
        loc="lower right",
        bbox_to_anchor=(1, 1),
        ncols=3,
        fontsize="small",
        frameon=False,
        borderaxespad=0,
    )
    return ax
