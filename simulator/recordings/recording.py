"""A recording: samples, with what is known about them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from simulator.core.arrays import Complex, Int, Real
from simulator.core.models import tagged
from simulator.core.validation import Number, Positive, checked
from simulator.recordings.sources import Arrayed, Source, Stacked

_PIECE_VALUES = 2**19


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

    def __len__(self) -> int:
        return self.stop - self.start

    def __getitem__(self, stretch: slice) -> Recording:
        counted = isinstance(stretch, slice) and float not in map(
            type, (stretch.start, stretch.stop)
        )
        if not counted or stretch.step not in (None, 1):
            raise ValueError(f"{self.name}: take a stretch of samples, as in recording[:200_000]")
        start, stop, _ = stretch.indices(len(self))
        if stop <= start:
            raise ValueError(f"{self.name}: that stretch holds none of its {len(self):,} samples")
        labels = self.labels
        if labels is not None:
            labels = np.clip(labels - start, 0, stop - start)
            labels = labels[labels[:, 1] > labels[:, 0]]
        return replace(self, start=self.start + start, stop=self.start + stop, labels=labels)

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


def whole(source: Source, sample_rate_hz: float | None, center_hz: float | None) -> Recording:
    """All of `source`, once it is known to hold samples and only finite ones."""
    channels, samples = source.shape
    if not channels * samples:
        raise ValueError("it is empty: there are no samples in it")
    if "f" in getattr(source, "datatype", "f"):
        step = max(1, _PIECE_VALUES // channels)
        for start in range(0, samples, step):
            finite = np.isfinite(source.read(start, min(start + step, samples))).all(axis=0)
            if not finite.all():
                raise ValueError(
                    f"sample {start + finite.argmin():,} is NaN or infinite: "
                    "the data is damaged, or has another format"
                )
    return Recording(
        source,
        0,
        samples,
        checked("sample_rate_hz", sample_rate_hz, Positive | None),
        checked("center_hz", center_hz, Number | None),
    )


def from_array(
    iq: ArrayLike,
    sample_rate_hz: float | None = None,
    center_hz: float | None = None,
    labels: ArrayLike | None = None,
) -> Recording:
    """A recording of samples that are already in memory.

    Args:
        iq: Shape (samples,) or (channels, samples).
        sample_rate_hz: Samples per second.
        center_hz: The frequency that the receiver was tuned to.
        labels: The (start, stop) samples of each busy stretch.

    Example:
        >>> from_array(np.ones((2, 1000), complex), sample_rate_hz=250e3)
        <Recording the recording: 2 x 1,000 samples, 250,000 S/s>
    """
    array = np.array(iq, ndmin=2)
    if array.ndim != 2 or array.dtype.kind not in "iufc" or len(array) > array.shape[1] > 0:
        raise ValueError(f"iq: must be numbers of shape (channels, samples), not {array.shape}")
    try:
        recording = whole(Arrayed(array), sample_rate_hz, center_hz)
    except ValueError as error:
        raise ValueError(f"iq: {error}") from None
    return replace(
        recording, labels=None if labels is None else np.reshape(labels, (-1, 2)).astype(int)
    )


def combine(recordings: Sequence[Recording]) -> Recording:
    """One recording whose channels are cooperating users.

    Args:
        recordings: The users' recordings, of one length and rate.

    Example:
        >>> combine([from_array(np.ones(1000))] * 3).channels
        3
    """
    if not recordings:
        raise ValueError("recordings: give at least one")
    if len(recordings) == 1:
        return recordings[0]
    names = ", ".join(map(repr, recordings))
    if len({len(recording) for recording in recordings}) > 1:
        raise ValueError(f"{names} differ in length: align and slice them, as in recording[:n]")
    if len({recording.sample_rate_hz for recording in recordings}) > 1:
        raise ValueError(f"{names} differ in sample rate")
    labels = [recording.labels for recording in recordings if recording.labels is not None]
    first = recordings[0]
    return Recording(
        Stacked(tuple((recording.source, recording.start) for recording in recordings), len(first)),
        0,
        len(first),
        first.sample_rate_hz,
        first.center_hz,
        np.vstack(labels) if labels else None,
        tuple(file for recording in recordings for file in recording.files),
    )
