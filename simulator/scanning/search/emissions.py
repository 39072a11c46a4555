"""The whole search, from cells to emissions in samples and columns."""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from simulator.core.arrays import Bool, Real, from_db, runs, to_db
from simulator.core.progress import progress
from simulator.scanning.search.boxes import Box
from simulator.scanning.search.doubts import doubt
from simulator.scanning.search.edges import Edges
from simulator.scanning.search.floor import Floor
from simulator.scanning.search.lines import LISTED, is_lone_spur
from simulator.scanning.search.merging import are_one_signal, are_pieces, bridged, joined, trains
from simulator.scanning.search.pulses import pulse_band, pulses
from simulator.scanning.search.pursuit import find_boxes
from simulator.scanning.search.shape import mean_of
from simulator.scanning.search.spectrograms import Cells, Spectrogram
from simulator.scanning.search.splatter import without_ringing, without_splatter
from simulator.scanning.search.surveying import learn_floor, survey, with_level_of

_SEGMENT_CELLS = 2**21
_LEAST_SEGMENT = 64
_LEAST_ROWS = 4
_IMPULSE = 8
"""Anything shorter, in samples, is an impulse of noise."""


class Emission(NamedTuple):
    """In samples or sweeps, and in columns."""

    start: int
    stop: int
    low: float
    high: float
    snr_db: float = np.nan
    is_line: bool = False


@dataclass(frozen=True)
class Search:
    """What the search found in one unbroken recording.

    Args:
        reason: Why it cannot tell signal from floor, or None.
        floor: What the emissions stand on.
        spectrum: The mean power in each column, in the floor's units.
        emissions: The transmissions, and the steady lines.
        unknown: Where splatter or the receiver's filter could hide another one.
        ringing: Where the receiver rings near DC.
    """

    reason: str | None
    floor: Floor | None = None
    spectrum: Real | None = None
    emissions: list[Emission] = field(default_factory=list)
    unknown: list[Emission] = field(default_factory=list)
    ringing: list[Emission] = field(default_factory=list)


def search(cells: Cells, quiet: Cells | None = None, is_vouched: bool = False) -> Search:
    """The emissions in `cells`, over their own floor or that of `quiet`.

    If `quiet` `is_vouched`, even what looks like a steady signal in it is floor.
    """
    is_samples = isinstance(cells, Spectrogram)
    if min(cells.rows, (quiet or cells).rows) < (_LEAST_ROWS if is_samples else 1):
        return Search("it is too short to show a floor")
    surveyed = survey(cells)
    if not (surveyed > 0).any():
        return Search("one of its receivers wrote zeros, or next to nothing else, throughout")
    floor, idle = learn_floor(surveyed, cells)
    spectrum = mean_of(surveyed)
    if quiet:
        floor = with_level_of(quiet, floor, is_vouched)
    elif isinstance(cells, Spectrogram) and (reason := doubt(surveyed, idle, floor, cells)):
        return Search(reason, floor, spectrum)
    del idle
    boxes, unsure = _boxes(cells, floor, surveyed if len(surveyed) == cells.rows else None)
    if isinstance(cells, Spectrogram):
        found = _in_samples(boxes, cells, floor, spectrum)
    else:
        emissions = [Emission(b.start, b.stop, b.low, b.high, to_db(b.level)) for b in boxes]
        found = Search(
            None, floor, spectrum, emissions + _lines(floor, cells.rows), _missing(cells)
        )
    found.unknown.extend(_coarse(box, cells) for box in unsure)
    return found


