"""The numbers, times and dates in a log's cells, as the tools and spreadsheets write them."""

from __future__ import annotations

import math
import re
import warnings
from functools import lru_cache

import numpy as np

from simulator.core.arrays import Real

DAY_S = 86_400
_LARGEST_DB = 1000
_NO_VALUE = re.compile(r"|=?[-+]?(1[.,]#\w+|nan\(\w*\)|inf)|#[\w/]+[?!]?|n/?a|null", re.IGNORECASE)
"""How Windows prints infinity and NaN, and what a spreadsheet makes of them."""
_GROUPED = re.compile(r"[-+]?\d{1,3}([.,])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")
_TIME = re.compile(r"(\d{1,2}):([0-5]\d):([0-6]\d(?:[.,]\d+)?)\s*(?:([ap])\.?m\.?)?", re.IGNORECASE)


def number(cell: str) -> float:
    """A number, which may have a decimal comma or grouped digits."""
    text = re.sub(r"[\s'\u2019]", "", cell).replace("\u2212", "-")
    grouped = _GROUPED.fullmatch(text)
    # One separator alone is a decimal mark.
    if grouped and (grouped[2] or grouped[3]):
        text = text.replace(grouped[1], "")
    try:
        return float(text.replace(",", "."))
    except ValueError:
        raise ValueError(f"{cell.strip()!r:.40} is not a number") from None


@lru_cache(maxsize=2**16)
def level(cell: str) -> float:
    """A power in dB, which is not finite where the tool had no value.

    Levels with two decimals recur, so remembering them is faster than converting them.
    """
    try:
        value = float(cell)
    except ValueError:
        value = math.nan if _NO_VALUE.fullmatch(cell.strip(" '")) else number(cell)
    if _LARGEST_DB < abs(value) < math.inf:
        raise ValueError(
            f"{cell.strip()!r:.40} is no level in dB: it may have lost its decimal mark"
        )
    return value


@lru_cache(maxsize=16)
def time_of_day_s(cell: str) -> float:
    match = _TIME.fullmatch(cell.strip())
    if not match:
        raise ValueError(
            f"{cell.strip()!r:.40} is not a time with hours, minutes and seconds. If a "
            "spreadsheet shortened it, use the original log"
        )
    hours = int(match[1])
    if match[4]:
        hours = hours % 12 + 12 * (match[4].lower() == "p")
    return 3600 * hours + 60 * int(match[2]) + float(match[3].replace(",", "."))


def days(dates: list[str], lines: list[int]) -> Real:
    """Days from the first of the dates, which first appear on these lines."""
    if len(dates) == 1:
        return np.zeros(1)
    readings = {tuple(_days(dates, day_first)) for day_first in (False, True)}
    possible = [reading for reading in readings if np.isfinite(reading).all()]
    if not possible:
        index = int(np.isnan(_days(dates, False)).argmax())
        raise ValueError(f"line {lines[index]:,}: {dates[index]!r:.40} is not a date")
    # 01/02 followed by 02/02 is one midnight, and not a pause of a month.
    unbroken = [reading for reading in possible if np.isin(np.diff(reading), (0, 1)).all()]
    if len(unbroken or possible) > 1:
        raise ValueError(
            f"line {lines[1]:,}: in {dates[0]!r} and {dates[1]!r}, either the day or the month "
            "could come first. Write dates as in 2024-01-31"
        )
    return np.array((unbroken or possible)[0])


def _days(dates: list[str], day_first: bool) -> Real:
    import pandas

    texts = [date.strip() for date in dates]
    if all(re.fullmatch(r"\d{5}", text) for text in texts):
        return np.array(texts, float) - float(texts[0])  # a spreadsheet's count of days
    year_first = bool(re.match(r"\d{4}", texts[0]))
    # pandas holds all dates to the first one's format, and warns if it had to swap day and month.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        parsed = pandas.to_datetime(texts, dayfirst=day_first and not year_first, errors="coerce")
    return np.array((parsed - parsed[0]).total_seconds() / DAY_S)
