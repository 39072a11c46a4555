"""Legends. In a figure of our own they stand outside the axes, and in a user's they stay inside."""

from __future__ import annotations

from typing import Any

from matplotlib.axes import Axes
from matplotlib.legend import Legend

from simulator.plot.style import Picture

_OUTSIDE: dict[str, Any] = {"fontsize": "small", "frameon": False}
_TIGHT: dict[str, Any] = {"borderaxespad": 0.2, "borderpad": 0.25, "columnspacing": 1}
_MOST_IN_A_COLUMN = 8
_MOST_HEADROOM = 0.6


def among_curves(ax: Axes) -> None:
    """Where it hides the least."""
    if len(ax.get_legend_handles_labels()[0]) <= _MOST_IN_A_COLUMN:
        ax.legend(fontsize="small")
    elif isinstance(ax.figure, Picture):
        beside(ax)
    else:
        _fitted(ax, 2, loc="best")


def beside(ax: Axes, **entries: Any) -> None:
    """For a plot that fills its axes."""
    if isinstance(ax.figure, Picture):
        ax.legend(loc="center left", bbox_to_anchor=(1.005, 0.5), **_OUTSIDE, **entries)
    else:
        _above_the_data(ax, **entries)


def below(ax: Axes, columns: int = 4, **entries: Any) -> None:
    """The same, where the room beside the axes is taken."""
    if isinstance(ax.figure, Picture):
        place: dict[str, Any] = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.12)}
        ax.legend(ncols=columns, columnspacing=1, **place, **_OUTSIDE, **entries)
    else:
        _above_the_data(ax, **entries)


def _above_the_data(ax: Axes, **entries: Any) -> None:
    """The vertical axis grows to make room."""
    count = len(entries.get("handles") or ax.get_legend_handles_labels()[0])
    legend = _fitted(ax, count, loc="upper center", **entries)
    height = 1.25 * legend.get_window_extent().height
    share = min(height / ax.get_window_extent().height, _MOST_HEADROOM)
    bottom, top = ax.get_ylim()
    raised = bottom + (top - bottom) / (1 - share)
    if ax.get_adjustable() == "datalim":  # a map, which would cut off points to keep fixed limits
        ax.update_datalim([(ax.dataLim.x0, raised)])
        ax.autoscale_view()
        return
    ax.set_yticks([y for y in ax.get_yticks() if min(bottom, top) <= y <= max(bottom, top)])
    ax.set_ylim(bottom, raised)
    if ax.get_aspect() != "auto":  # then the axes have just become narrower
        _fitted(ax, count, loc="upper center", **entries)


def _fitted(ax: Axes, most_columns: int, **settings: Any) -> Legend:
    """With as many columns as the axes have room for."""
    ax.apply_aspect()
    for columns in range(max(most_columns, 1), 0, -1):
        legend = ax.legend(ncols=columns, fontsize="x-small", **_TIGHT, **settings)
        if legend.get_window_extent().width < 0.95 * ax.get_window_extent().width:
            break
    return legend
