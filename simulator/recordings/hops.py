"""From the hops that a sweeping receiver logs one by one, to sweeps on one axis of frequency."""

from __future__ import annotations

from array import array
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from simulator.core.arrays import Bool, Int, Real, to_db
from simulator.recordings.power_log import PowerLog

MAX_CELLS = 2**28
_ROUNDING_HZ = 2.5
"""Tools round a hop's edges to whole hertz, so hops this close together touch."""
_HOUR_S = 3600
_CLOCK_CORRECTION_S = 2


@dataclass
class Hop:
    """One tuning of the receiver, with the levels of every visit to it."""

    low_hz: float
    step_hz: float
    power_db: Real
    """(visits, bins)."""

    @property
    def high_hz(self) -> float:
        return self.low_hz + self.step_hz * self.power_db.shape[1]


@dataclass
class Visits:
    """The log's entries in order: the index of the hop, the time, and the line in the file."""

    hop: array[int] = field(default_factory=lambda: array("i"))
    time_s: array[float] = field(default_factory=lambda: array("d"))
    line: array[int] = field(default_factory=lambda: array("i"))

    def add(self, hop: int, time_s: float, line: int) -> None:
        self.hop.append(hop)
        self.time_s.append(time_s)
        self.line.append(line)


def assembled(hops: list[Hop], visits: Visits, entry: str = "line") -> PowerLog:
    """The log that these visits make. Refusals call a place in the file an `entry`."""
    if not hops:
        raise ValueError("it is empty or truncated: there is no whole hop in it")
    order = np.array(visits.hop)
    time_s = _steady(np.array(visits.time_s), visits.line, entry)
    rising = sorted(range(len(hops)), key=lambda index: hops[index].low_hz)
    begins = _sweep_begins(order, time_s, rising[0])
    sweep_of_visit = np.cumsum(begins) - 1
    by_hop = np.argsort(order, kind="stable")
    sweeps_of_hop = np.split(sweep_of_visit[by_hop], np.cumsum(np.bincount(order))[:-1])
    shares = _shares([hops[index] for index in rising])
    low_hz = np.concatenate([edges[:-1] for _, edges in shares])
    high_hz = np.concatenate([edges[1:] for _, edges in shares])
    shape = (int(begins.sum()), len(low_hz))
    if shape[0] * shape[1] > MAX_CELLS:
        raise ValueError(
            f"its {shape[0]:,} sweeps of {shape[1]:,} bins exceed {MAX_CELLS:,} levels: split it"
        )
    power_db = np.full(shape, np.nan, np.float32)
    column = 0
    for index, (bins, edges) in zip(rising, shares, strict=True):
        stop = column + len(edges) - 1
        power_db[sweeps_of_hop[index], column:stop] = hops[index].power_db[:, bins]
        column = stop
    power_db[np.isinf(power_db)] = np.nan
    # soapy_power does not say when it writes powers. In dB, noise never stays between 0 and 1.
    if not (power_db < 0).any() and ((power_db > 0) & (power_db < 1)).sum() > (power_db >= 1).sum():
        power_db = to_db(np.where(power_db > 0, power_db, np.nan))
    place_in_hop = np.concatenate([np.arange(bins.start, bins.stop) for bins, _ in shares])
    return PowerLog(power_db, low_hz, high_hz, _spread(time_s[begins]), place_in_hop=place_in_hop)


def _steady(time_s: Real, lines: array[int], entry: str) -> Real:
    """Seconds from the first visit, on a clock that never runs backwards."""
    time_s = time_s - time_s[0]
    steps = np.diff(time_s)
    back = np.flatnonzero(steps < -_CLOCK_CORRECTION_S)
    longest = steps.max(initial=0) + _CLOCK_CORRECTION_S
    for index in back:
        # The tools write local time, which goes back an hour when summer time ends.
        if len(back) > 1 or not 0 <= steps[index] + _HOUR_S <= min(longest, _HOUR_S / 2):
            raise ValueError(
                f"{entry} {lines[index + 1]:,} is {-steps[index]:,g} s earlier than the one "
                "before it: sort the log by date and time"
            )
        time_s[index + 1 :] += _HOUR_S
    return np.maximum.accumulate(time_s)


def _sweep_begins(order: Int, time_s: Real, lowest: int) -> Bool:
    """Which visits begin a sweep. One always begins where a hop would come a second time.

    That alone would stay out of step after a missing hop. So a new timestamp, or else the lowest
    hop, begins a sweep too, if the log's sweeps turn out to begin that way.
    """
    fewest = _at_repeats(order, np.zeros(len(order), bool))
    most = 1.1 * fewest.sum()
    for marks in (np.diff(time_s, prepend=0) > 0, order == lowest):
        if 0 < marks.sum() <= most:
            begins = _at_repeats(order, marks)
            if begins.sum() <= most:
                return begins
    return fewest


def _at_repeats(order: Int, marks: Bool) -> Bool:
    begins = marks.copy()
    begins[0] = True
    seen: set[int] = set()
    for visit, (hop, is_marked) in enumerate(zip(order.tolist(), marks.tolist(), strict=True)):
        if is_marked or hop in seen:
            begins[visit] = True
            seen.clear()
        seen.add(hop)
    return begins


def _shares(hops: list[Hop]) -> list[tuple[slice, Real]]:
    """The bins that each of the rising hops contributes, and their edges.

    Hops that overlap meet in the middle, since a receiver is weakest at the ends of its band.
    """
    seams = [np.nan]
    for lower, upper in pairwise(hops):
        if upper.low_hz <= lower.low_hz or upper.high_hz <= lower.high_hz:
            raise ValueError(
                f"its hops from {lower.low_hz:,.0f} to {lower.high_hz:,.0f} Hz and from "
                f"{upper.low_hz:,.0f} to {upper.high_hz:,.0f} Hz lie within one another: "
                "give each run with other settings a file of its own"
            )
        touch = upper.low_hz - lower.high_hz <= _ROUNDING_HZ
        seams.append((lower.high_hz + upper.low_hz) / 2 if touch else np.nan)
    shares = []
    for hop, (below, above) in zip(hops, pairwise([*seams, np.nan]), strict=True):
        edges = hop.low_hz + hop.step_hz * np.arange(hop.power_db.shape[1] + 1)
        centers = edges[:-1] + hop.step_hz / 2
        start = np.count_nonzero(centers < below)
        stop = len(centers) - np.count_nonzero(centers >= above)
        edges = edges[start : stop + 1]
        edges[0] = edges[0] if np.isnan(below) else below
        edges[-1] = edges[-1] if np.isnan(above) else above
        shares.append((slice(start, stop), edges))
    return shares


def _spread(time_s: Real) -> Real:
    """Strictly rising times: sweeps that share a timestamp divide its tick evenly."""
    stamps, firsts, counts = np.unique(time_s, return_index=True, return_counts=True)
    steps = np.diff(stamps)
    tick = np.median(steps) if len(steps) else 1.0
    # A pause is longer than a tick, and the last tick may have been cut short.
    spacing = np.append(np.minimum(steps, tick), tick) / counts
    spacing[-1] = tick / counts[-2:].max()
    place = np.arange(len(time_s)) - np.repeat(firsts, counts)
    return time_s + place * np.repeat(spacing, counts)
