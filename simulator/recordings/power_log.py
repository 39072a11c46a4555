"""A power log: the levels that a sweeping receiver measured, without the samples."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

from simulator.core.arrays import Int, Real
from simulator.recordings.recording import bounds


@dataclass(frozen=True, eq=False, repr=False)
class PowerLog:
    """Power by sweep and frequency, as rtl_power logs it. Slice it in sweeps, as in `log[:100]`.

    Args:
        power_db: The levels (sweeps, bins) on the tool's own scale, NaN where there is no value.
        low_hz: Each bin's lower edge. The bins rise and do not overlap, but may leave gaps.
        high_hz: Each bin's upper edge.
        time_s: When each sweep began, in seconds from the first.
        files: The files that it was read from.
        place_in_hop: Each bin's index within its tuning of the receiver, if known.
    """

    power_db: Real
    low_hz: Real
    high_hz: Real
    time_s: Real
    files: tuple[Path, ...] = ()
    place_in_hop: Int | None = None

    @property
    def name(self) -> str:
        """Its file's name."""
        return self.files[0].name if self.files else "the power log"

    def __len__(self) -> int:
        return len(self.power_db)

    def __getitem__(self, sweeps: slice) -> PowerLog:
        start, stop = bounds(sweeps, len(self), self.name, "sweeps", "log[:100]")
        time_s = self.time_s[start:stop] - self.time_s[start]
        return replace(self, power_db=self.power_db[start:stop], time_s=time_s)

    def __repr__(self) -> str:
        band = f"{self.low_hz[0] / 1e6:,g} to {self.high_hz[-1] / 1e6:,g} MHz"
        return f"<PowerLog {self.name}: {len(self):,} sweeps x {len(self.low_hz):,} bins, {band}>"
