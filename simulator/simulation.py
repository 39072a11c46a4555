"""`simulate` and its result, and the same world written out as a recording."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from simulator import provenance, recordings
from simulator.clock import TICKS_PER_S, frames_in, ticks
from simulator.core.arrays import Complex, Real
from simulator.core.devices import CPU
from simulator.core.files import FilePath
from simulator.core.progress import progress
from simulator.core.randomness import Streams
from simulator.detectors import Model
from simulator.detectors.observation import Observation
from simulator.engine import Engine, Frames, timetables
from simulator.metrics import Airtime, Metrics, airtime, measure
from simulator.places import Drop
from simulator.readying import train
from simulator.recordings.sigmf_files import write_pieces
from simulator.sampling import Sampler, drop_of
from simulator.scenario import Scenario

if TYPE_CHECKING:
    import xarray

_MAX_RECORDED_SAMPLES = 2**31


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    scenario: Scenario
    model: Model
    seed: int
    metrics: Metrics
    frames: Frames

    @cached_property
    def airtime(self) -> Airtime:
        return airtime(self.scenario, self.frames)

    @cached_property
    def trace(self) -> "xarray.Dataset":
        """One row for each frame. Its time is when sensing ends, in seconds."""
        import xarray

        frames, scenario = self.frames, self.scenario
        time, sends = self.airtime, ~frames.decision
        names = (
            "busy",
            "switched",
            "score",
            "threshold",
            "decision",
            "decided",
            "reports",
            "channel",
        )
        columns = {name: getattr(frames, name) for name in names} | {
            "transmit_s": (time.clear + time.collided) * sends / TICKS_PER_S,
            "collision_s": time.collided * sends / TICKS_PER_S,
            "idle_s": time.idle / TICKS_PER_S,
        }
        ends = np.arange(len(sends)) * ticks(scenario.frame_s) + ticks(scenario.sensing_s)
        return xarray.Dataset(
            {name: ("time", values) for name, values in columns.items()},
            {"time": ("time", ends / TICKS_PER_S, {"units": "s"})},
            provenance.attributes(scenario, self.seed),
        )

    @property
    def duration_s(self) -> float:
        return self.frames.timetables[0].end / TICKS_PER_S

    @property
    def drop(self) -> Drop | None:
        """Where everyone stood, if the scenario has places."""
        return drop_of(self.scenario, self.seed)

    def busy_periods_s(self, channel: int = 0) -> Real:
        """The primary's (start, stop) times."""
        return self.frames.timetables[channel].periods(busy=True) / TICKS_PER_S

    def observations(self, channel: int = 0) -> Iterator[Observation]:
        """Draw again what the users observed, or would have, on one channel: blocks of frames."""
        need, count = self.scenario.needs, self.metrics.frames
        sampler = Sampler(self.scenario, need, _streams(self.seed).child(channel), None)
        starts = np.arange(count) * ticks(self.scenario.frame_s)
        for chunk, first in enumerate(range(0, count, sampler.chunk)):
            block = starts[first : first + sampler.chunk]
            yield sampler.observe(
                chunk, self.frames.timetables[channel].activity(block, self.scenario)
            )

    def __repr__(self) -> str:
        names = ("pd", "pfa", "hole_utilization", "interference")
        figures = ", ".join(f"{name} {getattr(self.metrics, name):.3f}" for name in names)
        return f"<Run of {self.model.label}, {self.metrics.frames:,} frames: {figures}>"

    def _repr_html_(self) -> str:
        return self.metrics._repr_html_()


def _streams(seed: int, drop: int = 0) -> Streams:
    return Streams(seed).child(f"run in drop {drop}" if drop else "run")


def simulate(
    scenario: Scenario, duration_s: float = 60, seed: int = 0, *, device: str = CPU
) -> Run:
    """Run the network for the whole frames in `duration_s`. An untrained detector trains first."""
    if not isinstance(scenario, Scenario):
        raise ValueError(f"scenario: must be a Scenario, not {scenario!r:.60}")
    frames_in(scenario, duration_s)
    return run_trained(
        scenario, train(scenario, seed, device=device), duration_s, seed, device=device
    )


def run_trained(
    scenario: Scenario,
    model: Model,
    duration_s: float,
    seed: int,
    drop: int = 0,
    device: str = CPU,
) -> Run:
    count = frames_in(scenario, duration_s)
    frames = Engine(scenario, model, count, _streams(seed, drop), "evaluate", drop, device).run()
    return Run(scenario, model, seed, measure(scenario, frames), frames)


def record(scenario: Scenario, path: FilePath, duration_s: float, seed: int = 0) -> Path:
    """Write what the users would receive if they never stopped sensing, as a SigMF pair.

    The primary, of the first licensed channel, switches just as in `simulate` with this seed, and
    its busy periods become annotations. Waveform and gains are drawn anew every `samples`.
    """
    rate = scenario.sample_rate_hz
    windows = frames_in(
        scenario.replace(frame_s=scenario.sensing_s, link=type(scenario.link)()), duration_s
    )
    total = windows * scenario.samples
    if total * scenario.users > _MAX_RECORDED_SAMPLES:
        raise ValueError(
            f"duration_s: a file is limited to {_MAX_RECORDED_SAMPLES:,} samples of all users"
        )
    timetable = timetables(scenario, _streams(seed), ticks(total / rate))[0]
    sampler = Sampler(scenario, "samples", Streams(seed).child("record"), None)
    starts = np.rint(np.arange(windows) * scenario.sensing_s * TICKS_PER_S).astype(np.int64)

    def pieces() -> Iterator[Complex]:
        firsts = range(0, windows, sampler.chunk)
        for chunk, first in enumerate(progress(firsts, len(firsts), "Recording")):
            activity = timetable.activity(starts[first : first + sampler.chunk], scenario)
            yield np.hstack(list(sampler.observe(chunk, activity).iq))

    labels = np.minimum(
        np.ceil(timetable.periods(busy=True) * (rate / TICKS_PER_S) - 1e-6), total
    ).astype(int)
    like = recordings.from_array(np.ones((scenario.users,) * 2), rate)
    return write_pieces(path, pieces(), replace(like, labels=labels[labels[:, 1] > labels[:, 0]]))
