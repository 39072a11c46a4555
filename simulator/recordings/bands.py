"""Bands of a recording, each filtered and moved to 0 Hz."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import AfterValidator

from simulator.core.arrays import Complex
from simulator.core.validation import Number
from simulator.recordings.recording import Recording
from simulator.recordings.sources import Interleaved

_TAPER = 0.05
"""The filter falls to 0 over this share of the band, inside each edge."""
_RINGS = 128
"""It rings for this many of the band's samples."""
_CHUNK_VALUES = 2**19


def _rising(band: tuple[float, float]) -> tuple[float, float]:
    if band[0] >= band[1]:
        raise ValueError(f"must be (low, high) with low below high, not {band}")
    return band


type Band = Annotated[tuple[Number, Number], AfterValidator(_rising)]


def to_hz(recording: Recording, cycles: np.ndarray | float) -> np.ndarray:
    """Cycles per sample in Hz, absolute where the centre is known. Without a rate they stay."""
    if not recording.sample_rate_hz:
        return np.asarray(cycles)
    return np.asarray(cycles) * recording.sample_rate_hz + (recording.center_hz or 0)


def to_cycles(recording: Recording, hz: np.ndarray | Sequence[float]) -> np.ndarray:
    return (np.asarray(hz) - to_hz(recording, 0)) / (recording.sample_rate_hz or 1)


def recorded_band(recording: Recording) -> tuple[float, float]:
    """Real samples have only the upper half, since the lower one mirrors it."""
    lowest = -0.5 if np.iscomplexobj(recording[:1].iq) else 0
    return float(to_hz(recording, lowest)), float(to_hz(recording, 0.5))


def holds(whole: tuple[float, float], band: tuple[float, float]) -> bool:
    rounding = 1e-9 * (whole[1] - whole[0])
    return whole[0] - rounding <= band[0] and band[1] <= whole[1] + rounding


def require_band(recording: Recording, band_hz: tuple[float, float]) -> None:
    whole = recorded_band(recording)
    if not holds(whole, band_hz):
        unit = "Hz" if recording.sample_rate_hz else "cycles per sample, since its rate is unknown"
        raise ValueError(
            f"band_hz: {recording.name} covers {whole[0]:,.10g} to {whole[1]:,.10g} {unit}, and "
            f"{band_hz[0]:,.10g} to {band_hz[1]:,.10g} does not lie within that"
        )


def filtered(
    recording: Recording, centers: Sequence[float], width: float, kept: Fraction
) -> Iterator[Complex]:
    """One chunk after another of (bands, receivers, samples), at `kept` times the rate.

    The centres and the width are in cycles per sample.
    """
    from scipy.fft import fft, ifft, next_fast_len

    margin = int(np.ceil(_RINGS / (width * kept.denominator)))
    periods = min(_CHUNK_VALUES // recording.channels, len(recording)) // kept.denominator + 1
    periods = next_fast_len(max(periods, 2 * margin) + 2 * margin)
    size = periods * kept.denominator
    count = periods * kept.numerator
    offsets = np.rint(np.fft.fftfreq(count) * count).astype(int)
    inside = np.clip((0.5 - np.abs(offsets) / (width * size)) / _TAPER, 0, 1)
    response = np.float32(np.sin(np.pi / 2 * inside) ** 2 * float(kept))
    shifts = np.rint(np.multiply(centers, size)).astype(int)
    skipped = margin * kept.numerator
    left = int(len(recording) * kept)
    step = size - 2 * margin * kept.denominator
    for start in range(-margin * kept.denominator, len(recording), step):
        if left <= 0:
            return
        spectrum = fft(_padded(recording, start, start + size))
        phases = np.exp(-2j * np.pi * (shifts * start % size) / size).astype(np.complex64)
        bands = spectrum.take(shifts[:, None] + offsets, axis=1, mode="wrap") * response
        chunk = ifft(bands * phases[:, None], overwrite_x=True)[..., skipped:-skipped]
        yield chunk[..., :left].swapaxes(0, 1)
        left -= chunk.shape[-1]


def _padded(recording: Recording, start: int, stop: int) -> Complex:
    """Mirrored beyond its ends, since a sudden end would click in every band."""
    iq = recording[max(start, 0) : stop].iq
    before = max(-start, 0)
    after = stop - start - before - iq.shape[1]
    return np.pad(iq, ((0, 0), (before, after)), "reflect") if before or after else iq


@contextmanager
def split(
    recording: Recording, centers: Sequence[float], width: float, kept: Fraction
) -> Iterator[list[Recording]]:
    """Each band as a recording. They lie in temporary files, so that memory does not grow."""
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, str(index)) for index in range(len(centers))]
        for chunk in filtered(recording, centers, width, kept):
            for file, iq in zip(files, chunk, strict=True):
                with file.open("ab") as stream:
                    stream.write(iq.T.astype("<c8").tobytes())
        ranges = ((0, files[0].stat().st_size),)
        sources = [Interleaved(file, "cf32_le", recording.channels, ranges) for file in files]
        yield [Recording(x, 0, x.shape[1], files=recording.files) for x in sources]
