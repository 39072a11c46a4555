"""What a scan found."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from simulator.core.arrays import Bool, Real, power, ratio, runs, to_db
from simulator.core.display import html_table
from simulator.core.files import FilePath, write_csv
from simulator.core.intervals import bounded_mean
from simulator.detectors import Model
from simulator.recordings import Recording, sigmf_files
from simulator.traffic import Replay

if TYPE_CHECKING:
    import xarray

HOLE = "hole"
FLOOR = "at the floor"


class Hole(NamedTuple):
    """A run of idle blocks.

    Args:
        start: Its first sample.
        stop: The sample after its last.
        start_s: Its start in seconds, or NaN if the recording's rate is unknown.
        duration_s: Its length in seconds, likewise.
        status: "hole", or "at the floor" if no stretch was known to be quiet.
    """

    start: int
    stop: int
    start_s: float
    duration_s: float
    status: str


@dataclass(frozen=True, eq=False, repr=False)
class Scan:
    """What `scan` found in a recording.

    Args:
        recording: What was scanned.
        model: The detector, with its threshold on this recording's noise.
        score: One for each block. It is NaN where a receiver wrote only zeros, and such a block is
            neither busy nor a hole.
        decision: Whether each block is busy.
        held_out: The blocks that could not have set the threshold.
        quiet_blocks: How many blocks did.
        supported_pfa: The Pfa that was asked for, or the least that so few quiet blocks can hold.
        confirmed: Whether the threshold came from a stretch that is known to be quiet.
    """

    recording: Recording
    model: Model
    score: Real
    decision: Bool
    held_out: Bool
    quiet_blocks: int
    supported_pfa: float
    confirmed: bool

    @property
    def samples(self) -> int:
        """The length of a block."""
        return self.model.samples

    @property
    def threshold(self) -> float:
        """The score above which a block is busy."""
        return self.model.threshold

    @property
    def decided(self) -> Bool:
        """Whether each block has a score."""
        return ~np.isnan(self.score)

    @property
    def occupancy(self) -> float:
        """The share of the decided blocks that are busy."""
        return ratio(self.decision.sum(), self.decided.sum())

    @cached_property
    def holes(self) -> list[Hole]:
        """Every run of idle blocks, in order."""
        rate = self.recording.sample_rate_hz or np.nan
        status = HOLE if self.confirmed else FLOOR
        spans = (runs(self.decided & ~self.decision) * self.samples).tolist()
        return [
            Hole(start, stop, start / rate, (stop - start) / rate, status) for start, stop in spans
        ]

    @cached_property
    def trace(self) -> xarray.Dataset:
        """One row for each block, on the time of its start: in seconds, or else in samples."""
        import xarray

        starts = np.arange(len(self.score)) * self.samples
        rate = self.recording.sample_rate_hz
        columns = {"score": self.score, "decision": self.decision, "decided": self.decided}
        columns["threshold"] = np.broadcast_to(self.threshold, len(starts))
        if self.recording.labels is not None:
            columns["busy"] = self.recording.labelled_share(self.samples) > 0
        time = (
            ("time", starts / rate, {"units": "s"})
            if rate
            else ("time", starts, {"units": "samples"})
        )
        return xarray.Dataset(
            {k: ("time", v) for k, v in columns.items()}, {"time": time, "sample": ("time", starts)}
        )

    @cached_property
    def metrics(self) -> dict[str, Any]:
        """A summary, with scores against the recording's labels where it has any."""
        summary = {
            "blocks": len(self.score),
            "samples": self.samples,
            "occupancy": self.occupancy,
            "holes" if self.confirmed else "stretches_at_the_floor": len(
                runs(self.decided & ~self.decision)
            ),
            "threshold": self.threshold,
            "quiet_blocks": self.quiet_blocks,
            "supported_pfa": self.supported_pfa,
            "undecided_blocks": int((~self.decided).sum()),
            "samples_left_over": len(self.recording) % self.samples,
        }
        return (
            summary
            if self.recording.labels is None
            else summary | self._against(self.recording.labels)
        )

    def _against(self, labels: Real) -> dict[str, Any]:
        share = self.recording.labelled_share(self.samples)
        found: dict[str, Any] = {}
        # The floor is chosen by level, so leaving its blocks out of Pd would hide the misses.
        busy = (share == 1) & (self.held_out | (not self.confirmed))
        for name, counted in (
            ("pd", busy & self.decided),
            ("pfa", (share == 0) & self.held_out & self.decided),
        ):
            rate = ratio(self.decision[counted].sum(), counted.sum())
            found |= bounded_mean(rate, counted.sum()).named(name)
        before = np.append(0, np.cumsum(self.decision))
        first, after = np.minimum(
            [labels[:, 0] // self.samples, -(-labels[:, 1] // self.samples)], len(share)
        )
        return found | {
            "bursts": len(labels),
            "bursts_found": int((before[after] > before[first]).sum()),
        }

    def traffic(self) -> Replay:
        """The busy blocks as a primary's traffic. Its `.fitted()` is the matching `OnOff`."""
        if not self.recording.sample_rate_hz:
            raise ValueError(
                f"{self.recording.name}: traffic needs its rate; read it with sample_rate_hz="
            )
        block_s = self.samples / self.recording.sample_rate_hz
        return Replay((runs(self.decision) * block_s).tolist(), len(self.decision) * block_s)

    def spectrogram(self, columns: int = 800, bins: int = 256) -> Real:
        """Power in dBFS, (bins, columns), from f = -1/2 on. Long recordings are sampled."""
        length = len(self.score) * self.samples
        bins = min(bins, length)
        columns = min(columns, length // bins)
        taper = np.hanning(bins + 2)[1:-1]
        averaged = min(64, length // (columns * bins))
        starts = np.linspace(0, length, columns, endpoint=False).astype(int)
        frames = (
            self.recording[start : start + averaged * bins].iq.reshape(-1, bins) for start in starts
        )
        spectra = [power(np.fft.fft(x * taper)).mean(axis=0) / taper.sum() ** 2 for x in frames]
        return to_db(np.fft.fftshift(spectra, axes=1).T + 1e-30)

    def save(self, path: FilePath) -> None:
        """Save the busy and idle stretches as .csv, or as SigMF annotations (.sigmf-meta)."""
        spans = [
            (start, stop, "busy") for start, stop in (runs(self.decision) * self.samples).tolist()
        ]
        spans = sorted(spans + [(hole.start, hole.stop, hole.status) for hole in self.holes])
        sigmf_files.protect(self.recording, path)
        if _suffix(path) == sigmf_files.META:
            return sigmf_files.write_annotations(path, self.recording, spans)
        import pandas

        table = pandas.DataFrame(spans, columns=["start", "stop", "status"])
        rate = self.recording.sample_rate_hz
        if rate:
            table = table.assign(
                start_s=table.start / rate, duration_s=(table.stop - table.start) / rate
            )
        return write_csv(table, path)

    def __repr__(self) -> str:
        idle = "holes" if self.confirmed else "stretches at the floor"
        summary = f"occupancy {self.occupancy:.3f}, {len(self.holes):,} {idle}"
        return f"<Scan of {self.recording.name}: {summary}>"

    def _repr_html_(self) -> str:
        return html_table(self.metrics)


def _suffix(path: FilePath) -> str:
    suffix = Path(path).suffix.lower()
    if suffix not in (".csv", sigmf_files.META):
        raise ValueError(f"{path}: findings save as .csv or {sigmf_files.META}")
    return suffix
