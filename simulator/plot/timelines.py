"""A run over time. Long runs are drawn as shares in bins, so that they stay readable."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from simulator.events.clock import TICKS_PER_S
from simulator.events.tuning import ASLEEP, RETUNING
from simulator.plot import legends, style
from simulator.studies.simulation import Run

PANEL_HEIGHTS = (0.8, 2.4, 1.1, 1, 1.6)
_MOST_FRAMES = 2500
_BINS = 250


def timeline(
    run: Run,
    ax: Sequence[Axes] | None = None,
    start_s: float = 0,
    stop_s: float | None = None,
    group: int = 0,
) -> Figure:
    """Primary, score, decisions, transmissions and running shares, as a figure of five panels.

    Beyond 2,500 frames they are drawn as shares in bins.

    Args:
        run: The result of `simulate`.
        ax: Five axes to draw in. By default a new figure is made.
        start_s: The first second to show.
        stop_s: The last. By default that is the run's end.
        group: Whose scores, decisions and transmissions, if there are several groups.

    Example:
        >>> import simulator as sim
        >>> run = sim.simulate(sim.Scenario(detector="energy"), duration_s=5)
        >>> len(timeline(run).axes)
        5
    """
    require_run(run)
    stop_s = run.duration_s if stop_s is None else min(stop_s, run.duration_s)
    trace = between(of_group(run, group), run, start_s, stop_s)
    if ax is None:
        figure = style.figure((11, 7.5))
        ax = figure.subplots(5, sharex=True, height_ratios=PANEL_HEIGHTS).tolist()
        figure.suptitle(
            style.literal(_title(run) + f"; group {group} shown" * run.scenario.has_groups)
        )
    elif np.shape(ax) != (5,):  # type: ignore[arg-type]
        raise ValueError("ax: the timeline needs five axes, as from plt.subplots(5, sharex=True)")
    panels = list(ax)
    if trace.sizes["time"] > _MOST_FRAMES:
        _in_bins(run, trace, panels)
    else:
        draw_primary(run, panels[0], start_s, stop_s)
        draw_scores(trace, panels[1])
        _decisions(trace, panels[2])
        _transmissions(run, trace, panels[3])
    _running_shares(run, panels[4])
    panels[4].set_xlabel("Time (s)")
    for panel in panels:
        panel.set_xlim(start_s, stop_s)
        legends.beside(panel)
    return panels[0].figure.figure  # the second step leads out of a subfigure


def require_run(run: Any) -> None:
    if not isinstance(run, Run):
        raise ValueError(f"run: must be the result of simulate, not a {type(run).__name__}")


def of_group(run: Run, group: int) -> xarray.Dataset:
    """One group's trace, with the tick at which each frame's sending could start."""
    starts = run.log.groups["start"]
    if not 0 <= group < starts.shape[1]:
        raise ValueError(f"group: there are {starts.shape[1]}, counted from 0")
    trace = run.trace.isel(group=group, missing_dims="ignore")
    return trace.assign(start=("time", starts[:, group]))


def between(table: xarray.Dataset, run: Run, start_s: float, stop_s: float) -> xarray.Dataset:
    """The rows whose frames lie at least partly between these times."""
    row_s = run.scenario.frame_s * table.attrs["every_frames"]
    rows = slice(max(0, int(start_s / row_s)), max(0, int(np.ceil(stop_s / row_s - 1e-6))))
    table = table.isel(time=rows)
    if not table.sizes["time"]:
        raise ValueError(f"start_s: {start_s:g} to {stop_s:g} s holds no frame of the run")
    return table


def _title(run: Run) -> str:
    metrics = run.metrics
    title = f"{run.label}: Pd {metrics.pd:.3f}, Pfa {metrics.pfa:.3f}"
    if metrics.undecided_busy + metrics.undecided_idle:
        title += f"; with undecided frames, {metrics.pd_overall:.3f} and {metrics.pfa_overall:.3f}"
    return title


def draw_primary(run: Run, ax: Axes, start_s: float, stop_s: float) -> None:
    channels = run.scenario.channels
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
    exposed = trace["exposed"].values
    errors = {
        "miss": (clean & busy & ~decision, style.RED, "x"),
        "false alarm": (clean & ~busy & ~exposed & decision, style.BLUE, "^"),
    }
    if exposed.any():
        errors["exposed"] = (clean & exposed & decision, style.DARK, "v")
    return errors


def _unscored(trace: xarray.Dataset) -> dict[str, tuple[np.ndarray, str, str]]:
    """The kinds of frame without a score that the trace has."""
    channel = trace["channel"].values
    kinds = {
        "undecided": (~trace["decided"].values & (channel >= 0), style.PINK, "s"),
        "hand-off": (channel == RETUNING, style.ORANGE, "|"),
        "asleep": (channel == ASLEEP, style.GREEN, "_"),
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


def transmissions_s(run: Run, trace: xarray.Dataset) -> tuple[Any, Any]:
    """(start, length) of each transmission in a group's trace, and of its parts that did harm."""
    sent = trace.isel(time=trace["transmit_s"].values > 0)
    spans = np.column_stack([sent["start"].values / TICKS_PER_S, sent["transmit_s"].values])
    harmful = sent["collision_s"].values > 0
    channels = sent["channel"].values[harmful]
    periods = {channel: run.busy_periods_s(channel) for channel in np.unique(channels).tolist()}
    collisions = []
    for channel, (start, length) in zip(channels.tolist(), spans[harmful], strict=True):
        busy = periods[channel]
        near = slice(busy[:, 1].searchsorted(start), busy[:, 0].searchsorted(start + length))
        collisions += [(a, b - a) for a, b in np.clip(busy[near], start, start + length)]
    return spans, np.reshape(collisions, (-1, 2))


