"""Recognise a file's format and open it."""

from __future__ import annotations

import os
import re
import struct
import tarfile
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from simulator.recordings import sigmf_reading as sigmf_files
from simulator.recordings.combining import combine
from simulator.recordings.power_log import PowerLog
from simulator.recordings.recording import Recording, centered, from_array, validated
from simulator.recordings.sources import Arrayed, Interleaved, Source, scaled

RAW_FORMATS = {
    "cu8": "cu8",
    "cs8": "ci8",
    "cs16": "ci16_le",
    "cf32": "cf32_le",
    "fc32": "cf32_le",
    "cfile": "cf32_le",
    "complex": "cf32_le",
    "complex16u": "cu8",
    "complex16s": "ci8",
    "complex32s": "ci16_le",
}
"""Extensions of headerless files, and the SigMF datatype that each stands for."""

_QUANTITY = re.compile(r"(\d+(?:\.\d+)?)([kmg]?)(\d*)(hz|sps|s/s)?")


def read(
    path: Any,
    *,
    format: str | None = None,
    sample_rate_hz: float | None = None,
    center_hz: float | None = None,
) -> Any:
    """Open a capture or a power log.

    Args:
        path: A file or an array, or a list of them, which become the channels of one recording.
        format: An extension such as "cs16", or a SigMF datatype such as "ci16_le".
        sample_rate_hz: Samples per second.
        center_hz: The frequency that the receiver was tuned to.
    """
    if isinstance(path, PowerLog):
        return path
    return read_samples(path, format=format, sample_rate_hz=sample_rate_hz, center_hz=center_hz)


def read_samples(
    path: Any,
    *,
    format: str | None = None,
    sample_rate_hz: float | None = None,
    center_hz: float | None = None,
) -> Recording:
    """Open a capture. Nothing is loaded until it is needed.

    The rate and the centre come from the arguments, else the metadata, else a name such as
    `433.92M_250k`.

    Args:
        path: A file or an array, or a list of them, which become the channels of one recording.
        format: An extension such as "cs16", or a SigMF datatype such as "ci16_le".
        sample_rate_hz: Samples per second.
        center_hz: The frequency that the receiver was tuned to.
    """
    if isinstance(path, Recording):
        return path
    if isinstance(path, np.ndarray):
        return from_array(path, sample_rate_hz, center_hz)
    if not isinstance(path, str | os.PathLike | list | tuple):
        raise ValueError(f"a recording is a path, an array or a slice of one, not {path!r:.60}")
    if isinstance(path, list | tuple):
        options = {"format": format, "sample_rate_hz": sample_rate_hz, "center_hz": center_hz}
        return combine([read_samples(one, **options) for one in path])  # type: ignore[arg-type]
    file = Path(path).expanduser().absolute()
    try:
        if not file.is_file():
            raise ValueError("there is no such file")
        if not file.stat().st_size:
            raise ValueError("it is empty: there are no samples in it")
        found = _open(file, format)
        named_rate, named_center = _from_name(file.stem)
        rate = sample_rate_hz if sample_rate_hz is not None else found.sample_rate_hz or named_rate
        if center_hz is None and found.center_hz is None:
            center_hz = named_center
        recording = validated(centered(replace(found, sample_rate_hz=rate), center_hz))
    except (ValueError, OSError, EOFError, tarfile.TarError, struct.error) as error:
        raise ValueError(f"{path}: {error}") from None
    return replace(recording, files=(file, *found.files))


def _open(file: Path, format: str | None) -> Recording:
    extension = file.suffix.lower()[1:]
    kind = (format or extension).lower().lstrip(".")
    if not format and sigmf_files.describes(file, kind in (*RAW_FORMATS, "wav", "npy")):
        return sigmf_files.open_recording(file)
    if kind == "wav":
        return _wav(file)
    if kind == "npy":
        return _npy(file)
    if not format and kind not in RAW_FORMATS:
        raise ValueError(
            f"the extension {file.suffix!r} does not tell how samples are stored. Use "
            "recordings.read(path, format=...) or --format: cu8, cs8, cs16, cf32 or a SigMF type"
        )
    if extension == "wav" or (extension.startswith("sigmf") and extension != "sigmf-data"):
        raise ValueError(f"it states its own format, so leave out format={format!r}")
    return _bare(Interleaved(file, RAW_FORMATS.get(kind, kind), 1, ((0, file.stat().st_size),)))


