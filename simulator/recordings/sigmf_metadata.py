"""What SigMF's captures and annotations mean for a recording."""

from __future__ import annotations

import json
import math
import re
from bisect import bisect_right
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from simulator.recordings.recording import Capture, Recording

type Fields = dict[str, Any]

META = ".sigmf-meta"
DATA = ".sigmf-data"
_QUIET_LABELS = {"idle", "quiet", "noise", "hole", "at the floor", "steady line", "undecided"}
_NOTE_LABELS = {"note", "comment", "calibration"}
_JITTER_S = 0.005
"""How far a computer's timestamp may be from the time of its sample."""
_CLOCK_ERROR = 1e-4
"""How far a receiver's true rate may be from the stated one, as a share of it."""


def parsed(text: bytes) -> Any:
    """Some tools write counts as 1024.0."""
    return json.loads(
        text, parse_float=lambda x: int(float(x)) if float(x).is_integer() else float(x)
    )


def global_fields(meta: Path) -> Fields:
    """Nothing, if the file is damaged."""
    try:
        return dict(parsed(meta.read_bytes())["global"])
    except ValueError, KeyError, TypeError:
        return {}


def siblings(file: Path) -> list[Path]:
    return [other for other in file.parent.iterdir() if other.stem == file.stem]


def sibling(file: Path, suffix: str) -> Path | None:
    return next((other for other in siblings(file) if other.suffix.lower() == suffix), None)


def starts_in_file(entries: list[Fields], offset: int, length: int) -> list[int]:
    """Where captures or annotations begin, counted from the file's first sample.

    SigMF counts from `core:offset` samples earlier, but many programs do not.
    """
    starts = [entry["core:sample_start"] for entry in entries]
    for start in starts:
        if not isinstance(start, int) or start < 0:
            raise ValueError(f"core:sample_start must be a count of samples, not {start!r}")
    if starts and min(starts) < offset and max(starts) <= length:
        return starts
    return [start - offset for start in starts]


def with_captures(recording: Recording, entries: list[Fields], starts: list[int]) -> Recording:
    """The recording with its centre, its time, and a capture wherever it retunes or has a gap."""
    rate = recording.sample_rate_hz
    captures = [Capture(0, _frequency(entries[0], None))]
    # The counter's lead over the file's own index, which grows with each lost sample.
    lead: Any = entries[0].get("core:global_index", entries[0].get("core:sample_start", 0))
    stamped = (0, entries[0].get("core:datetime"))
    for entry, start in zip(entries[1:], starts[1:], strict=True):
        last = captures[-1]
        center = _frequency(entry, last.center_hz)
        jump = entry.get("core:global_index", start + lead) - (start + lead)
        lead += jump
        stamp = entry.get("core:datetime")
        if not jump and rate:
            jump = round(rate * _gap_s(stamped[1], stamp, (start - stamped[0]) / rate))
        if stamp or jump:
            stamped = (start, stamp)
        if start < len(recording) and (jump or center != last.center_hz):
            if start == last.start:
                captures.pop()
            captures.append(Capture(start, center, last.lost + max(jump, 0) if start else 0))
    return replace(
        recording,
        center_hz=captures[0].center_hz,
        captures=tuple(captures) if len(captures) > 1 else (),
        epoch_ns=_epoch_ns(entries[0].get("core:datetime")),
    )


def _frequency(capture: Fields, default: float | None) -> float | None:
    hz = capture.get("core:frequency", default)
    if hz is not None and not (isinstance(hz, int | float) and math.isfinite(hz)):
        raise ValueError(f"core:frequency must be a number, not {hz!r}")
    return None if hz is None else float(hz)


def _epoch_ns(stamp: object) -> int | None:
    """A `core:datetime` in nanoseconds since 1970. One that is not ISO 8601 says nothing."""
    if not isinstance(stamp, str):
        return None
    import pandas

    try:
        time = pandas.to_datetime(stamp, format="ISO8601", utc=True)
        return None if time is pandas.NaT else time.value
    except ValueError, OverflowError:
        return None


def _gap_s(earlier: Any, later: Any, recorded_s: float) -> float:
    """The time between two stamps that is not in the samples, or 0 if their errors explain it."""
    first = _epoch_ns(earlier)
    second = _epoch_ns(later)
    if first is None or second is None:
        return 0
    gap_s = (second - first) / 1e9 - recorded_s
    # Some programs leave out trailing zeros, so the longer stamp shows the clock's resolution.
    decimals = max(map(len, re.findall(r"\.(\d+)", f"{earlier} {later}")), default=0)
    error_s = max(10**-decimals, _JITTER_S) + _CLOCK_ERROR * recorded_s
    return gap_s if abs(gap_s) > error_s else 0


def with_labels(
    recording: Recording, annotations: list[Fields], offset: int, capture_starts: list[int]
) -> Recording:
    """The recording with the annotations that mark transmissions in its band as labels."""
    length = len(recording)
    edges = [*capture_starts, length]
    spans = []
    bands = []
    marks_anything = False
    starts = starts_in_file(annotations, offset, length)
    for annotation, start in zip(annotations, starts, strict=True):
        capture_end = edges[min(bisect_right(edges, start), len(edges) - 1)]
        stop = start + annotation.get("core:sample_count", capture_end - start)
        if max(start, stop) > length > 0:
            raise ValueError(
                f"it is truncated: an annotation reaches sample {max(start, stop):,} of {length:,}"
            )
        start = max(start, 0)
        if stop <= start or _is_note(annotation, stop - start == length):
            continue
        band = _band(annotation, recording, start, stop)
        if band is None:
            continue
        marks_anything = True
        if _label(annotation) not in _QUIET_LABELS:
            spans.append((start, stop))
            bands.append(band)
    if not marks_anything:
        return recording
    return replace(
        recording,
        labels=np.array(spans, int).reshape(-1, 2),
        label_bands_hz=np.array(bands, float).reshape(-1, 2),
    )


def _label(annotation: Fields) -> str:
    return str(annotation.get("core:label") or "").strip().lower()


def _is_note(annotation: Fields, covers_file: bool) -> bool:
    """Whether it describes the recording, instead of something that was received."""
    kinds = [str(x).lower() for name, x in annotation.items() if name.endswith(":annotation_type")]
    if kinds:
        return not re.search("emitter|emission|signal|transmi", kinds[0])
    if _label(annotation):
        return _label(annotation) in _NOTE_LABELS
    has_edges = "core:freq_lower_edge" in annotation or "core:freq_upper_edge" in annotation
    return covers_file and not has_edges


def _band(
    annotation: Fields, recording: Recording, start: int, stop: int
) -> tuple[float, float] | None:
    """An annotation's edges on the recording's axis, or None if they lie outside its band."""
    edges = [annotation.get(f"core:freq_{side}_edge") for side in ("lower", "upper")]
    if None in edges:
        return math.nan, math.nan
    low, high = sorted(map(float, edges))  # type: ignore[arg-type]
    if not recording.sample_rate_hz:
        return low, high
    half = recording.sample_rate_hz / 2
    centers = [capture.center_hz or 0 for capture in recording[start:stop].own_captures]
    if any(low < center + half and high > center - half for center in centers):
        return low, high
    # Some programs count from the centre even where they know it.
    if -half <= low and high <= half:
        return centers[0] + low, centers[0] + high
    # Without a centre, edges at radio frequency could be anywhere in the band.
    return (math.nan, math.nan) if recording.center_hz is None and low > 2 * half else None
