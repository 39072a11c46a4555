"""Write recordings and findings as SigMF."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from simulator.core.arrays import Complex
from simulator.core.files import FilePath, atomic
from simulator.recordings.power_log import PowerLog
from simulator.recordings.recording import Capture, Recording
from simulator.recordings.sigmf_metadata import DATA, META, Fields, global_fields, sibling

_RECORDER = "coopsense"


class Annotation(NamedTuple):
    """A stretch of samples, with its frequency edges where they are not NaN."""

    start: int
    stop: int
    label: str
    low_hz: float = math.nan
    high_hz: float = math.nan
    comment: str = ""


def write(path: FilePath, recording: Recording) -> Path:
    """Save a recording as a SigMF pair, with its captures, and its labels as annotations.

    Args:
        path: The pair's name, without an extension.
        recording: What to save.

    Returns:
        The path of the metadata.
    """
    if isinstance(recording, PowerLog):
        raise ValueError(f"{recording.name}: it is a power log, which has no samples to write")
    step = max(1, 2**19 // recording.channels)
    pieces = (recording[start : start + step].iq for start in range(0, len(recording), step))
    return write_pieces(path, pieces, recording)


def write_pieces(path: FilePath, pieces: Iterable[Complex], like: Recording) -> Path:
    """Save consecutive pieces (channels, samples) with the rate, captures and labels of `like`."""
    name = Path(path).name.removesuffix(META).removesuffix(DATA).removesuffix(".sigmf")
    meta, data = (Path(path).with_name(name + suffix) for suffix in (META, DATA))
    protect(like, meta, data)
    digest = hashlib.sha512()
    with atomic(data) as partial, partial.open("wb") as stream:
        for piece in pieces:
            is_complex = np.iscomplexobj(piece)
            interleaved = piece.T.astype("<c8" if is_complex else "<f4").tobytes()
            digest.update(interleaved)
            stream.write(interleaved)
    fields = {
        "core:datatype": "cf32_le" if is_complex else "rf32_le",
        "core:sha512": digest.hexdigest(),
    }
    annotations = []
    if like.labels is not None and like.label_bands_hz is not None:
        for (start, stop), (low, high) in zip(like.labels, like.label_bands_hz, strict=True):
            annotations.append(Annotation(start, stop, "busy", low, high))
    captures = _capture_fields(like.own_captures, like.own_epoch_ns)
    _write_metadata(meta, like, fields, captures, annotations)
    return meta


def write_annotations(
    path: FilePath, recording: Recording, annotations: Iterable[Sequence[object]]
) -> None:
    """Save findings as metadata. It names the samples' file if that is plain and lies beside it.

    The `Annotation`s count samples from the recording's start, and the file from the source's.
    """
    path = Path(path).absolute()
    protect(recording, path)
    if path.parent.is_dir() and sibling(path, DATA):
        raise ValueError(f"{path}: it belongs to the recording beside it, so choose another name")
    fields: Fields = {"core:datatype": getattr(recording.source, "datatype", "cf32_le")}
    file = _plain_file(recording)
    if file and file.parent == path.parent:
        fields["core:dataset"] = file.name
    else:
        fields |= {"core:metadata_only": True, "core:description": f"Findings in {recording.name}"}
    shifted = [
        x._replace(start=x.start + recording.start, stop=x.stop + recording.start)
        for x in (Annotation(*span) for span in annotations)  # type: ignore[arg-type]
    ]
    captures = _capture_fields(recording.captures or recording.own_captures, recording.epoch_ns)
    _write_metadata(path, recording, fields, captures, shifted)


def _plain_file(recording: Recording) -> Path | None:
    """The file that holds its samples and nothing else, if there is one."""
    file = getattr(recording.source, "content", None)
    sizes = [size for _, size in getattr(recording.source, "ranges", ())]
    return file if isinstance(file, Path) and sum(sizes) == file.stat().st_size else None


def _capture_fields(captures: Sequence[Capture], epoch_ns: int | None) -> list[Fields]:
    entries = []
    lead = 0
    for last, capture in zip([None, *captures], captures, strict=False):
        entry: Fields = {"core:sample_start": capture.start}
        if capture.center_hz is not None:
            entry["core:frequency"] = capture.center_hz
        if last is not None:
            # A break of unknown length is written as one lost sample, so that it stays a break.
            lead += max(capture.lost - last.lost, capture.center_hz == last.center_hz)
            entry["core:global_index"] = capture.start + lead
        elif epoch_ns is not None:
            entry["core:datetime"] = f"{np.datetime64(epoch_ns, 'ns')}Z"
        entries.append(entry)
    return entries


def _annotation_fields(annotation: Annotation) -> Fields:
    fields: Fields = {
        "core:sample_start": int(annotation.start),
        "core:sample_count": int(annotation.stop - annotation.start),
        "core:label": annotation.label,
    }
    # SigMF takes both edges or neither.
    if math.isfinite(annotation.low_hz) and math.isfinite(annotation.high_hz):
        fields["core:freq_lower_edge"] = float(annotation.low_hz)
        fields["core:freq_upper_edge"] = float(annotation.high_hz)
    if annotation.comment:
        fields["core:comment"] = annotation.comment
    return fields


def _write_metadata(
    path: Path,
    recording: Recording,
    fields: Fields,
    captures: list[Fields],
    annotations: list[Annotation],
) -> None:
    from sigmf import SigMFFile

    fields = {**fields, "core:num_channels": recording.channels, "core:recorder": _RECORDER}
    if recording.sample_rate_hz:
        fields["core:sample_rate"] = recording.sample_rate_hz
    entries = [_annotation_fields(annotation) for annotation in sorted(annotations)]
    described = SigMFFile({"global": fields, "captures": captures, "annotations": entries})
    with atomic(path) as partial:
        partial.write_text(described.dumps() + "\n", encoding="utf-8")


def protect(recording: Recording | PowerLog, *targets: FilePath) -> None:
    """Refuse to write over the files that `recording` was read from, or over others' metadata."""
    for target in map(Path, targets):
        if not target.exists():
            continue
        if any(map(target.samefile, recording.files)):
            raise ValueError(f"{target}: that is the input itself, so choose another name")
        is_metadata = target.suffix.lower() == META
        if is_metadata and global_fields(target).get("core:recorder") != _RECORDER:
            raise ValueError(f"{target}: it describes another recording, so choose another name")
