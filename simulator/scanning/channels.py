"""The use of each channel of a plan."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from simulator.core.arrays import Int, Real, runs
from simulator.recordings.bands import holds
from simulator.scanning import deciding
from simulator.scanning.deciding import Settings
from simulator.scanning.detection import Verdicts
from simulator.scanning.parts import Part
from simulator.scanning.search.spectrograms import Spectrogram

MAX_CHANNELS = 100_000
_ROUNDING = 1e-6


class Use(NamedTuple):
    """What one channel carried. Times are on the scan's axis."""

    low_hz: float
    high_hz: float
    decided: int
    busy: int
    emissions: int
    on_time: float
    seen_time: float
    idle_spans: Real
    """The (start, stop) times of its runs of idle blocks."""
    by_detector: bool


def plan(wanted: list[tuple[float, float]], channel_hz: float | None, is_aligned: bool) -> Real:
    """The (low, high) of each whole channel in any of the bands."""
    if not channel_hz:
        return np.empty((0, 2))
    origin = wanted[0][0] if is_aligned else -channel_hz / 2
    spans = {
        (
            math.ceil((low - origin) / channel_hz - _ROUNDING),
            math.floor((high - origin) / channel_hz + _ROUNDING),
        )
        for low, high in wanted
    }
    count = sum(max(last - first, 0) for first, last in spans)
    if not 0 < count <= MAX_CHANNELS:
        low, high = wanted[0]
        raise ValueError(
            f"channel_hz: {count:,} channels of {channel_hz:,.10g} fit between {low:,.10g} and "
            f"{high:,.10g}, and a scan takes 1 to {MAX_CHANNELS:,}. They are centred on "
            "multiples of their width, unless band_hz says where they start"
        )
    numbers = np.unique(np.concatenate([np.arange(*span) for span in spans]))
    return origin + channel_hz * np.column_stack([numbers, numbers + 1])


def use(edges: Real, parts: list[Part], verdicts: list[Verdicts], settings: Settings) -> list[Use]:
    channels = [
        Use(low, high, 0, 0, 0, 0, 0, np.empty((0, 2)), False) for low, high in edges.tolist()
    ]
    for part, whole in zip(parts, verdicts, strict=True):
        seen = [index for index, x in enumerate(channels) if holds(part.band, x[:2])]
        bands = [channels[index][:2] for index in seen]
        for index, found in zip(seen, _verdicts(part, whole, bands, settings), strict=True):
            channels[index] = _with(channels[index], part, found)
    return channels


def _verdicts(
    part: Part, whole: Verdicts, bands: list[tuple[float, float]], settings: Settings
) -> Iterator[Verdicts]:
    if settings.detector and bands and isinstance(part.cells, Spectrogram):
        yield from deciding.detected(part, part.cells.recording, bands, settings, with_lines=True)
        return
    for band in bands:
        busy = part.touched(deciding.boxes_in(part, band, with_lines=True))
        is_known = ~part.unknown_in(band)
        yield Verdicts.of_emissions(busy, whole.decided & (busy | is_known))


def _with(channel: Use, part: Part, verdicts: Verdicts) -> Use:
    boxes = deciding.boxes_in(part, channel[:2], with_lines=True)
    spans = np.minimum(np.column_stack([boxes["start"], boxes["stop"]]), part.edges[-1])
    seen = part.time(runs(verdicts.decided) * part.samples)
    idle = part.time(runs(verdicts.decided & ~verdicts.decision) * part.samples)
    return channel._replace(
        decided=channel.decided + int(verdicts.decided.sum()),
        busy=channel.busy + int((verdicts.decision & verdicts.decided).sum()),
        emissions=channel.emissions + len(boxes),
        on_time=channel.on_time + _length(part.time(spans)),
        seen_time=channel.seen_time + _length(seen),
        idle_spans=np.vstack([channel.idle_spans, idle]),
        by_detector=channel.by_detector or verdicts.model is not None,
    )


def _length(spans: Real | Int) -> float:
    """That of the union of spans that are in order of their starts."""
    reached = np.maximum.accumulate(spans[:, 1])
    starts = np.maximum(spans[:, 0], np.append(-np.inf, reached[:-1]))
    return float((reached - starts).sum())