def _transmissions(run: Run, trace: xarray.Dataset, ax: Axes) -> None:
    spans, collisions = transmissions_s(run, trace)
    ax.broken_barh(spans, (0, 1), color=style.SKY, linewidth=0, label="transmitting")
    ax.broken_barh(collisions, (0, 1.6), color=style.HARM, linewidth=0.5, label="harming a primary")
    ax.set(yticks=[], ylim=(0, 1.7), ylabel="Users")


def _in_bins(run: Run, trace: xarray.Dataset, panels: list[Axes]) -> None:
    starts = np.arange(_BINS) * trace.sizes["time"] // _BINS
    time = trace["time"].values[starts]
    frames = np.diff(starts, append=trace.sizes["time"])
    busy = trace["busy"].values
    score = trace["score"].values
    all_s = frames * run.scenario.frame_s * run.scenario.channels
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
        itertools.cycle(("-", ":", "--", "-.")), kinds.items(), strict=False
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
        ("collision_s", "harming a primary", style.HARM),
    ):
        share = style.binned(trace[name].values, starts) / (frames * run.scenario.frame_s)
        panels[3].fill_between(time, share, step="post", color=colour, linewidth=0, label=label)
    panels[3].set(ylabel="Share\nof time", ylim=(0, 1))


def _running_shares(run: Run, ax: Axes) -> None:
    """Of the whole network."""
    frames = run.log.frames
    scenario = run.scenario
    idle = scenario.users * scenario.channels * scenario.schedule.frame_ticks - frames["busy"]
    every = slice(None, None, 1 + len(idle) // _MOST_FRAMES)
    ends_s = (1 + np.arange(len(idle))[every] * run.log.group_stride) * scenario.frame_s
    for part, whole, label, colour, dashes in (
        (frames["used"], idle, "hole utilization", style.GREEN, "-"),
        (frames["harmed"], frames["busy"], "interference", style.RED, "-."),
    ):
        total = np.cumsum(whole)[every]
        share = np.cumsum(part)[every] / np.where(total > 0, total, np.nan)
        ax.plot(ends_s, share, color=colour, linestyle=dashes, label=label)
    perfect = run.metrics.hole_utilization_perfect
    if not np.isnan(perfect):
        ax.axhline(perfect, color=style.GREEN, linestyle=":", label="with perfect sensing")
    ax.set(ylabel="Share so far", ylim=(0, 1.02))
