"""A run over time. Long runs are drawn as shares in bins, so that they stay readable."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import xarray
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from simulator.events.clock import TICKS_PER_S, ticks
from simulator.events.tuning import RETUNING
from simulator.plot import style
from simulator.studies.simulation import Run

_MOST_FRAMES = 2500
_BINS = 250


def timeline(
    run: Run, ax: Sequence[Axes] | None = None, start_s: float = 0, stop_s: float | None = None
) -> Figure:
    """Primary, score, decisions, transmissions and running shares, as a figure of five panels.

    Beyond 2,500 frames they are drawn as shares in bins.

    Args:
        run: The result of `simulate`.
        ax: Five axes to draw in. By default a new figure is made.
        start_s: The first second to show.
        stop_s: The last. By default that is the run's end.

    Example:
        >>> import simulator as sim
        >>> run = sim.simulate(sim.Scenario(detector="energy"), duration_s=5)
        >>> len(timeline(run).axes)
        5
    """
    if not isinstance(run, Run):
        raise ValueError(f"run: must be the result of simulate, not a {type(run).__name__}")
    frame_s = run.scenario.frame_s
    stop_s = run.duration_s if stop_s is None else min(stop_s, run.duration_s)
    rows = slice(max(0, int(start_s / frame_s)), int(np.ceil(stop_s / frame_s - 1e-6)))
    trace = run.trace.isel(time=rows)
    if not trace.sizes["time"]:
        raise ValueError(f"start_s: {start_s:g} to {stop_s:g} s holds no frame of the run")
    if ax is None:
        layout = {"height_ratios": [0.8, 2.4, 1.1, 1, 1.6], "layout": "constrained"}
        figure, ax = plt.subplots(5, sharex=True, figsize=(11, 7.5), **layout)  # type: ignore[call-overload]
        figure.suptitle(style.literal(_title(run)))
    elif np.shape(ax) != (5,):  # type: ignore[arg-type]
        raise ValueError("ax: the timeline needs five axes, as from plt.subplots(5, sharex=True)")
    panels = list(ax)
    if trace.sizes["time"] > _MOST_FRAMES:
        _in_bins(run, trace, panels)
    else:
        draw_primary(run, panels[0], start_s, stop_s)
        draw_scores(trace, panels[1])
        _decisions(trace, panels[2])
        _transmissions(run, rows, panels[3])
    _running_shares(run, panels[4])
    for panel in panels:
        style.legend_beside(panel)
    panels[4].set(xlabel="Time (s)", xlim=(start_s, stop_s))
    return panels[0].figure.figure  # the second step leads out of a subfigure


def _title(run: Run) -> str:
    metrics = run.metrics
    title = f"{run.model.label}: Pd {metrics.pd:.3f}, Pfa {metrics.pfa:.3f}"
    if metrics.undecided_busy + metrics.undecided_idle:
        title += f"; with undecided frames, {metrics.pd_overall:.3f} and {metrics.pfa_overall:.3f}"
    return title


def draw_primary(run: Run, ax: Axes, start_s: float, stop_s: float) -> None:
    channels = len(run.scenario.traffics)
    for channel in range(channels):
        periods = run.busy_periods_s(channel)
        periods = periods[(periods[:, 1] > start_s) & (periods[:, 0] < stop_s)]
        spans = np.column_stack([periods[:, 0], np.diff(periods)]).tolist()
        ax.broken_barh(
            spans,
            (channel - 0.4, 0.8),
            color=style.GREY,
            linewidth=0,
            label=None if channel else "primary busy",
        )
    ax.set(ylabel="Primary" if channels == 1 else "Channel", ylim=(-0.5, channels - 0.5))
    ax.set_yticks(range(0, channels, 1 + channels // 10) if channels > 1 else [])


def _errors(trace: xarray.Dataset) -> dict[str, tuple[np.ndarray, str, str]]:
    busy, decision, decided = (trace[name].values for name in ("busy", "decision", "decided"))
    clean = decided & ~trace["switched"].values
    return {
        "miss": (clean & busy & ~decision, style.RED, "x"),
        "false alarm": (clean & ~busy & decision, style.BLUE, "^"),
    }


def _unscored(trace: xarray.Dataset) -> dict[str, tuple[np.ndarray, str, str]]:
    """The kinds of frame without a score that the trace has."""
    retuning = trace["channel"].values == RETUNING
    kinds = {
        "undecided": (~trace["decided"].values & ~retuning, style.PINK, "s"),
        "hand-off": (retuning, style.ORANGE, "|"),
    }
    return {label: kind for label, kind in kinds.items() if kind[0].any()}


def draw_scores(trace: xarray.Dataset, ax: Axes) -> None:
    time = trace["time"].values
    busy = trace["busy"].values
    for chosen, label, colour, marker in (
        (busy, "while busy", style.DARK, "."),
        (~busy, "while idle", style.SKY, "+"),
    ):
        ax.plot(
            time[chosen], trace["score"][chosen], marker, color=colour, markersize=3.5, label=label
        )
    ax.plot(
        time,
        trace["threshold"],
        color=style.RED,
        linestyle="--",
        drawstyle="steps-mid",
        label="threshold",
    )
    ax.set_ylabel("Score")


def _decisions(trace: xarray.Dataset, ax: Axes) -> None:
    time = trace["time"].values
    decision = trace["decision"].values
    ax.plot(
        time, decision, color=style.GREY, drawstyle="steps-post", linewidth=0.7, label="decision"
    )
    for label, (chosen, colour, marker) in (_unscored(trace) | _errors(trace)).items():
        ax.plot(time[chosen], decision[chosen], marker, color=colour, markersize=4, label=label)
    ax.set(yticks=[0, 1], yticklabels=["idle", "busy"], ylim=(-0.3, 1.3), ylabel="Decision")


def transmissions_s(run: Run, rows: slice, channel: int | None = None) -> tuple[Any, Any]:
    """(start, length) of each transmission in these frames, and of its parts that collided."""
    time = run.airtime
    frames = run.frames
    sent = np.arange(len(frames.busy))[rows]
    sent = sent[~frames.decision[sent] & ((frames.channel[sent] == channel) | (channel is None))]
    spans = np.column_stack([time.start[sent], (time.clear + time.collided)[sent]])
    collisions = []
    periods = [timetable.periods(busy=True) for timetable in frames.timetables]
    for frame, (start, length) in zip(sent, spans, strict=True):
        if time.collided[frame]:
            busy = periods[frames.channel[frame]]
            near = slice(
                np.searchsorted(busy[:, 1], start), np.searchsorted(busy[:, 0], start + length)
            )
            collisions += [(a, b - a) for a, b in np.clip(busy[near], start, start + length)]
    return spans / TICKS_PER_S, np.reshape(collisions, (-1, 2)) / TICKS_PER_S


def _transmissions(run: Run, rows: slice, ax: Axes) -> None:
    spans, collisions = transmissions_s(run, rows)
    ax.broken_barh(spans, (0, 1), color=style.SKY, linewidth=0, label="transmitting")
    ax.broken_barh(collisions, (0, 1.6), color=style.RED, linewidth=0.5, label="collision")
    ax.set(yticks=[], ylim=(0, 1.7), ylabel="Secondaries")


def _in_bins(run: Run, trace: xarray.Dataset, panels: list[Axes]) -> None:
    starts = np.arange(_BINS) * trace.sizes["time"] // _BINS
    time = trace["time"].values[starts]
    frames = np.diff(starts, append=trace.sizes["time"])
    busy = trace["busy"].values
    score = trace["score"].values
    all_s = frames * run.scenario.frame_s * len(run.scenario.traffics)
    panels[0].fill_between(
        time,
        1 - style.binned(trace["idle_s"].values, starts) / all_s,
        step="post",
        color=style.GREY,
        label="primary busy",
    )
    panels[0].set(ylabel="Share\nof time", ylim=(0, 1))
    for chosen, label, colour, dashes in (
        (busy, "busy", style.DARK, "-"),
        (~busy, "idle", style.SKY, "-."),
    ):
        parts = [
            part[~np.isnan(part)] for part in np.split(np.where(chosen, score, np.nan), starts[1:])
        ]
        low, middle, high = np.transpose(
            [np.quantile(p, [0.1, 0.5, 0.9]) if len(p) else [np.nan] * 3 for p in parts]
        )
        panels[1].fill_between(time, low, high, step="post", color=colour, alpha=0.25, linewidth=0)
        panels[1].step(
            time,
            middle,
            where="post",
            color=colour,
            linestyle=dashes,
            label=f"{label}: median, 10–90 %",
        )
    threshold = np.fmax.reduceat(trace["threshold"].values, starts)
    panels[1].plot(time, threshold, "--", color=style.RED, label="threshold")
    panels[1].set_ylabel("Score")
    kinds = _errors(trace) | _unscored(trace)
    for dashes, (label, (chosen, colour, _)) in zip(
        ("-", ":", "--", "-."), kinds.items(), strict=False
    ):
        panels[2].step(
            time,
            style.binned(chosen, starts) / frames,
            dashes,
            where="post",
            color=colour,
            label=label,
        )
    panels[2].set(ylabel="Share of\nframes", ylim=(0, None))
    for name, label, colour in (
        ("transmit_s", "transmitting", style.SKY),
        ("collision_s", "collision", style.RED),
    ):
        share = style.binned(trace[name].values, starts) / (frames * run.scenario.frame_s)
        panels[3].fill_between(time, share, step="post", color=colour, linewidth=0, label=label)
    panels[3].set(ylabel="Share\nof time", ylim=(0, 1))


def _running_shares(run: Run, ax: Axes) -> None:
    time = run.airtime
    sends = ~run.frames.decision
    every = slice(None, None, 1 + len(sends) // _MOST_FRAMES)
    ends_s = np.arange(1, len(sends) + 1)[every] * ticks(run.scenario.frame_s) / TICKS_PER_S
    for part, whole, label, colour, dashes in (
        (time.clear, time.idle, "hole utilization", style.GREEN, "-"),
        (time.collided, time.busy, "interference", style.RED, "-."),
    ):
        total = np.cumsum(whole, dtype=float)[every]
        share = np.cumsum(part * sends)[every] / np.where(total > 0, total, np.nan)
        ax.plot(ends_s, share, color=colour, linestyle=dashes, label=label)
    ax.axhline(
        run.metrics.hole_utilization_perfect,
        color=style.GREEN,
        linestyle=":",
        label="with perfect sensing",
    )
    ax.set(ylabel="Share so far", ylim=(0, 1.02))
