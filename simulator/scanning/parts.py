"""An unbroken stretch of a recording or a log: its blocks, and its emissions in real units."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from simulator.core.arrays import Array, Bool, Int, Real, from_db
from simulator.scanning.search.emissions import Emission, Search
from simulator.scanning.search.spectrograms import Cells

BOXES = np.dtype(
    [
        ("start", int),
        ("stop", int),
        ("low_hz", float),
        ("high_hz", float),
        ("snr_db", float),
        ("is_line", bool),
    ]
)
_PUMPS = 2
_SPILL = 0.15
"""The share by which an emission may overlap a band before it counts as in it."""


@dataclass(frozen=True, eq=False)
class Part:
    """What was searched, and what was found. Samples count from the part's start.

    Args:
        cells: Its spectrogram.
        search: What the search found in that.
        band: The (low, high) frequencies that were asked for.
        samples: The length of a block, which in a log is one sweep.
        blocks: How many whole ones it has.
        offset: Its first sample in the whole recording.
        start_time: The time of that sample.
    """

    cells: Cells
    search: Search
    band: tuple[float, float]
    samples: int
    blocks: int
    offset: int = 0
    start_time: float = 0

    def time(self, samples: Int) -> Real:
        """In seconds from the recording's start, or in samples if its rate is unknown."""
        return self.start_time + self.cells.time(samples)

    @property
    def edges(self) -> Int:
        """The first sample of each block, and the one after the last."""
        return np.arange(self.blocks + 1) * self.samples

    @cached_property
    def emissions(self) -> Array:
        return self._in_band(self.search.emissions)

    @cached_property
    def unknown(self) -> Array:
        return self._in_band(self.search.unknown)

    @cached_property
    def ringing(self) -> Bool:
        """The blocks that hold nothing but the receiver's ringing."""
        return self.touched(self._in_band(self.search.ringing)) & ~self.busy

    @cached_property
    def busy(self) -> Bool:
        """The blocks in which something is sent in the band. A steady line does not count."""
        return self.touched(reaching(self.emissions[~self.emissions["is_line"]], self.band))

    @cached_property
    def disturbed(self) -> Bool:
        """The blocks whose energy says little: the receiver rings, or a strong signal pumps it."""
        boxes = np.array([tuple(x) for x in self.search.emissions if not x.is_line], BOXES)
        is_strong = band_power(boxes) > _PUMPS * self.cells.columns
        return self.ringing | self.touched(boxes[is_strong])

    def unknown_in(self, band: tuple[float, float]) -> Bool:
        """The blocks in which the scan cannot tell for most of a band."""
        rows = self.rows(self.unknown)
        shares = np.maximum(shared_hz(self.unknown, band), 0) / (band[1] - band[0])
        return covered(rows[shares > 0.5], self.blocks)

    def rows(self, boxes: Array) -> Int:
        """The (first, after the last) block that each box touches."""
        rows = np.column_stack([boxes["start"] // self.samples, -(-boxes["stop"] // self.samples)])
        return np.minimum(rows, self.blocks)

    def touched(self, boxes: Array) -> Bool:
        return covered(self.rows(boxes), self.blocks)

    def _in_band(self, found: list[Emission]) -> Array:
        boxes = np.array(sorted(map(tuple, found)), BOXES)
        boxes["low_hz"], boxes["high_hz"] = self.cells.hz(boxes["low_hz"], boxes["high_hz"])
        return boxes[shared_hz(boxes, self.band) > 0]


def band_power(boxes: Array) -> Real:
    """The width of band whose noise has as much power as each box."""
    return from_db(boxes["snr_db"]) * (boxes["high_hz"] - boxes["low_hz"])


def shared_hz(boxes: Array, band: tuple[float, float]) -> Real:
    return np.minimum(boxes["high_hz"], band[1]) - np.maximum(boxes["low_hz"], band[0])


def reaching(boxes: Array, band: tuple[float, float]) -> Array:
    """The boxes that lie in a band, and do not merely spill over its edge."""
    narrower = np.minimum(boxes["high_hz"] - boxes["low_hz"], band[1] - band[0])
    return boxes[shared_hz(boxes, band) > _SPILL * narrower]


def covered(spans: Int, count: int) -> Bool:
    """Which of `count` places lie in any of the (start, stop) spans."""
    changes = np.zeros(count + 1, np.int32)
    np.add.at(changes, spans[:, 0], 1)
    np.add.at(changes, spans[:, 1], -1)
    return np.cumsum(changes[:-1], out=changes[:-1]) > 0
