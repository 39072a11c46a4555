"""The plot of a leaderboard."""

from __future__ import annotations

from typing import Any

import xarray
from matplotlib.axes import Axes

from simulator.core.validation import suggest
from simulator.plot import style


def leaderboard(
    board: xarray.Dataset, condition: str | None = None, ax: Axes | None = None
) -> Axes:
    """The SNR that each detector needs, against the bits in its report.

    The best detector of each size is named, and a line joins those that no smaller report beats.

    Args:
        board: A leaderboard.
        condition: One of its conditions. By default that is the first.
        ax: The axes to draw in. By default a new figure is made.

    Example:
        >>> import simulator as sim
        >>> board = sim.leaderboard(rivals=["vote"], conditions={"short": sim.Scenario(samples=50)})
        >>> leaderboard(board).get_xlabel()
        'Bits in a report'
    """
    if not isinstance(board, xarray.Dataset) or "report_bits" not in board:
        raise ValueError("board: must be the result of `leaderboard`")
    known = board["condition"].values.tolist()
    condition = known[0] if condition is None else condition
    if condition not in known:
        raise ValueError(
            f"condition: there is none named {condition!r}. {suggest(condition, known)}"
        )
    table: Any = board.sel(condition=condition).to_dataframe()
    table = table.dropna(subset=["snr_db", "report_bits"]).sort_values(["report_bits", "snr_db"])
    table = table[~table.index.str.endswith("(informed)")]
    best = table.drop_duplicates("report_bits")
    front = best[best["snr_db"] == best["snr_db"].cummin()]
    ax = style.axes(ax, (7.2, 4.6))
    ax.plot(table["report_bits"], table["snr_db"], ".", color="grey", label="other detectors")
    errors = (best["snr_db"] - best["snr_db_low"], best["snr_db_high"] - best["snr_db"])
    look: dict[str, Any] = {"color": style.BLUE, "capsize": 3, "label": "the best of its size"}
    ax.errorbar(best["report_bits"], best["snr_db"], errors, fmt="o", **look)
    ax.step(front["report_bits"], front["snr_db"], where="post", color=style.BLUE, linewidth=0.8)
    for name, row in best.iterrows():
        is_on_front = name in front.index
        ax.annotate(
            style.literal(name).replace("(", "\n(") if len(name) > 16 else style.literal(name),
            (row["report_bits"], row["snr_db"]),
            xytext=(0, -7 if is_on_front else 7),
            textcoords="offset points",
            ha="center",
            va="top" if is_on_front else "bottom",
            fontsize="x-small",
        )
    ax.set(xscale="log", xlabel="Bits in a report", ylabel="SNR needed for Pd 0.9 (dB)")
    ax.set_title(style.literal(condition))
    ax.margins(0.08, 0.1)
    ax.grid(alpha=0.3)
    ax.legend(fontsize="small")
    return ax
