"""What the explorer shows of some choices, from the usual calls and plots."""

from __future__ import annotations

import io
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from matplotlib.figure import Figure

from simulator import plot
from simulator.explorer.choices import Choices
from simulator.plot import style
from simulator.plot.timelines import PANEL_HEIGHTS
from simulator.studies.simulation import Run, simulate
from simulator.studies.sweep import sweep

WIDTH = 1060
"""Of all plots side by side, in pixels. A notebook has room for that."""
_DPI = 100
_MARGINS = {"left": 70, "right": 14, "bottom": 46, "top": 10}
_LABEL_GAPS = (50, 26)


class Views:
    """It keeps the last curve, which a change of SNR does not affect."""

    def __init__(self) -> None:
        self._curve_of: Any = None
        self._curve: Any = None

    def of(self, choices: Choices) -> Iterator[tuple[str, Any]]:
        """Each part of the page with its name, the quickest first."""
        scenarios = choices.scenarios()
        runs = [simulate(one, choices.duration_s, choices.seed) for one in scenarios]
        yield "python", choices.python()
        yield "runs", runs
        for place, run in enumerate(runs):
            yield f"timeline {place}", _timeline(run, WIDTH // len(runs))
        figure = _figure(WIDTH // 2, 380)
        plot.manifold(scenarios[0].stand_in, figure.subplots(), seed=choices.seed)
        yield "manifold", _png(figure)
        yield "curve", self._marked_curve(choices)

    def _marked_curve(self, choices: Choices) -> bytes:
        others = {name: value for name, value in choices.changes.items() if name != "snr_db"}
        if self._curve_of != (others, choices.rival):
            first, *_ = replace(choices, changes=others).scenarios()
            detectors = [first.detector, choices.rival] if choices.rival else [first.detector]
            self._curve = sweep(first, detector=detectors, **choices.study())
            self._curve_of = (others, choices.rival)
        figure = _figure(WIDTH // 2, 380)
        ax = plot.pd_vs_snr(self._curve, figure.subplots())
        ax.axvline(choices.changes.get("snr_db", choices.start_db), color=style.GREY, zorder=0)
        return _png(figure)


def _timeline(run: Run, width: int) -> bytes:
    figure = _figure(width, 520)
    plot.timeline(run, figure.subplots(5, sharex=True, height_ratios=PANEL_HEIGHTS).tolist())
    return _png(figure)


def _figure(width: int, height: int) -> Figure:
    """With fixed margins, since finding them would double the time."""
    figure = Figure((width / _DPI, height / _DPI), _DPI)
    left, right = _MARGINS["left"] / width, 1 - _MARGINS["right"] / width
    bottom, top = _MARGINS["bottom"] / height, 1 - _MARGINS["top"] / height
    figure.subplots_adjust(left, bottom, right, top, hspace=0.12)
    return figure


def _png(figure: Figure) -> bytes:
    for ax in figure.axes:  # texts at fixed places spare Matplotlib measuring every tick
        box = ax.get_window_extent()
        ax.set_title(ax.get_title(), y=1)
        ax.yaxis.set_label_coords(-_LABEL_GAPS[0] / box.width, 0.5)
        ax.xaxis.set_label_coords(0.5, -_LABEL_GAPS[1] / box.height)
    content = io.BytesIO()
    figure.savefig(content, format="png", dpi=_DPI, pil_kwargs={"compress_level": 1})
    return content.getvalue()
