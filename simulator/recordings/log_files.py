"""Recognise and open the power logs of rtl_power, hackrf_sweep, soapy_power and rtl_power_fftw."""

from __future__ import annotations

import gzip
import io
import math
import re
import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np

from simulator.core.arrays import Real, to_db
from simulator.recordings import log_tables
from simulator.recordings.contents import GZIP, HEAD_BYTES, is_text
from simulator.recordings.hops import Hop, Visits, assembled
from simulator.recordings.power_log import PowerLog

MAX_LOG_BYTES = 2**30
_ENCODING = "utf-8-sig"
_FFTW_START = b"# Acquisition start:"
_SOAPY_MAGIC = b"SDRFF"
_SOAPY_HEADER = struct.Struct("<5sB5d2Q2x")
"""Magic, version, start and stop time, low, high and step in Hz, samples, and bytes of levels."""


class _Spectrum(NamedTuple):
    """One visit to one hop."""

    time_s: float
    low_hz: float
    step_hz: float
    power_db: Real


def is_log(file: Path) -> bool:
    head = _content(file, HEAD_BYTES).read(HEAD_BYTES)
    if head.startswith(_SOAPY_MAGIC):
        return True
    return is_text(head) and (_FFTW_START in head or _layout(head) is not None)


def open_log(file: Path) -> PowerLog:
    too_large = f"it exceeds the {MAX_LOG_BYTES:,} bytes that a power log may have: split it"
    if file.stat().st_size > MAX_LOG_BYTES:
        raise ValueError(too_large)
    content = _content(file, MAX_LOG_BYTES)
    if content.getbuffer().nbytes > MAX_LOG_BYTES:
        raise ValueError(f"once unpacked, {too_large}")
    head = content.read(HEAD_BYTES)
    content.seek(0)
    if head.startswith(_SOAPY_MAGIC):
        return _gathered(_soapy_spectra(content))
    layout = _layout(head)
    if layout is None:
        return _gathered(_fftw_spectra(content.getvalue()))
    is_cut = content.getbuffer()[-1] not in b"\r\n"
    return log_tables.read_table(io.TextIOWrapper(content, _ENCODING, "replace"), layout, is_cut)


def _layout(head: bytes) -> log_tables.Layout | None:
    return log_tables.layout_of(head.decode(_ENCODING, "replace"))


def _content(file: Path, limit: int) -> io.BytesIO:
    """The unpacked file, or a little more than `limit` bytes of it."""
    with file.open("rb") as stream:
        is_gzipped = stream.read(len(GZIP)) == GZIP
    content = io.BytesIO()
    # A gzip stream has no end while the tool is still writing to it.
    with gzip.open(file) if is_gzipped else file.open("rb") as unpacked, suppress(EOFError):
        while content.tell() <= limit and (piece := unpacked.read1(HEAD_BYTES)):
            content.write(piece)
    content.seek(0)
    return content


def _soapy_spectra(content: io.BytesIO) -> Iterator[_Spectrum]:
    while len(header := content.read(_SOAPY_HEADER.size)) == _SOAPY_HEADER.size:
        magic, version, time_s, _, low_hz, _, step_hz, _, size = _SOAPY_HEADER.unpack(header)
        if (magic, version) != (_SOAPY_MAGIC, 2) or size > MAX_LOG_BYTES:
            raise ValueError("it is damaged, or is not version 2 of soapy_power's binary format")
        levels = content.read(size)
        if len(levels) == size:
            yield _Spectrum(time_s, low_hz, step_hz, np.frombuffer(levels, "<f4"))


def _fftw_spectra(content: bytes) -> Iterator[_Spectrum]:
    """Each hop is a few comments, and then a line with each bin's centre and level."""
    whole_lines = content[: content.rfind(b"\n") + 1]
    for number, block in enumerate(whole_lines.split(_FFTW_START)[1:], 1):
        stamp, *lines = block.decode(_ENCODING, "replace").splitlines()
        if not re.search(rb"\n[-\d].*\n[-\d]", block):
            continue
        try:
            time = datetime.fromisoformat(stamp.removesuffix("UTC").strip()).replace(tzinfo=UTC)
            hz, levels = np.loadtxt(lines, unpack=True)
        except ValueError as error:
            raise ValueError(f"hop {number:,} is damaged: {error}") from None
        if b"[power/Hz]" in block:
            with np.errstate(divide="ignore", invalid="ignore"):
                levels = to_db(levels)
        step_hz = (hz[-1] - hz[0]) / (len(hz) - 1)
        yield _Spectrum(time.timestamp(), hz[0] - step_hz / 2, step_hz, levels.astype(np.float32))


def _gathered(spectra: Iterable[_Spectrum]) -> PowerLog:
    visits = Visits()
    indices: dict[float, int] = {}
    by_hop: list[list[_Spectrum]] = []
    for number, spectrum in enumerate(spectra, 1):
        is_finite = math.isfinite(spectrum.time_s + spectrum.low_hz + spectrum.step_hz)
        if not (is_finite and spectrum.step_hz > 0 and len(spectrum.power_db)):
            raise ValueError(f"hop {number:,} is damaged: it has no time or no rising frequencies")
        index = indices.setdefault(spectrum.low_hz, len(indices))
        if index == len(by_hop):
            by_hop.append([])
        by_hop[index].append(spectrum)
        visits.add(index, spectrum.time_s, number)
    return assembled([_hop(spectra) for spectra in by_hop], visits, "hop")


def _hop(spectra: list[_Spectrum]) -> Hop:
    first = spectra[0]
    bins = len(first.power_db)
    power_db = np.full((len(spectra), bins), np.nan, np.float32)
    for row, spectrum in zip(power_db, spectra, strict=True):
        count = len(spectrum.power_db)
        is_whole = count == bins or (count < bins and spectrum is spectra[-1])
        if not is_whole or abs(spectrum.step_hz / first.step_hz - 1) > 0.1:
            raise ValueError(
                f"its hop at {first.low_hz:,.0f} Hz has {bins:,} bins, and later {count:,}: "
                "give each run with other settings a file of its own"
            )
        row[:count] = spectrum.power_db
    return Hop(first.low_hz, first.step_hz, power_db)
