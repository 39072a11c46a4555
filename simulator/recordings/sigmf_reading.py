"""Open SigMF pairs, archives and collections."""

from __future__ import annotations

import hashlib
import json
import tarfile
import zipfile
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

from simulator.core.validation import Positive, checked
from simulator.recordings import sigmf_metadata
from simulator.recordings.recording import Recording, whole
from simulator.recordings.sigmf_metadata import (
    DATA,
    META,
    Fields,
    global_fields,
    parsed,
    sibling,
    siblings,
    starts_in_file,
)
from simulator.recordings.sources import Interleaved, require_room

COLLECTION = ".sigmf-collection"
ARCHIVES = (".sigmf", ".sigmf.gz", ".sigmf.xz", ".sigmf.zip")
_DAMAGE = (KeyError, TypeError, AttributeError, json.JSONDecodeError, UnicodeDecodeError)


def describes(file: Path, is_raw: bool, is_container: bool) -> bool:
    """Whether `file` is SigMF by its name, or by metadata of the same name beside it.

    If the file's format is known without it, that metadata may also be another file's.
    """
    if file.name.lower().endswith((META, DATA, *ARCHIVES)):
        return True
    meta = sibling(file, META)
    if meta is None or not (is_raw or is_container):
        return meta is not None
    fields = global_fields(meta)
    if "core:dataset" in fields:
        return fields["core:dataset"] == file.name
    is_for_another = fields.get("core:metadata_only") or sibling(file, DATA)
    return not (is_for_another or is_container)


def open_recording(file: Path) -> Recording:
    from sigmf.error import SigMFError

    try:
        if not file.name.lower().endswith(ARCHIVES):
            return _open_pair(file)
        return _open_zip(file) if file.suffix.lower() == ".zip" else _open_tar(file)
    except (SigMFError, *_DAMAGE) as error:
        raise ValueError(f"its SigMF metadata is damaged or incomplete ({error!r})") from None


def streams(collection: Path) -> list[Path]:
    """The metadata of each recording in a collection."""
    try:
        listed = parsed(collection.read_bytes())["collection"]["core:streams"]
        # SigMF 1.0 lists [name, hash], and later versions an object.
        names = [stream["name"] if isinstance(stream, dict) else stream[0] for stream in listed]
        metas = [collection.parent / (name.removesuffix(META) + META) for name in names]
    except (IndexError, *_DAMAGE) as error:
        raise ValueError(f"its SigMF metadata is damaged or incomplete ({error!r})") from None
    if not metas:
        raise ValueError("it lists no recordings")
    return metas


def _open_pair(file: Path) -> Recording:
    meta = sibling(file, META)
    if meta is None:
        raise ValueError(f"{file.stem}{META} is missing: restore it, or give format=")
    metadata = parsed(meta.read_bytes())
    named = metadata["global"].get("core:dataset")
    data = file if file != meta else meta.with_name(named) if named else sibling(meta, DATA)
    if data is None and not metadata["global"].get("core:metadata_only"):
        data = next(
            (x for x in siblings(meta) if x.suffix.lower() in (".iq", ".bin", ".dat", ".raw")),
            None,
        )
    if data is None or not data.is_file():
        raise ValueError(
            f"its samples are missing: put them beside it as {named or meta.stem + DATA}"
        )
    return replace(_described(metadata, data, 0, data.stat().st_size), files=(meta, data))


def _open_tar(file: Path) -> Recording:
    with tarfile.open(file) as archive:
        members = {member.name: member for member in archive if member.isfile()}
        unpacked: Any = archive.extractfile
        meta = members[_meta_among(members)]
        require_room(meta.size)
        metadata = parsed(unpacked(meta).read())
        data = members[_data_among(members, metadata)]
        if file.suffix.lower() == ".sigmf":
            return _described(metadata, file, data.offset_data, data.size)
        require_room(data.size)
        return _described(metadata, unpacked(data).read(), 0, data.size)


def _open_zip(file: Path) -> Recording:
    with zipfile.ZipFile(file) as archive:
        meta = archive.getinfo(_meta_among(archive.namelist()))
        if meta.flag_bits & 1:
            raise ValueError("it is encrypted: unpack it first")
        require_room(meta.file_size)
        metadata = parsed(archive.read(meta))
        data = archive.getinfo(_data_among(archive.namelist(), metadata))
        require_room(data.file_size)
        return _described(metadata, archive.read(data), 0, data.file_size)


def _ending_in(names: Iterable[str], *endings: str) -> list[str]:
    """Without the twins that macOS adds to an archive."""
    own = [name for name in names if not PurePosixPath(name).name.startswith("._")]
    return [name for name in own if name.lower().endswith(endings)]


def _meta_among(names: Iterable[str]) -> str:
    metas = _ending_in(names, META)
    if len(metas) != 1:
        raise ValueError(f"it holds {len(metas)} recordings, not one: unpack it and pick")
    return metas[0]


def _data_among(names: Iterable[str], metadata: Fields) -> str:
    found = _ending_in(names, DATA, metadata["global"].get("core:dataset", DATA).lower())
    if not found:
        raise ValueError("it is truncated: it holds metadata but no samples")
    return found[0]


def _described(metadata: Fields, content: Path | bytes, position: int, size: int) -> Recording:
    """The recording whose dataset is `size` bytes of `content`, from `position` on."""
    from sigmf import SigMFFile

    described = SigMFFile(metadata={"captures": [], "annotations": [], **metadata})
    field = described.get_global_field
    datatype = metadata["global"]["core:datatype"]
    channels = field("core:num_channels", 1)
    if channels < 1:
        raise ValueError(f"core:num_channels must be at least 1, not {channels}")
    stride = described.get_sample_size() * channels
    offset = field("core:offset", 0)
    captures = described.get_captures() or [{}]
    starts = [0]
    if len(captures) > 1:
        starts += starts_in_file(captures, offset, size // stride)[1:]
    if starts != sorted(starts):
        raise ValueError("its captures are not in the order of their core:sample_start")
    end = position + size - field("core:trailing_bytes", 0)
    ranges = _ranges(captures, starts, stride, position, end)
    source = Interleaved(content, datatype, channels, ranges)
    if (promised := field("core:sha512")) and size:
        _require_checksum(promised, content, position, size)
    rate = checked("core:sample_rate", field("core:sample_rate"), Positive | None)
    recording = sigmf_metadata.with_captures(whole(source, rate), captures, starts)
    return sigmf_metadata.with_labels(recording, described.get_annotations(), offset, starts)


def _ranges(
    captures: list[Fields], starts: list[int], stride: int, position: int, end: int
) -> tuple[tuple[int, int], ...]:
    """The (offset, size) in bytes of each capture's samples."""
    ranges = []
    for capture, start, stop in zip(captures, starts, [*starts[1:], None], strict=True):
        position += capture.get("core:header_bytes", 0)
        size = end - position if stop is None else (stop - start) * stride
        ranges.append((position, size))
        position += size
    return tuple(ranges)


def _require_checksum(promised: str, content: Path | bytes, position: int, size: int) -> None:
    from sigmf import hashing

    if isinstance(content, bytes):
        found = hashlib.sha512(content).hexdigest()
    else:
        found = hashing.calculate_sha512(filename=content, offset=position, size=size)
    if found != promised.lower():
        raise ValueError("it is truncated or damaged: its samples do not match core:sha512")
