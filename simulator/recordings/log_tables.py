"""The table that rtl_power, hackrf_sweep and soapy_power write, with a line for each hop.

Its columns are the date, the time, Hz low, Hz high, Hz step, the samples, and then the levels.
"""

from __future__ import annotations

import csv
import io
import math
import re
from array import array
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from simulator.recordings import log_cells
from simulator.recordings.hops import Hop, Visits, assembled
from simulator.recordings.power_log import PowerLog

_FIRST_LEVEL = 6
_SPARE_CELLS = 3
"""rtl_power repeats its last level, and when it crops may log two more bins than it states."""
_LOST_DIGITS = "If a spreadsheet rounded the frequencies or split the numbers, use the original log"


class Layout(NamedTuple):
    delimiter: str
    first_line: int
    """Counted from 1. The lines above it are titles and headers."""
    first_column: int


def layout_of(head: str) -> Layout | None:
    """Where the table begins in the start of a text, or None if there is none."""
    for line_number, line in enumerate(head.splitlines(), 1):
        for delimiter in ";\t,|":
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            # A spreadsheet or pandas may have added a column in front.
            for column in range(min(3, len(cells) - _FIRST_LEVEL)):
                if _is_hop(cells[column:]):
                    return Layout(delimiter, line_number, column)
    return None


def _is_hop(cells: list[str]) -> bool:
    has_time = bool(re.match(r"\s*\d+:\d", cells[1]))
    return has_time and all(re.match(r"\s*\d", cell) for cell in cells[2:5])


class _Tuning:
    """The lines of one hop, each padded to the same number of levels."""

    def __init__(self, index: int, low_hz: float, high_hz: float, step_hz: float) -> None:
        span = high_hz - low_hz
        stated = f"{low_hz:,.0f} to {high_hz:,.0f} Hz in steps of {step_hz:,.2f}"
        if not 0 < step_hz <= 2 * span < math.inf:
            raise ValueError(f"{stated} is no band. {_LOST_DIGITS}")
        self.bins = max(1, round(span / step_hz))
        # The edges are rounded to 1 Hz, and the step to 0.01 Hz or by a spreadsheet to 1 Hz.
        if abs(span - self.bins * step_hz) > 2 + self.bins * (0.5 if step_hz % 1 == 0 else 0.05):
            raise ValueError(f"{stated} is no whole number of bins. {_LOST_DIGITS}")
        self.index = index
        self.center_hz = (low_hz + high_hz) / 2
        self.step_hz = span / self.bins
        self.width = self.bins + _SPARE_CELLS
        self.levels = array("f")
        self.most_cells = 0

    def add(self, cells: list[str]) -> None:
        while cells and not cells[-1].strip():
            cells.pop()
        if len(cells) > self.width:
            raise ValueError(self.mismatch(len(cells)))
        self.most_cells = max(self.most_cells, len(cells))
        self.levels.extend(map(log_cells.level, cells))
        self.levels.extend([math.nan] * (self.width - len(cells)))

    def mismatch(self, cells: int) -> str:
        return (
            f"it has {cells:,} levels, and its frequencies call for {self.bins:,}. {_LOST_DIGITS}"
        )

    def hop(self) -> Hop:
        bins = max(self.bins, self.most_cells - 1)
        power_db = np.frombuffer(self.levels, np.float32).reshape(-1, self.width)
        return Hop(self.center_hz - bins * self.step_hz / 2, self.step_hz, power_db[:, :bins])


class _Table:
    """Collects the lines of a log."""

    def __init__(self) -> None:
        self.visits = Visits()
        self.tunings: dict[tuple[float, ...], _Tuning] = {}
        self.by_text: dict[tuple[str, ...], _Tuning] = {}
        self.dates: list[str] = []
        self.first_visits: list[int] = []
        """Where each of the dates begins."""

    def add(self, cells: list[str], line: int, is_last: bool) -> None:
        """Only the last line may be short, since the tool can be stopped at any moment."""
        if len(cells) <= _FIRST_LEVEL:
            if is_last:
                return
            raise ValueError("it has no levels: remove it, if it is a remark")
        time_s = log_cells.time_of_day_s(cells[1])
        text = tuple(cells[2:5])
        tuning = self.by_text.get(text) or self._tuning(text)
        levels = cells[_FIRST_LEVEL:]
        if len(levels) < tuning.bins and not (is_last and tuning.levels):
            if is_last and self.dates:
                return
            raise ValueError(tuning.mismatch(len(levels)))
        tuning.add(levels)
        if not self.dates or cells[0] != self.dates[-1]:
            self.dates.append(cells[0])
            self.first_visits.append(len(self.visits.hop))
        self.visits.add(tuning.index, time_s, line)

    def _tuning(self, text: tuple[str, ...]) -> _Tuning:
        hz = tuple(map(log_cells.number, text))
        if hz not in self.tunings:
            self.tunings[hz] = _Tuning(len(self.tunings), *hz)
        self.by_text[text] = self.tunings[hz]
        return self.tunings[hz]

    def log(self) -> PowerLog:
        if self.dates:
            days = log_cells.days(self.dates, [self.visits.line[x] for x in self.first_visits])
            lengths = np.diff([*self.first_visits, len(self.visits.hop)])
            time_s = np.frombuffer(self.visits.time_s)
            time_s += np.repeat(days * log_cells.DAY_S, lengths)
        return assembled([x.hop() for x in self.tunings.values() if x.levels], self.visits)


def read_table(text: io.TextIOBase, layout: Layout, is_cut: bool) -> PowerLog:
    """The log in a text. One that `is_cut` does not end with a line break."""
    table = _Table()
    rows = _rows(text, layout)
    earlier: list[str] = []
    line, cells = next(rows)
    try:
        for following in rows:
            table.add(cells, line, is_last=False)
            earlier = cells
            line, cells = following
        if is_cut and _ends_within_a_level(cells, earlier):
            cells[-1] = ""
        table.add(cells, line, is_last=True)
    except (ValueError, csv.Error) as error:
        raise ValueError(f"line {line:,}: {error}") from None
    return table.log()


def _rows(text: io.TextIOBase, layout: Layout) -> Iterator[tuple[int, list[str]]]:
    """Each hop's line number and cells, without empty lines, comments and repeated headers."""
    reader = csv.reader(text, delimiter=layout.delimiter, skipinitialspace=True)
    headers = []
    for cells in reader:
        del cells[: layout.first_column]
        if reader.line_num < layout.first_line:
            headers.append(cells)
        elif not _is_remark(cells) and cells not in headers:
            yield reader.line_num, cells


def _is_remark(cells: list[str]) -> bool:
    """Whether a line is a comment or is blank. A power cut can leave NUL bytes."""
    if cells and cells[0][:1].isdigit():
        return False
    text = "".join(cells).strip(" \t\0\x1a")
    return not text or text.startswith("#")


def _ends_within_a_level(cells: list[str], earlier: list[str]) -> bool:
    """Whether the last level has fewer decimals than all others, as -7 cut from -70.25 has."""

    def decimals(cell: str) -> int:
        return len(cell.strip().replace(",", ".").partition(".")[2])

    if not re.fullmatch(r".*\d|[-+]?(nan|inf)", cells[-1].strip()):
        return True
    others = [x for x in earlier[_FIRST_LEVEL:] + cells[_FIRST_LEVEL:-1] if x[-1:].isdigit()]
    return decimals(cells[-1]) < min(map(decimals, others), default=0)
