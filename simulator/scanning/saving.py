"""A scan's findings as a table, or as SigMF annotations."""

from __future__ import annotations

import math
from pathlib import Path
from typing import TYPE_CHECKING

from simulator.core.files import FilePath, write_csv
from simulator.recordings import PowerLog, Recording, sigmf_files
from simulator.recordings.sigmf_files import Annotation
from simulator.recordings.sigmf_metadata import META

if TYPE_CHECKING:
    import pandas


def save(findings: pandas.DataFrame, recording: Recording | PowerLog, path: FilePath) -> None:
    """`findings` has the columns of `Scan.emissions`, with "status" for "kind"."""
    suffix = Path(path).suffix.lower()
    if suffix not in (".csv", META):
        raise ValueError(f"{path}: findings save as .csv or {META}")
    sigmf_files.protect(recording, path)
    has_units = isinstance(recording, PowerLog) or recording.sample_rate_hz
    if suffix == ".csv":
        table = findings.assign(duration_s=findings["stop_s"] - findings["start_s"])
        times = ["start_s", "duration_s", "stop_s"] if has_units else []
        return write_csv(
            table[["start", "stop", "status", *times, "low_hz", "high_hz", "snr_db"]], path
        )
    if isinstance(recording, PowerLog):
        raise ValueError(f"{path}: SigMF annotates samples, so save a power log's findings as .csv")
    annotations = []
    for row in findings.itertuples():
        low_hz, high_hz = (row.low_hz, row.high_hz) if has_units else (math.nan, math.nan)
        comment = f"SNR {row.snr_db:.1f} dB" if math.isfinite(row.snr_db) else ""
        annotations.append(Annotation(row.start, row.stop, row.status, low_hz, high_hz, comment))
    return sigmf_files.write_annotations(path, recording, annotations)