def _bare(source: Source, sample_rate_hz: float | None = None) -> Recording:
    return Recording(source, 0, source.shape[1], sample_rate_hz)


def _npy(file: Path) -> Recording:
    try:
        array = np.load(file, mmap_mode="r", allow_pickle=False)
    except ValueError as error:
        raise ValueError(f"it is truncated, or is not a NumPy array of numbers ({error})") from None
    if (
        not isinstance(array, np.ndarray)
        or array.dtype.kind not in "iufc"
        or array.ndim not in (1, 2)
    ):
        raise ValueError("it must hold numbers of shape (samples,) or (channels, samples)")
    if array.dtype.kind != "c" and array.ndim == 2 and 2 in array.shape:
        raise ValueError(
            "two real rows could be I and Q, or two receivers. Save them as one complex array, "
            "or pass the array to recordings.from_array"
        )
    return _bare(Arrayed(file))


def _wav(file: Path) -> Recording:
    from scipy.io import wavfile

    chunks = _wav_data_chunks(file)
    with warnings.catch_warnings(action="ignore", category=wavfile.WavFileWarning):
        try:
            rate, data = wavfile.read(file, mmap=True)
        except ValueError:
            rate, data = wavfile.read(file)  # 24-bit samples cannot be mapped
    if data.ndim != 2 or data.shape[1] != 2:
        raise ValueError("a wav file needs two channels, I and Q")
    if not isinstance(data, np.memmap):
        if len(chunks) > 1:
            raise ValueError("it has several 24-bit data chunks: convert it to 16-bit or float")
        return _bare(Arrayed(scaled(data).view(np.complex64).T), rate)
    order = "_be" if data.dtype.byteorder == ">" else "_le"
    datatype = f"c{data.dtype.kind}{8 * data.itemsize}{order}"
    return _bare(Interleaved(file, datatype, 1, chunks or ((data.offset, data.nbytes),)), rate)


def _wav_data_chunks(file: Path) -> tuple[tuple[int, int], ...]:
    """Every data chunk of a RIFF file. A KiwiSDR writes hundreds, and SciPy returns only one."""
    chunks = []
    offset = 12
    end = file.stat().st_size
    with file.open("rb") as stream:
        if stream.read(4) != b"RIFF":
            return ()
        while offset + 8 <= end:
            stream.seek(offset)
            name, size = struct.unpack("<4sI", stream.read(8))
            if name == b"data":
                if offset + 8 + size > end or not size:
                    raise ValueError(
                        f"it is truncated or was never closed: its header promises {size:,} "
                        f"bytes of samples, and {end - offset - 8:,} follow"
                    )
                chunks.append((offset + 8, size))
            elif offset + 8 + size > end and not name.isascii():
                raise ValueError(f"its header does not account for its last {end - offset:,} bytes")
            offset += 8 + size + size % 2
    if not chunks:
        raise ValueError("it is truncated: there is no data chunk in it")
    return tuple(chunks)


def _from_name(stem: str) -> tuple[float | None, float | None]:
    """(rate, centre) from words such as 433.92M, 250k, 1M6 or 2Msps. Doubt gives None."""
    rates: list[tuple[float, str]] = []
    centers = rates.copy()
    bare = rates.copy()
    # Universal Radio Hacker writes 433.92 MHz as -433_92MHz.
    stem = re.sub(r"-(\d{1,4})_(\d{1,3}[kmg](hz|sps))", r"-\1.\2", stem.lower())
    for word in re.split(r"[_\-\s]", stem):
        match = _QUANTITY.fullmatch(word)
        if not match or not (match[2] or match[4]) or (match[3] and "." in match[1]):
            continue
        digits = f"{match[1]}.{match[3]}" if match[3] else match[1]
        value = float(f"{digits}e{3 * ('', 'k', 'm', 'g').index(match[2])}")
        if value:
            {"hz": centers, None: bare}.get(match[4], rates).append((value, match[2]))
    if len(bare) == 2:
        centers = centers or bare[:1]
        rates = rates or bare[1:]
    elif len(bare) == 1 and not rates and (centers or bare[0][1] == "k"):
        rates = bare
    elif len(bare) == 1 and not centers and (rates or 100e6 < bare[0][0] < 1e9):
        centers = bare
    return (rates[0][0] if len(rates) == 1 else None), (
        centers[0][0] if len(centers) == 1 else None
    )
