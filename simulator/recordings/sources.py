"""Where a recording's samples lie. Sources read a range at a time, so files may exceed memory."""

from __future__ import annotations

import io
import re
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Protocol, runtime_checkable

import numpy as np

from simulator.core.arrays import Array, Complex
from simulator.core.identity import fingerprint
from simulator.core.models import tagged

DATATYPE = re.compile(r"[cr]((f32|f64|[iu]32|[iu]16)(_[lb]e)?|[iu]8(_[lb]e)?)")
MAX_UNPACKED_BYTES = 2**31
_CHECKED_VALUES = 2**16
"""So few that a piece stays in the processor's cache between reading and checking."""


@runtime_checkable
class Source(Protocol):
    @property
    def shape(self) -> tuple[int, int]:
        """(channels, samples)."""

    def read(self, start: int, stop: int) -> Complex:
        """Samples (channels, stop - start) in complex64, or float32 if they are real."""


def scaled(values: Array) -> Array:
    """Single precision, with integers mapped onto ±1 as SigMF maps them."""
    if values.dtype.kind in "fc":
        with np.errstate(over="ignore"):
            return values.astype(np.complex64 if values.dtype.kind == "c" else np.float32)
    half_range = 2.0 ** (8 * values.dtype.itemsize - 1)
    result: Array = values.astype(np.float64 if values.dtype.itemsize > 2 else np.float32)
    if values.dtype.kind == "u":
        result -= half_range
    result *= 1 / half_range
    return result.astype(np.float32, copy=False)


@cache
def _component_of(datatype: str) -> np.dtype:
    from sigmf.sigmffile import dtype_info

    return dtype_info(datatype)["component_dtype"]


def require_room(size: int) -> None:
    """Refuse samples that must be unpacked in memory, if they are too many."""
    if size > MAX_UNPACKED_BYTES:
        raise ValueError(
            f"it would be unpacked in memory, and its {size:,} bytes exceed the limit of "
            f"{MAX_UNPACKED_BYTES:,}: unpack it, or convert it to a raw file such as .cf32"
        )


def require_finite(source: Source) -> None:
    """Refuse NaN and infinite samples. Integers have none, so they are not read."""
    if "f" not in getattr(source, "datatype", "f"):
        return
    channels, samples = source.shape
    step = max(1, _CHECKED_VALUES // channels)
    for start in range(0, samples, step):
        piece = source.read(start, min(start + step, samples))
        components = piece.ravel("K").view(np.float32)
        if not np.isfinite(components).all():
            sample = start + np.isfinite(piece).all(axis=0).argmin()
            raise ValueError(
                f"sample {sample:,} is NaN or infinite: the data is damaged, or has another format"
            )


@tagged("recordings.Interleaved")
@dataclass(frozen=True)
class Interleaved:
    """Samples of one SigMF datatype in byte ranges of a file, or of bytes in memory."""

    content: Path | bytes
    datatype: str
    channels: int
    ranges: tuple[tuple[int, int], ...]
    """(offset, size) in bytes. Headers lie between them."""

    def __post_init__(self) -> None:
        if not DATATYPE.fullmatch(self.datatype):
            raise ValueError(f"{self.datatype!r} is not a SigMF datatype such as cu8 or cf32_le")
        for _, size in self.ranges:
            if size < 0 or size % self._stride:
                raise ValueError(
                    f"it is truncated, or is not {self.datatype}: its samples take "
                    f"{self._stride} bytes each, and the data ends in the middle of one"
                )

    @property
    def _component(self) -> np.dtype:
        return _component_of(self.datatype)

    @property
    def _stride(self) -> int:
        return self._component.itemsize * self.channels * (2 if self.datatype[0] == "c" else 1)

    @property
    def shape(self) -> tuple[int, int]:
        return self.channels, sum(size for _, size in self.ranges) // self._stride

    def read(self, start: int, stop: int) -> Complex:
        skip = start * self._stride
        wanted = (stop - start) * self._stride
        pieces = []
        in_memory = isinstance(self.content, bytes)
        with io.BytesIO(self.content) if in_memory else open(self.content, "rb") as file:  # type: ignore[arg-type]
            for offset, size in self.ranges:
                if skip < size and wanted:
                    file.seek(offset + skip)
                    pieces.append(file.read(min(size - skip, wanted)))
                    wanted -= len(pieces[-1])
                skip = max(0, skip - size)
        if wanted:
            raise ValueError(f"{self.content!s:.200}: the file became shorter while it was open")
        values = scaled(np.frombuffer(b"".join(pieces), self._component))
        if self.datatype[0] == "c":
            values = values.view(np.complex64)
        return values.reshape(-1, self.channels).T


@tagged("recordings.Arrayed")
@dataclass(frozen=True)
class Arrayed:
    """An array (channels, samples), or a .npy file of one in either orientation."""

    content: Path | Array

    @property
    def identity(self) -> object:
        return self.content if isinstance(self.content, Path) else self._hashed

    @cached_property
    def _hashed(self) -> str:
        return fingerprint(self.content)

    def _array(self) -> Array:
        # Mapping the file anew for each range keeps its pages from piling up in memory.
        if isinstance(self.content, Path):
            array = np.atleast_2d(np.load(self.content, mmap_mode="r", allow_pickle=False))
            return array.T if array.shape[0] > array.shape[1] else array
        return self.content

    @property
    def shape(self) -> tuple[int, int]:
        return self._array().shape

    def read(self, start: int, stop: int) -> Complex:
        return scaled(np.asarray(self._array()[:, start:stop]))


@tagged("recordings.Stacked")
@dataclass(frozen=True)
class Stacked:
    """Several sources side by side, each from its own first sample."""

    parts: tuple[tuple[Source, int], ...]
    samples: int

    @property
    def shape(self) -> tuple[int, int]:
        return sum(source.shape[0] for source, _ in self.parts), self.samples

    def read(self, start: int, stop: int) -> Complex:
        return np.vstack([source.read(first + start, first + stop) for source, first in self.parts])


@tagged("recordings.Amplified")
@dataclass(frozen=True)
class Amplified:
    """Integers that fill only part of their type, such as 24 bits of 32, brought up to ±1."""

    source: Source
    gain: float

    @property
    def datatype(self) -> str:
        return getattr(self.source, "datatype", "cf32_le")

    @property
    def shape(self) -> tuple[int, int]:
        return self.source.shape

    def read(self, start: int, stop: int) -> Complex:
        return self.source.read(start, stop) * self.gain
