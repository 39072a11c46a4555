"""A recording: samples, with what is known about them."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from simulator.core.arrays import Complex, Int, Real
from simulator.core.models import tagged
from simulator.core.validation import Number, Positive, checked
from simulator.recordings.sources import Arrayed, Source, require_finite

_PIECE_VALUES = 2**19


class Capture(NamedTuple):
    """Where an unbroken stretch of one centre begins."""

    start: int
    center_hz: float | None
    lost: int = 0
    """How many samples went unrecorded in all the gaps before it."""


@tagged("recordings.Recording")
@dataclass(frozen=True, eq=False, repr=False)
class Recording:
    """Samples, with what is known about them. Slice it in samples, as in `recording[:200_000]`.

    Args:
        source: Where the samples lie.
        start: The first sample of the source that it covers.
        stop: The one after its last.
        sample_rate_hz: Samples per second, if known.
        center_hz: The frequency that the receiver was tuned to, if known.
        labels: The (start, stop) samples that the file marks as busy, or None if it marks nothing.
        files: The files that it was read from.
        label_bands_hz: The (low, high) edges of each label, or NaN where it states none. They are
            absolute where the centre is known.
        captures: The source's unbroken stretches, if it retunes or has gaps. See `parts`.
        epoch_ns: When the source's first sample was taken, in nanoseconds since 1970, if known.

    Example:
        >>> from_array(np.ones(1000, complex), sample_rate_hz=1e6)[200:].iq.shape
        (1, 800)
    """

    source: Source
    start: int
    stop: int
    sample_rate_hz: float | None = None
    center_hz: float | None = None
    labels: Int | None = None
    files: tuple[Path, ...] = ()
    label_bands_hz: Real | None = None
    captures: tuple[Capture, ...] = ()
    epoch_ns: int | None = None

    def __post_init__(self) -> None:
        bands = self.label_bands_hz
        if self.labels is None:
            bands = None
        elif bands is None or len(bands) != len(self.labels):
            bands = np.full((len(self.labels), 2), np.nan)
        object.__setattr__(self, "label_bands_hz", bands)

    @cached_property
    def iq(self) -> Complex:
        """All samples, (channels, samples)."""
        return np.ascontiguousarray(self.source.read(self.start, self.stop))

    @property
    def channels(self) -> int:
        """How many receivers it holds."""
        return self.source.shape[0]

    @property
    def name(self) -> str:
        """Its file's name."""
        return self.files[0].name if self.files else "the recording"

    @property
    def label(self) -> str:
        """Its name, with the slice that it covers."""
        is_whole = len(self) == self.source.shape[1]
        return self.name if is_whole else f"{self.name}[{self.start}:{self.stop}]"

    @property
    def identity(self) -> tuple[object, ...]:
        """All that its samples depend on."""
        return self.source, self.start, self.stop, self.sample_rate_hz

    @property
    def start_s(self) -> float:
        """Seconds from the source's first sample to its own, gaps included. NaN without a rate."""
        elapsed = self.start + self._capture_at(self.start).lost
        return elapsed / (self.sample_rate_hz or math.nan)

    @property
    def parts(self) -> list[Recording]:
        """Its unbroken stretches of one centre, in order. Most recordings are one part."""
        starts = [capture.start for capture in self.own_captures]
        if len(starts) == 1:
            return [self]
        return [self[start:stop] for start, stop in pairwise([*starts, len(self)])]

    @property
    def own_captures(self) -> tuple[Capture, ...]:
        """The capture of each part, with samples counted from this recording's start."""
        lost_before = self._capture_at(self.start).lost
        later = [
            Capture(capture.start - self.start, capture.center_hz, capture.lost - lost_before)
            for capture in self.captures
            if self.start < capture.start < self.stop
        ]
        return Capture(0, self.center_hz), *later

    @property
    def own_epoch_ns(self) -> int | None:
        """When its first sample was taken, in nanoseconds since 1970, if that is known."""
        if self.epoch_ns is None or not self.start:
            return self.epoch_ns
        return self.epoch_ns + round(self.start_s * 1e9) if self.sample_rate_hz else None

    def _capture_at(self, sample: int) -> Capture:
        if not self.captures:
            return Capture(0, self.center_hz)
        after = bisect_right(self.captures, sample, key=lambda capture: capture.start)
        return self.captures[after - 1]

    def __len__(self) -> int:
        return self.stop - self.start

    def __getitem__(self, stretch: slice) -> Recording:
        start, stop = bounds(stretch, len(self), self.name, "samples", "recording[:200_000]")
        labels = self.labels
        bands = self.label_bands_hz
        if labels is not None and bands is not None:
            labels = np.clip(labels - start, 0, stop - start)
            inside = labels[:, 1] > labels[:, 0]
            labels = labels[inside]
            bands = bands[inside]
        return replace(
            self,
            start=self.start + start,
            stop=self.start + stop,
            center_hz=self._capture_at(self.start + start).center_hz,
            labels=labels,
            label_bands_hz=bands,
        )

    def __repr__(self) -> str:
        rate = f"{self.sample_rate_hz:,.0f} S/s" if self.sample_rate_hz else "unknown rate"
        return f"<Recording {self.name}: {self.channels} x {len(self):,} samples, {rate}>"

    def blocks(self, samples: int) -> Iterator[Complex]:
        """Every whole block of `samples`, a few at a time: (blocks, channels, samples)."""
        step = samples * self.blocks_at_once(samples)
        end = self.start + len(self) // samples * samples
        for start in range(self.start, end, step):
            piece = self.source.read(start, min(start + step, end))
            yield np.ascontiguousarray(piece.reshape(len(piece), -1, samples).swapaxes(0, 1))

    def blocks_at_once(self, samples: int) -> int:
        """How many blocks of so many samples `blocks` yields at a time."""
        return max(1, _PIECE_VALUES // (samples * self.channels))

    def labelled_share(self, samples: int) -> Real:
        """The share of each whole block that the labels mark as busy."""
        edges = np.arange(len(self) // samples + 1) * samples
        if self.labels is None or not len(self.labels):
            return np.zeros(len(edges) - 1)
        starts, stops = self.labels[np.argsort(self.labels[:, 0])].T
        stops = np.maximum.accumulate(stops)
        starts = np.maximum(starts, np.append(0, stops[:-1]))
        covered = np.cumsum(stops - starts)
        corners = np.column_stack([covered - (stops - starts), covered]).ravel()
        return (
            np.diff(np.interp(edges, np.column_stack([starts, stops]).ravel(), corners)) / samples
        )


def bounds(stretch: slice, length: int, name: str, unit: str, example: str) -> tuple[int, int]:
    """The start and stop of a slice, which must be unbroken and not empty."""
    counted = isinstance(stretch, slice) and float not in map(type, (stretch.start, stretch.stop))
    if not counted or stretch.step not in (None, 1):
        raise ValueError(f"{name}: take a stretch of {unit}, as in {example}")
    start, stop, _ = stretch.indices(length)
    if stop <= start:
        raise ValueError(f"{name}: that stretch holds none of its {length:,} {unit}")
    return start, stop


def whole(
    source: Source, sample_rate_hz: float | None = None, center_hz: float | None = None
) -> Recording:
    """All of `source`."""
    return Recording(source, 0, source.shape[1], sample_rate_hz, center_hz)


def validated(recording: Recording) -> Recording:
    """The recording, once it is known to hold only finite samples at a possible rate and centre."""
    if not recording.channels * len(recording):
        raise ValueError("it is empty: there are no samples in it")
    rate = checked("sample_rate_hz", recording.sample_rate_hz, Positive | None)
    center = checked("center_hz", recording.center_hz, Number | None)
    require_finite(recording.source)
    return replace(recording, sample_rate_hz=rate, center_hz=center)


def centered(recording: Recording, center_hz: float | None) -> Recording:
    """The same samples at another centre. Later captures and the labels' bands move with it."""
    center_hz = checked("center_hz", center_hz, Number | None)
    if center_hz is None:
        return recording
    shift = center_hz - (recording.center_hz or 0)
    bands = recording.label_bands_hz
    captures = [x._replace(center_hz=(x.center_hz or 0) + shift) for x in recording.captures]
    return replace(
        recording,
        center_hz=center_hz,
        label_bands_hz=None if bands is None else bands + shift,
        captures=tuple(captures),
    )


def from_array(
    iq: ArrayLike,
    sample_rate_hz: float | None = None,
    center_hz: float | None = None,
    labels: ArrayLike | None = None,
    label_bands_hz: ArrayLike | None = None,
) -> Recording:
    """A recording of samples that are already in memory.

    Args:
        iq: Shape (samples,) or (channels, samples).
        sample_rate_hz: Samples per second.
        center_hz: The frequency that the receiver was tuned to.
        labels: The (start, stop) samples of each busy stretch.
        label_bands_hz: The (low, high) edges of each label, or NaN where they are unknown.

    Example:
        >>> from_array(np.ones((2, 1000), complex), sample_rate_hz=250e3)
        <Recording the recording: 2 x 1,000 samples, 250,000 S/s>
    """
    array = np.array(iq, ndmin=2)
    if array.ndim != 2 or array.dtype.kind not in "iufc" or len(array) > array.shape[1] > 0:
        raise ValueError(f"iq: must be numbers of shape (channels, samples), not {array.shape}")
    try:
        recording = validated(whole(Arrayed(array), sample_rate_hz, center_hz))
    except ValueError as error:
        raise ValueError(f"iq: {error}") from None
    spans = None if labels is None else np.reshape(labels, (-1, 2)).astype(int)
    bands = None if label_bands_hz is None else np.array(label_bands_hz, float, ndmin=2)
    if bands is not None and (spans is None or bands.size != spans.size):
        raise ValueError("label_bands_hz: give one (low, high) for each of the labels")
    if bands is not None:
        bands = bands.reshape(-1, 2)
    return replace(recording, labels=spans, label_bands_hz=bands)