def _boxes(cells: Cells, floor: Floor, whole: Real | None) -> tuple[list[Box], list[Box]]:
    """And the places where a pumped floor or a skirt could hide one.

    It goes a segment at a time, so that memory does not grow with the recording.
    """
    count = -(-cells.rows // max(_SEGMENT_CELLS // cells.columns, _LEAST_SEGMENT))
    cuts = (np.arange(count + 1) * cells.rows // count).tolist()
    boxes = []
    unsure = []
    for start, stop in progress(pairwise(cuts), count, "Searching"):
        levels = floor.levels(cells.read(start, stop) if whole is None else whole[start:stop])
        found, hiding = find_boxes(levels.cells, floor.tiles, floor.trust, cells)
        unsure += [Box(x.start + start, x.stop + start, x.low, x.high) for x in hiding]
        for box in found:
            if 2 * np.count_nonzero(box.level > levels.margins[box.start : box.stop]) > box.rows:
                box.start += start
                box.stop += start
                boxes.append(box)
        for first, last in (runs(levels.is_doubtful) + start).tolist():
            unsure.append(Box(first, last, 0, cells.columns))
    return joined(boxes, are_one_signal if cells.has_splatter else are_pieces), unsure


def _coarse(box: Box, cells: Cells) -> Emission:
    """With its ends where its rows' are, and no closer look at the samples."""
    start, stop = (row * cells.hop + cells.hop // 2 for row in (box.start, box.stop))
    return Emission(start * (box.start > 0), stop, box.low, box.high)


def _in_samples(boxes: list[Box], spectrogram: Spectrogram, floor: Floor, spectrum: Real) -> Search:
    columns = spectrogram.columns
    length = len(spectrogram.recording)
    splatter = []
    count = len(boxes) + 1
    while len(boxes) < count:  # what has been joined shows more of its splatter
        count = len(boxes)
        boxes, doubtful = without_splatter(boxes, spectrogram)
        boxes = trains(joined(boxes, are_one_signal), columns)
        splatter += doubtful
    boxes = bridged(boxes)
    boxes, ringing = without_ringing(boxes, spectrogram.dc or 0, columns)
    edges = Edges(spectrogram, floor)
    emissions = []
    unknown = [Emission(0, length, low, high) for low, high in runs(floor.deaf).tolist()]
    for box in boxes:
        is_line = is_lone_spur(box, floor, spectrogram)
        if is_line and box.level < LISTED and box.columns <= spectrogram.line_columns + 1:
            continue
        start, stop = edges.of(box)
        if stop - start < _IMPULSE:
            continue
        # The window widens what is far above the floor.
        spill = min(np.log10(1 + box.level) / 2, 1, (box.columns - 2) / 2) if box.columns > 2 else 0
        level = box.energy * spectrogram.hop / (stop - start) / (box.columns - 2 * spill)
        low, high = box.low + spill * (box.low > 0), box.high - spill * (box.high < columns)
        emissions.append(Emission(start, stop, low, high, to_db(level), is_line))
        if box.unknown != (box.low, box.high):
            unknown.append(Emission(start, stop, *box.unknown))

    unknown += [_coarse(box, spectrogram) for box in splatter + ringing]
    emissions += _pulses(spectrogram, floor, emissions)
    emissions += _lines(floor, length)
    return Search(
        None, floor, spectrum, emissions, unknown, [_coarse(x, spectrogram) for x in ringing]
    )


def _pulses(spectrogram: Spectrogram, floor: Floor, known: list[Emission]) -> list[Emission]:
    """Those that are not part of a known emission with enough power to cause them."""
    hop = spectrogram.hop
    covered: Bool = np.zeros(spectrogram.rows + 3, bool)
    for start, stop, low, high, snr_db, _ in known:
        if from_db(snr_db) * (high - low) > spectrogram.columns / 2:
            covered[max(start // hop - 1, 0) : stop // hop + 2] = True
    found = []
    for start, stop in pulses(spectrogram, covered):
        low, high, level = pulse_band(spectrogram, floor, start, stop)
        if level > 1:
            found.append(Emission(start, stop, low, high, to_db(level)))
    return found


def _missing(cells: Cells) -> list[Emission]:
    """The bins of each sweep that have no value."""
    step = max(_SEGMENT_CELLS // cells.columns, 1)
    found = []
    for first in range(0, cells.rows, step):
        missing = np.isnan(cells.read(first, min(first + step, cells.rows)))
        for row in np.flatnonzero(missing.any(axis=1)).tolist():
            found += [
                Emission(first + row, first + row + 1, *x) for x in runs(missing[row]).tolist()
            ]
    return found


def _lines(floor: Floor, length: int) -> list[Emission]:
    listed = (line for line in floor.lines if line.peak > LISTED)
    return [Emission(0, length, x.low, x.high, to_db(x.level), True) for x in listed]
