"""Recognise a file's format and open it."""

from __future__ import annotations

import lzma
import os
import struct
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from simulator.core.validation import Positive, checked
from simulator.recordings import array_files, contents, log_files, names, sigmf_reading, wav_files
from simulator.recordings.combining import combine
from simulator.recordings.power_log import PowerLog
from simulator.recordings.recording import Recording, centered, from_array, validated, whole
from simulator.recordings.sigmf_metadata import DATA, META
from simulator.recordings.sources import Interleaved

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

_CONTAINERS = {
    "wav": wav_files.open_wav,
    "npy": array_files.open_npy,
    "mat": array_files.open_mat,
    "sdriq": array_files.open_sdriq,
}
_SIGMF_ENDINGS = (META, sigmf_reading.COLLECTION, *sigmf_reading.ARCHIVES)
_DAMAGE = (
    EOFError,
    lzma.LZMAError,
    struct.error,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
)


def read(
    path: Any,
    *,
    format: str | None = None,
    sample_rate_hz: float | None = None,
    center_hz: float | None = None,
) -> Any:
    """Open a capture as a `Recording`, or the output of a tool such as rtl_power as a `PowerLog`.

    The rate and the centre come from the arguments, else the metadata, else a name such as
    `433.92M_250k`. A log states all that itself, so it takes none of the arguments.

    Args:
        path: A file or an array, or a list of them, which become the channels of one recording.
        format: For raw samples, an extension such as "cs16", or a SigMF datatype such as "ci16_le".
        sample_rate_hz: Samples per second.
        center_hz: The frequency that the receiver was tuned to.
    """
    if isinstance(path, list | tuple) and len(path) == 1:
        (path,) = path
    if isinstance(path, PowerLog):
        return path
    if isinstance(path, str | os.PathLike):
        with _opening(path) as file:
            if _is_log(file):
                if (format, sample_rate_hz, center_hz) != (None, None, None):
                    raise ValueError(
                        "it is a power log, which states its own format and frequencies: "
                        "leave out the format, the rate and the centre"
                    )
                return replace(log_files.open_log(file), files=(file,))
    return read_samples(path, format=format, sample_rate_hz=sample_rate_hz, center_hz=center_hz)


def read_samples(
    path: Any,
    *,
    format: str | None = None,
    sample_rate_hz: float | None = None,
    center_hz: float | None = None,
) -> Recording:
    """Open a capture as `read` does, but refuse a power log, which holds no samples.

    Args:
        path: A file or an array, or a list of them, which become the channels of one recording.
        format: For raw samples, an extension such as "cs16", or a SigMF datatype such as "ci16_le".
        sample_rate_hz: Samples per second.
        center_hz: The frequency that the receiver was tuned to.
    """
    no_samples = "it is a power log, which holds levels and no samples, and is scanned on its own"
    options: dict[str, Any] = {"sample_rate_hz": sample_rate_hz, "center_hz": center_hz}
    if isinstance(path, Recording):
        return path
    if isinstance(path, PowerLog):
        raise ValueError(f"{path.name}: {no_samples}")
    if isinstance(path, np.ndarray):
        return from_array(path, **options)
    if isinstance(path, list | tuple):
        return combine([read_samples(one, format=format, **options) for one in path])
    if not isinstance(path, str | os.PathLike):
        raise ValueError(f"a recording is a path, an array or a slice of one, not {path!r:.60}")
    with _opening(path) as file:
        if _is_log(file):
            raise ValueError(no_samples)
        if file.suffix.lower() == sigmf_reading.COLLECTION and not format:
            recording = read_samples(sigmf_reading.streams(file), **options)
        else:
            recording = validated(_completed(_open(file, format), file.stem, **options))
    return replace(recording, files=(file, *recording.files))


@contextmanager
def _opening(path: str | os.PathLike[str]) -> Iterator[Path]:
    """The file at `path`. Whatever goes wrong with it becomes a refusal that names it."""
    try:
        file = Path(path).expanduser().absolute()
        if not file.is_file():
            raise ValueError("there is no such file")
        if not file.stat().st_size:
            raise ValueError("it is empty: there are no samples in it")
        yield file
    except (ValueError, OSError) as error:
        raise ValueError(f"{path}: {error}") from None
    except _DAMAGE as error:
        raise ValueError(f"{path}: it is truncated or damaged ({error})") from None


def _is_log(file: Path) -> bool:
    return not file.name.lower().endswith((DATA, *_SIGMF_ENDINGS)) and log_files.is_log(file)


def _open(file: Path, format: str | None) -> Recording:
    extension = file.suffix.lower()[1:]
    head = contents.head_of(file)
    container = contents.container(head) or (extension if extension in _CONTAINERS else None)
    if format:
        kind = format.lower().lstrip(".")
        if file.name.lower().endswith(_SIGMF_ENDINGS) or container not in (None, kind):
            raise ValueError(f"it states its own format, so leave out format={format!r}")
    elif sigmf_reading.describes(file, extension in RAW_FORMATS, bool(container)):
        return sigmf_reading.open_recording(file)
    elif container or extension in RAW_FORMATS:
        kind = container or extension
    else:
        kind = names.datatype(file.stem) or ""
    if kind in _CONTAINERS:
        return _CONTAINERS[kind](file)
    contents.require_raw(head)
    if not kind:
        raise ValueError(
            f"the extension {file.suffix!r} does not tell how samples are stored. If the file "
            "holds samples and no header, use recordings.read(path, format=...) or --format: "
            "cu8, cs8, cs16, cf32 or a SigMF type"
        )
    return whole(Interleaved(file, RAW_FORMATS.get(kind, kind), 1, ((0, file.stat().st_size),)))


def _completed(
    found: Recording, stem: str, sample_rate_hz: float | None, center_hz: float | None
) -> Recording:
    """What the file states, overridden by the arguments, and completed from its name."""
    rate = found.sample_rate_hz if sample_rate_hz is None else sample_rate_hz
    rate = checked("sample_rate_hz", rate, Positive | None)
    named_rate, named_center = names.rate_and_center(stem, rate)
    if center_hz is None and found.center_hz is None:
        center_hz = named_center
    epoch_ns = names.epoch_ns(stem) if found.epoch_ns is None else found.epoch_ns
    return centered(replace(found, sample_rate_hz=rate or named_rate, epoch_ns=epoch_ns), center_hz)
