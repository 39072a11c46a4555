"""What a scan found."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from simulator.core.arrays import Array, Bool, Real, ratio, runs
from simulator.core.display import html_table
from simulator.core.files import FilePath
from simulator.core.validation import NonNegative, checked
from simulator.detectors import Model
from simulator.recordings import PowerLog, Recording
from simulator.scanning import saving, scores, spectrum, tables
from simulator.scanning.channels import Use
from simulator.scanning.detection import Verdicts
from simulator.scanning.parts import Part
from simulator.traffic import Replay

if TYPE_CHECKING:
    import pandas
    import xarray

HOLE = "hole"
FLOOR = "at the floor"


class Hole(NamedTuple):
    """A run of blocks in which the whole band is idle.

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

    Times are in seconds from its start, and frequencies in Hz, absolute where the centre is known.
    Without a rate they are in samples and in cycles per sample. In a power log, a sweep stands
    for both a sample and a block.

    Args:
        recording: What was scanned.
        parts: Its unbroken stretches, with their emissions.
        verdicts: Those on the blocks of each part.
        use: That of each channel, if `channel_hz` was given.
        confirmed: Whether the floor came from a stretch that is known to be quiet.
        is_joint: Whether the emissions helped to decide, as they do unless a detector is named.
    """

    recording: Recording | PowerLog
    parts: list[Part]
    verdicts: list[Verdicts]
    use: list[Use] | None
    confirmed: bool
    is_joint: bool

    @cached_property
    def emissions(self) -> pandas.DataFrame:
        """A row for each transmission: start, stop, start_s, stop_s, low_hz, high_hz and snr_db.

        The SNR is that in its own band. The column `kind` says "emission", or "steady line" for
        a narrow one that may be the receiver's own.
        """
        return tables.emissions(self.parts)

    def free(self, width_hz: float = 0, duration_s: float = 0) -> pandas.DataFrame:
        """The holes in time and frequency, with the columns of `emissions`.

        Each is as wide and as long as it can be, so holes may overlap.

        Args:
            width_hz: The least width.
            duration_s: The least length.
        """
        least = checked("width_hz", width_hz, NonNegative)
        shortest = checked("duration_s", duration_s, NonNegative)
        if least > 1 and not self.has_units:
            raise ValueError(
                f"width_hz: {self.recording.name} has no rate. Read it with sample_rate_hz="
            )
        holes = [spectrum.holes(part, found, least, shortest) for part, found in self._pairs]
        return tables.of_boxes(self.parts, holes).assign(kind=self._idle_status)

    @cached_property
    def grid(self) -> xarray.DataArray:
        """On ("time", "frequency"), whether an emission touches a cell or the scan cannot tell."""
        return tables.grid(spectrum.grid(self.parts, self.verdicts), self.has_units)

    @cached_property
    def channels(self) -> pandas.DataFrame:
        """A row for each channel: its `occupancy`, `duty_cycle` and count of `emissions`.

        The occupancy is the share of its decided blocks that are busy, and the duty cycle the
        share of that time in which an emission is on.
        """
        if self.use is None:
            raise ValueError("channels: give their width, as in scan(recording, channel_hz=25e3)")
        return tables.channels(self.use, len(self.decision))

    @property
    def occupancy(self) -> float:
        """The share of the decided blocks that are busy, or NaN if the scan cannot tell."""
        return ratio((self.decision & self.decided).sum(), self.decided.sum())

    @cached_property
    def band_occupancy(self) -> float:
        """The share of all time and frequency that emissions take."""
        return spectrum.band_occupancy(self.parts, self.verdicts)

    @property
    def reason(self) -> str | None:
        """Why the scan cannot tell signal from floor, in the recording or in a part of it."""
        reasons = (part.search.reason for part in self.parts if part.search.reason)
        return next((f"cannot tell: {reason}" for reason in reasons), None)

    @cached_property
    def decision(self) -> Bool:
        """Whether each block is busy."""
        return self._joined("decision")

    @cached_property
    def decided(self) -> Bool:
        """False for a block in which a receiver wrote only zeros, or the scan cannot tell."""
        return self._joined("decided")

    @cached_property
    def score(self) -> Real:
        """The detector's score of each block, or NaN where it gave none."""
        return self._joined("score")

    @property
    def held_out(self) -> Bool:
        """The blocks that could not have set the threshold."""
        return self._joined("held_out")

    @property
    def model(self) -> Model | None:
        """The detector with its threshold on this noise, or None if no blocks were quiet."""
        return self._calibrated.model

    @property
    def threshold(self) -> float:
        """The score above which a block is busy."""
        return self._calibrated.threshold

    @property
    def quiet_blocks(self) -> int:
        """How many blocks set the threshold."""
        return self._calibrated.quiet_blocks

    @property
    def supported_pfa(self) -> float:
        """The Pfa that was asked for, or the least that so few quiet blocks can hold."""
        return self._calibrated.supported_pfa

    @property
    def samples(self) -> int:
        """The length of a block, in the recording's samples."""
        return self.parts[0].samples

    @property
    def has_units(self) -> bool:
        """Whether times and frequencies are in seconds and Hz."""
        return isinstance(self.recording, PowerLog) or bool(self.recording.sample_rate_hz)

    @cached_property
    def holes(self) -> list[Hole]:
        """Every run of idle blocks, in order. An emission ends one, whatever the detector says."""
        holes = []
        for part, idle in zip(self.parts, self._idle, strict=True):
            spans = runs(idle) * part.samples
            times = part.time(spans) * (1 if self.has_units else np.nan)
            for (start, stop), (start_s, stop_s) in zip(
                (spans + part.offset).tolist(), times.tolist(), strict=True
            ):
                holes.append(Hole(start, stop, start_s, stop_s - start_s, self._idle_status))
        return holes

    @cached_property
    def trace(self) -> xarray.Dataset:
        """One row for each block, on the time of its start."""
        columns = {"score": self.score, "decision": self.decision, "decided": self.decided}
        counts = [part.blocks for part in self.parts]
        columns["threshold"] = np.repeat([found.threshold for found in self.verdicts], counts)
        if isinstance(self.recording, Recording) and self.recording.labels is not None:
            stretches = (scores.labelled(self.recording, part) for part in self.parts)
            shares = [stretch.labelled_share(self.samples) for stretch in stretches]
            columns["busy"] = np.concatenate(shares) > 0
        return tables.trace(self.parts, columns, self.has_units)

    @cached_property
    def metrics(self) -> dict[str, Any]:
        """A summary, with scores against the recording's labels where it has any."""
        lines = sum(int(part.emissions["is_line"].sum()) for part in self.parts)
        summary: dict[str, Any] = {
            "blocks": len(self.decision),
            "samples": self.samples,
            "occupancy": self.occupancy,
            "band_occupancy": self.band_occupancy,
            "emissions": sum(len(part.emissions) for part in self.parts) - lines,
            "steady_lines": lines,
            "holes" if self.confirmed else "stretches_at_the_floor": sum(
                len(runs(idle)) for idle in self._idle
            ),
            "decided_by": self._decided_by,
            "threshold": self.threshold,
            "quiet_blocks": self.quiet_blocks,
            "supported_pfa": self.supported_pfa,
            "undecided_blocks": int((~self.decided).sum()),
            "samples_left_over": len(self.recording) - len(self.decision) * self.samples,
        }
        if self.reason:
            summary["reason"] = self.reason
        if isinstance(self.recording, Recording) and self.recording.labels is not None:
            found = (self.parts, self.verdicts, self.confirmed, self.is_joint)
            summary |= scores.against_labels(self.recording, *found)
        return summary

    def traffic(self) -> Any:
        """A scenario's `traffic`: a `Replay` of the band, or a tuple with one for each channel.

        All that is not known to be idle counts as busy. `.fitted()` is the matching `OnOff`.
        """
        name = self.recording.name
        if not self.has_units:
            raise ValueError(f"{name}: traffic needs its rate; read it with sample_rate_hz=")
        if not self.decided.any():
            raise ValueError(f"{name}: it gives no traffic, since the scan {self.reason}")
        if len(self.parts) > 1:
            raise ValueError(f"{name}: it retunes or has gaps, so scan one of `recording.parts`")
        start_s, stop_s = self.parts[0].time(self.parts[0].edges[[0, -1]])

        def replay(idle_s: Real) -> Replay:
            edges = np.r_[start_s, idle_s.ravel(), stop_s].reshape(-1, 2) - start_s
            return Replay(edges[edges[:, 1] > edges[:, 0]].tolist(), stop_s - start_s)

        if self.use is None:
            return replay(self.parts[0].time(runs(self._idle[0]) * self.samples))
        return tuple(replay(channel.idle_spans) for channel in self.use)

    def save(self, path: FilePath) -> None:
        """Save the emissions and the band's stretches as .csv, or as SigMF annotations.

        Args:
            path: A name that ends in .csv or .sigmf-meta.
        """
        states = {
            "busy": [
                found.decided & ~idle for found, idle in zip(self.verdicts, self._idle, strict=True)
            ],
            self._idle_status: self._idle,
            "undecided": [~found.decided for found in self.verdicts],
        }
        saving.save(tables.findings(self.parts, states), self.recording, path)

    @property
    def _pairs(self) -> list[tuple[Part, Verdicts]]:
        return list(zip(self.parts, self.verdicts, strict=True))

    @cached_property
    def _idle(self) -> list[Bool]:
        return [
            found.decided & ~(found.decision | part.busy | part.unknown_in(part.band))
            for part, found in self._pairs
        ]

    @property
    def _idle_status(self) -> str:
        return HOLE if self.confirmed else FLOOR

    @property
    def _calibrated(self) -> Verdicts:
        return next((found for found in self.verdicts if found.model), self.verdicts[0])

    @property
    def _decided_by(self) -> str:
        if not self.model:
            return "emissions"
        return f"emissions and {self.model.label}" if self.is_joint else self.model.label

    def _joined(self, name: str) -> Array:
        arrays = [getattr(found, name) for found in self.verdicts]
        return np.concatenate(arrays) if arrays[1:] else arrays[0]

    def __repr__(self) -> str:
        count = self.metrics["emissions"]
        summary = f"{count:,} emission{'s' * (count != 1)}, occupancy {self.occupancy:.3f}"
        return f"<Scan of {self.recording.name}: {summary if self.decided.any() else self.reason}>"

    def _repr_html_(self) -> str:
        return html_table(self.metrics)
