"""SigMF pairs and archives, in and out."""

from __future__ import annotations

import hashlib
import json
import tarfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from simulator.core.arrays import Complex, Int
from simulator.core.files import FilePath, atomic
from simulator.recordings.recording import Recording
from simulator.recordings.sources import Interleaved

META = ".sigmf-meta"
DATA = ".sigmf-data"
_ARCHIVES = (".sigmf", ".sigmf.gz", ".sigmf.xz")
_RECORDER = "coopsense"
_QUIET_LABELS = {"idle", "quiet", "noise", "hole", "at the floor"}


def describes(file: Path, states_format: bool) -> bool:
    """Whether `file` is SigMF by its name, or by metadata of the same name beside it.

    If its extension states a format, that metadata may also be another file's.
    """
    if file.name.lower().endswith((META, DATA, *_ARCHIVES)):
        return True
    meta = _sibling(file, META)
    if meta is None or not states_format:
        return meta is not None
    fields = _global_fields(meta)
    if "core:dataset" in fields:
        return fields["core:dataset"] == file.name
    is_for_another = fields.get("core:metadata_only") or _sibling(file, DATA)
    return not (is_for_another or file.suffix.lower() in (".wav", ".npy"))


def _global_fields(meta: Path) -> dict[str, Any]:
    """Nothing, if the file is damaged."""
    try:
        return dict(_parsed(meta.read_bytes())["global"])
    except (ValueError, KeyError, TypeError):
        return {}


def open_recording(file: Path) -> Recording:
    from sigmf.error import SigMFError

    try:
        if file.name.lower().endswith(_ARCHIVES):
            return _open_archive(file)
        return _open_pair(file)
    except (SigMFError, KeyError, TypeError, AttributeError, json.JSONDecodeError) as error:
        raise ValueError(f"its SigMF metadata is damaged or incomplete ({error!r})") from None


def _parsed(text: bytes) -> Any:
    """Some tools write counts as 1024.0."""
    return json.loads(
        text, parse_float=lambda x: int(float(x)) if float(x).is_integer() else float(x)
    )


def _siblings(file: Path) -> list[Path]:
    return [other for other in file.parent.iterdir() if other.stem == file.stem]


def _sibling(file: Path, suffix: str) -> Path | None:
    return next((other for other in _siblings(file) if other.suffix.lower() == suffix), None)


def _open_pair(file: Path) -> Recording:
    meta = _sibling(file, META)
    if meta is None:
        raise ValueError(f"{file.stem}{META} is missing: restore it, or give format=")
    metadata = _parsed(meta.read_bytes())
    named = metadata["global"].get("core:dataset")
    data = file if file != meta else meta.with_name(named) if named else _sibling(meta, DATA)
    if data is None and not metadata["global"].get("core:metadata_only"):
        data = next(
            (x for x in _siblings(meta) if x.suffix.lower() in (".iq", ".bin", ".dat", ".raw")),
            None,
        )
    if data is None or not data.is_file():
        raise ValueError(
            f"its samples are missing: put them beside it as {named or meta.stem + DATA}"
        )
    return _described(metadata, data, 0, data.stat().st_size, (meta, data))


def _open_archive(file: Path) -> Recording:
    with tarfile.open(file) as archive:
        members = [m for m in archive if m.isfile() and not Path(m.name).name.startswith("._")]
        metas = [member for member in members if member.name.lower().endswith(META)]
        if len(metas) != 1:
            raise ValueError(f"it holds {len(metas)} recordings, not one: unpack it and pick")
        unpacked: Any = archive.extractfile
        metadata = _parsed(unpacked(metas[0]).read())
        endings = (DATA, metadata["global"].get("core:dataset", DATA).lower())
        data = next((member for member in members if member.name.lower().endswith(endings)), None)
        if data is None:
            raise ValueError("it is truncated: it holds metadata but no samples")
        if file.suffix.lower() == ".sigmf":
            return _described(metadata, file, data.offset_data, data.size, ())
        return _described(metadata, unpacked(data).read(), 0, data.size, ())


