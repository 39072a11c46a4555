"""What a file's name says about its samples, by the conventions of the programs that record."""

from __future__ import annotations

import re
from datetime import UTC, datetime
from typing import NamedTuple

_PREFIXES = {"": 0, "k": 3, "m": 6, "g": 9}
_QUANTITY = re.compile(r"(\d+(?:\.\d+)?)([kmg]?)(\d*)(hz|sps|s/s)?")
_DATATYPE = re.compile(r"(?<![a-z\d])(cu8|cs8|cs16|cf32|fc32|sc8|sc16|ci8|ci16|cf64)(?![a-z\d])")
_ALIASES = {"sc8": "cs8", "sc16": "cs16", "ci16": "cs16", "cf64": "cf64_le"}
_GQRX = r"gqrx_\d{8}_\d{6}_(?P<center>\d+)_(?P<rate>\d+)_fc"
_PLAIN_NUMBERS = (
    _GQRX,
    r"-f(?P<center>\d\.\d+e\+\d\d)-s(?P<rate>\d\.\d+e\+\d\d)",  # osmocom_fft
    r"^\d{8}t\d{6}z_(?P<center>\d+)_(.*_)?iq$",  # KiwiSDR
)
_TIMES = {
    r"(?<!\d)(\d{8})[_t-]?(\d{6})(?!\d)": "%Y%m%d %H%M%S",
    r"hz_(\d\d-\d\d-\d\d)_(\d\d-\d\d-\d{4})": "%H-%M-%S %d-%m-%Y",  # SDR++
}
_FASTEST_RATE_HZ = 62e6
"""Common receivers sample no faster, so more hertz than this are a centre."""
_FASTEST_BARE_RATE_HZ = 100e6


class _Quantity(NamedTuple):
    value: float
    prefix: str
    unit: str | None


def datatype(stem: str) -> str | None:
    """The format that a word such as cf32 states, or gqrx's "fc"."""
    if re.search(_GQRX, stem.lower()):
        return "cf32"
    stated = {_ALIASES.get(word, word) for word in _DATATYPE.findall(stem.lower())}
    if len(stated) != 1:
        return None
    is_big_endian = re.search(r"(16|32|64)_be(?![a-z])", stem.lower())
    return None if is_big_endian else stated.pop()


def epoch_ns(stem: str) -> int | None:
    """When the recording began. Most names state no time zone, so it is taken to be UTC."""
    for pattern, layout in _TIMES.items():
        if match := re.search(pattern, stem.lower()):
            try:
                time = datetime.strptime(" ".join(match.groups()), layout)
            except ValueError:
                continue
            if 1990 < time.year < 2100:
                return int(time.replace(tzinfo=UTC).timestamp()) * 10**9
    return None


def rate_and_center(stem: str, known_rate: float | None) -> tuple[float | None, float | None]:
    """From a program's own pattern, or from words such as 433.92M, 250k, 1M6 or 2Msps.

    Doubt gives None. A rate that is known from elsewhere helps to tell what a number is.
    """
    for pattern in _PLAIN_NUMBERS:
        if match := re.search(pattern, stem.lower()):
            return float(match.groupdict().get("rate", 0)) or None, float(match["center"])
    quantities = _quantities(stem)
    rate = _only([x.value for x in quantities if x.unit in ("sps", "s/s")])
    hertz = [x.value for x in quantities if x.unit == "hz"]
    bare = [x for x in quantities if x.unit is None]
    if hertz and epoch_ns(stem) is not None and (rate or known_rate):
        # SDR#, SDR++, HDSDR and URH put the centre first, and URH adds a bandwidth.
        return rate, hertz[0]
    if len(bare) == 2:
        bare_rate, bare_center = _pair(*bare)
        rate = rate or bare_rate
    elif len(bare) == 1:
        bare_rate, bare_center = _single(bare[0], rate or known_rate, max(hertz, default=0))
        rate = rate or bare_rate
    else:
        bare_center = None
    # Fewer hertz than these could be the rate or a bandwidth.
    least = min(rate or known_rate or _FASTEST_RATE_HZ, _FASTEST_RATE_HZ)
    centers = [hz for hz in hertz if hz > least]
    return rate, _only(centers) if centers else bare_center


def _quantities(stem: str) -> list[_Quantity]:
    # Universal Radio Hacker writes 433.92 MHz as -433_92MHz.
    stem = re.sub(r"-(\d{1,4})_(\d{1,3}[kmg](hz|sps))", r"-\1.\2", stem.lower())
    found = []
    for word in re.split(r"[_\-\s]", stem):
        match = _QUANTITY.fullmatch(word)
        if not match or not (match[2] or match[4]) or (match[3] and "." in match[1]):
            continue
        digits = f"{match[1]}.{match[3]}" if match[3] else match[1]
        is_generation = re.fullmatch(r"\dg", word)
        if float(digits) and not is_generation:
            found.append(_Quantity(float(f"{digits}e{_PREFIXES[match[2]]}"), match[2], match[4]))
    return found


def _only(values: list[float]) -> float | None:
    return values[0] if len(set(values)) == 1 else None


def _pair(first: _Quantity, second: _Quantity) -> tuple[float | None, float | None]:
    """(rate, centre) from two numbers without units. To rtl_433, M is a centre and k a rate."""
    if min(first.value, second.value) > _FASTEST_BARE_RATE_HZ:
        return None, None
    prefixes = first.prefix + second.prefix
    if first.value > second.value or prefixes == "mk":
        return second.value, first.value
    if prefixes == "km" or second.value > _FASTEST_BARE_RATE_HZ:
        return first.value, second.value
    return None, None


def _single(bare: _Quantity, rate: float | None, hertz: float) -> tuple[float | None, float | None]:
    """(rate, centre) from one number without a unit, beside a rate or a number of hertz."""
    if bare.value > _FASTEST_BARE_RATE_HZ:
        return None, bare.value
    if bare.prefix == "k" or bare.value < hertz:
        return bare.value, None
    return None, bare.value if rate and bare.value > rate else None
