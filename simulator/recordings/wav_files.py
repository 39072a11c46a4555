"""Open wav files of I and Q.

SciPy decodes the format, but trusts the sizes in the header and returns only one data chunk. A
KiwiSDR writes hundreds, and recorders leave sizes unset or let them wrap, so those are found here.
"""

from __future__ import annotations

import io
import re
import struct
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

import numpy as np

from simulator.core.arrays import Array
from simulator.recordings.recording import Recording, whole
from simulator.recordings.sources import Arrayed, Interleaved, Source, require_room, scaled

_WRAP = 2**32
_UNSET_SIZES = (0, 0xFFFFFFFF, 0x7FFFFFFF, 0x7FFFF000)
_DESCRIPTIONS = (b"fmt ", b"ds64", b"auxi", b"kiwi")
_LONGEST_DESCRIPTION = 1024
_LONGEST_PADDING = 1024
_AUXI = struct.Struct("<8H16xI")
"""The start as a Windows SYSTEMTIME, the stop, and the centre in Hz."""


@dataclass
class _Chunks:
    order: str
    """Of the bytes in a number, as `struct` writes it."""
    descriptions: dict[bytes, bytes] = field(default_factory=dict)
    data: list[tuple[int, int]] = field(default_factory=list)
    """(offset, size) in bytes."""

    @property
    def frame_bytes(self) -> int:
        if b"fmt " not in self.descriptions:
            raise ValueError("it is truncated or damaged: no fmt chunk precedes its samples")
        channels, frame_bytes = struct.unpack_from(
            self.order + "2xH8xH", self.descriptions[b"fmt "]
        )
        if channels != 2 or not frame_bytes:
            raise ValueError("a wav file needs two channels, I and Q")
        return frame_bytes


def open_wav(file: Path) -> Recording:
    with file.open("rb") as stream:
        chunks = _chunks(stream, file.stat().st_size)
        rate, example = _decoded(chunks, bytes(chunks.frame_bytes))
        source: Source
        if example.nbytes == chunks.frame_bytes:
            order = "_be" if example.dtype.byteorder == ">" else "_le"
            datatype = f"c{example.dtype.kind}{8 * example.itemsize}{order}"
            source = Interleaved(file, datatype, 1, tuple(chunks.data))
        else:
            source = _unpacked(stream, chunks)
    return _with_auxi(whole(source, rate), chunks.descriptions.get(b"auxi", b""))


def _unpacked(stream: BinaryIO, chunks: _Chunks) -> Source:
    """NumPy has no type for 24 bits, so those samples cannot be read in place."""
    require_room(sum(size for _, size in chunks.data))
    pieces = []
    for offset, size in chunks.data:
        stream.seek(offset)
        pieces.append(stream.read(size))
    _, samples = _decoded(chunks, b"".join(pieces))
    return Arrayed(scaled(samples).view(np.complex64).T)


def _decoded(chunks: _Chunks, data: bytes) -> tuple[int, Array]:
    """The rate and the frames of a well-formed file with this format and this data."""
    from scipy.io import wavfile

    def chunk(name: bytes, content: bytes) -> bytes:
        return name + struct.pack(chunks.order + "I", len(content)) + content

    body = b"WAVE" + chunk(b"fmt ", chunks.descriptions[b"fmt "]) + chunk(b"data", data)
    return wavfile.read(io.BytesIO(chunk(b"RIFX" if chunks.order == ">" else b"RIFF", body)))


def _chunks(stream: BinaryIO, end: int) -> _Chunks:
    signature = stream.read(12)
    if not re.fullmatch(rb"(RIFF|RIFX|RF64)....WAVE", signature, re.DOTALL):
        raise ValueError("it is truncated, or is not a wav file: it does not begin as one")
    chunks = _Chunks(">" if signature.startswith(b"RIFX") else "<")
    offset = len(signature)
    while offset + 8 <= end:
        stream.seek(offset)
        name, size = struct.unpack(chunks.order + "4sI", stream.read(8))
        offset += 8
        left = end - offset
        if name == b"data":
            is_empty = not size and stream.read(4) in (b"LIST", b"id3 ", b"kiwi")
            size = 0 if is_empty else _data_size(chunks, size, left)
            chunks.data.append((offset, size))
            if left - size < chunks.frame_bytes:
                break
        elif size > left or not re.fullmatch(rb"[ -~]{4}", name):
            if left > _LONGEST_PADDING or not name.isascii():
                raise ValueError(f"its header does not account for its last {left + 8:,} bytes")
            break
        elif name in _DESCRIPTIONS:
            chunks.descriptions[name] = stream.read(min(size, _LONGEST_DESCRIPTION))
        offset += size + size % 2
    if not chunks.data:
        raise ValueError("it is truncated: there is no data chunk in it")
    return chunks


def _data_size(chunks: _Chunks, stated: int, left: int) -> int:
    """The true size of a data chunk, after whose header so many bytes are `left`."""
    is_only_one = not chunks.data and b"kiwi" not in chunks.descriptions
    if b"ds64" in chunks.descriptions and stated == 0xFFFFFFFF:
        (stated,) = struct.unpack_from("<8xQ", chunks.descriptions[b"ds64"])
    if stated in _UNSET_SIZES:
        return left - left % chunks.frame_bytes
    if stated > left:
        raise ValueError(
            f"it is truncated: its header promises {stated:,} bytes of samples, and {left:,} follow"
        )
    return stated + (left - stated) // _WRAP * _WRAP if is_only_one else stated


def _with_auxi(recording: Recording, auxi: bytes) -> Recording:
    """SDR#, HDSDR and SDRangel note the centre and the time there. Others put XML in it."""
    try:
        year, month, _, day, hour, minute, second, ms, center_hz = _AUXI.unpack_from(auxi)
    except struct.error:
        return recording
    if b"<?xml" in auxi.replace(b"\0", b""):
        return recording
    recording = replace(recording, center_hz=float(center_hz) or None)
    try:
        time = datetime(year, month, day, hour, minute, second, tzinfo=UTC)
    except ValueError:
        return recording
    epoch_ns = int(time.timestamp()) * 10**9 + ms * 10**6
    return replace(recording, epoch_ns=epoch_ns if 1990 < year < 2100 else None)