def _described(
    metadata: dict[str, Any], content: Path | bytes, offset: int, size: int, files: tuple[Path, ...]
) -> Recording:
    from sigmf import SigMFFile, hashing

    described = SigMFFile(metadata={"captures": [], "annotations": [], **metadata})
    field = described.get_global_field
    captures = described.get_captures() or [{}]
    datatype = metadata["global"]["core:datatype"]
    channels = field("core:num_channels", 1)
    if channels < 1:
        raise ValueError(f"core:num_channels must be at least 1, not {channels}")
    stride = described.get_sample_size() * channels
    first = field("core:offset", 0)
    starts = [0, *(capture["core:sample_start"] - first for capture in captures[1:])]
    ranges = []
    position = offset
    end = offset + size - field("core:trailing_bytes", 0)
    for capture, start, stop in zip(captures, starts, [*starts[1:], None], strict=True):
        position += capture.get("core:header_bytes", 0)
        ranges.append((position, end - position if stop is None else (stop - start) * stride))
        position += ranges[-1][1]
    source = Interleaved(content, datatype, channels, tuple(ranges))
    if (promised := field("core:sha512")) and size:
        found = (
            hashlib.sha512(content).hexdigest()
            if isinstance(content, bytes)
            else hashing.calculate_sha512(filename=content, offset=offset, size=size)
        )
        if found != promised.lower():
            raise ValueError("it is truncated or damaged: its samples do not match core:sha512")
    length = source.shape[1]
    labels = _labels(described.get_annotations(), first, np.array([*starts, length]))
    rate = field("core:sample_rate")
    center = captures[0].get("core:frequency")
    return Recording(source, 0, length, rate, center, labels, files)


def _labels(annotations: list[dict[str, Any]], first: int, capture_edges: Int) -> Int | None:
    busy = []
    length = capture_edges[-1]
    for annotation in annotations:
        start = annotation["core:sample_start"] - first
        capture_end = capture_edges[capture_edges > start].min(initial=length)
        stop = start + annotation.get("core:sample_count", capture_end - start)
        if max(start, stop) > length > 0:
            raise ValueError(
                f"it is truncated: an annotation reaches sample {max(start, stop):,} of {length:,}"
            )
        if str(annotation.get("core:label", "")).lower() not in _QUIET_LABELS:
            busy.append((start, stop))
    return np.array(busy, int).reshape(-1, 2) if annotations else None


def write(path: FilePath, recording: Recording) -> Path:
    """Save a recording as a SigMF pair, with its labels as annotations.

    Args:
        path: The pair's name, without an extension.
        recording: What to save.

    Returns:
        The path of the metadata.
    """
    step = max(1, 2**19 // recording.channels)
    pieces = (recording[start : start + step].iq for start in range(0, len(recording), step))
    return write_pieces(path, pieces, recording)


def write_pieces(path: FilePath, pieces: Iterable[Complex], like: Recording) -> Path:
    """Save consecutive pieces (channels, samples) with the rate, centre and labels of `like`."""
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
    spans = [] if like.labels is None else [(a, b, "busy") for a, b in like.labels]
    write_metadata(meta, like, fields, spans)
    return meta


def write_annotations(
    path: FilePath, recording: Recording, spans: list[tuple[int, int, str]]
) -> None:
    """Save findings as metadata. It names the samples' file if that is plain and lies beside it."""
    path = Path(path).absolute()
    source = recording.source
    protect(recording, path)
    if path.parent.is_dir() and _sibling(path, DATA):
        raise ValueError(f"{path}: it belongs to the recording beside it, so choose another name")
    fields: dict[str, Any] = {"core:datatype": getattr(source, "datatype", "cf32_le")}
    file = getattr(source, "content", None)
    plain = isinstance(file, Path) and getattr(source, "ranges", None) == (
        (0, file.stat().st_size),
    )
    if plain and isinstance(file, Path) and file.parent == path.parent:
        fields["core:dataset"] = file.name
    else:
        fields |= {"core:metadata_only": True, "core:description": f"Findings in {recording.name}"}
    shifted = [
        (start + recording.start, stop + recording.start, text) for start, stop, text in spans
    ]
    write_metadata(path, recording, fields, shifted)


def write_metadata(
    path: Path, recording: Recording, fields: dict[str, Any], spans: list[tuple[int, int, str]]
) -> None:
    from sigmf import SigMFFile

    fields = {**fields, "core:num_channels": recording.channels, "core:recorder": _RECORDER}
    if recording.sample_rate_hz:
        fields["core:sample_rate"] = recording.sample_rate_hz
    center = {} if recording.center_hz is None else {"core:frequency": recording.center_hz}
    annotations = [
        {
            "core:sample_start": int(start),
            "core:sample_count": int(stop - start),
            "core:label": text,
        }
        for start, stop, text in sorted(spans)
    ]
    captures = [{"core:sample_start": 0, **center}]
    described = SigMFFile({"global": fields, "captures": captures, "annotations": annotations})
    with atomic(path) as partial:
        partial.write_text(described.dumps() + "\n", encoding="utf-8")


def protect(recording: Recording, *targets: FilePath) -> None:
    """Refuse to write over the files that `recording` was read from, or over others' metadata."""
    for target in map(Path, targets):
        if not target.exists():
            continue
        if any(map(target.samefile, recording.files)):
            raise ValueError(f"{target}: that is the input itself, so choose another name")
        is_metadata = target.suffix.lower() == META
        if is_metadata and _global_fields(target).get("core:recorder") != _RECORDER:
            raise ValueError(f"{target}: it describes another recording, so choose another name")
