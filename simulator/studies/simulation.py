"""`simulate` and its result."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from simulator.core.arrays import Real
from simulator.core.devices import CPU, check_device
from simulator.core.randomness import Streams
from simulator.detectors import Model
from simulator.detectors.observation import Observation
from simulator.events.air import Air
from simulator.events.clock import TICKS_PER_S, frames_in
from simulator.events.frames import Airtime, Frames, airtime
from simulator.events.metrics import Metrics, Runs
from simulator.learning.workers import Workers
from simulator.network.places import Drop
from simulator.scenario import Scenario
from simulator.scenario.definition import current
from simulator.studies import provenance
from simulator.studies.cases import prepare_one
from simulator.studies.runs import RunTask, run_streams

if TYPE_CHECKING:
    import xarray

_TRACED = ("busy", "switched", "score", "threshold", "decision", "decided", "reports", "channel")


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """One event simulation, as `simulate` returns it.

    Args:
        scenario: What was simulated.
        model: The trained detector that decided.
        seed: The seed.
        metrics: What the run achieved.
        frames: The record that `trace` is made from.

    Example:
        >>> run = simulate(Scenario(detector="energy"), duration_s=10)
        >>> run.trace["decision"].shape
        (200,)
    """

    scenario: Scenario
    model: Model
    seed: int
    metrics: Metrics
    frames: Frames

    @cached_property
    def airtime(self) -> Airtime:
        """When each frame's transmission would start, and how much of it would collide."""
        return airtime(self.scenario.schedule, self.frames)

    @cached_property
    def trace(self) -> xarray.Dataset:
        """One row for each frame. Its time is when sensing ends, in seconds."""
        import xarray

        schedule = self.scenario.schedule
        sends = ~self.frames.decision
        columns = {name: getattr(self.frames, name) for name in _TRACED}
        columns["transmit_s"] = (self.airtime.clear + self.airtime.collided) * sends / TICKS_PER_S
        columns["collision_s"] = self.airtime.collided * sends / TICKS_PER_S
        columns["idle_s"] = self.airtime.idle / TICKS_PER_S
        ends = np.arange(len(sends)) * schedule.frame_ticks + schedule.sensing_ticks
        return xarray.Dataset(
            {name: ("time", values) for name, values in columns.items()},
            {"time": ("time", ends / TICKS_PER_S, {"units": "s"})},
            provenance.attributes(self.scenario, self.seed),
        )

    @property
    def duration_s(self) -> float:
        """The length of the run's whole frames."""
        return self.frames.timetables[0].end / TICKS_PER_S

    @property
    def drop(self) -> Drop | None:
        """Where everyone stood, if the scenario has places."""
        return self.scenario.drop(self.seed)

    def busy_periods_s(self, channel: int = 0) -> Real:
        """A primary's (start, stop) times in seconds, shape (periods, 2).

        Args:
            channel: The licensed channel, counted from 0.
        """
        return self.frames.timetables[channel].periods(busy=True) / TICKS_PER_S

    def observations(self, channel: int = 0) -> Iterator[Observation]:
        """Draw again what the users observed, or would have, in blocks of frames.

        Args:
            channel: The licensed channel, counted from 0.
        """
        setup = self.scenario.setup(self.seed)
        air = Air(setup, self.model.base.needs, len(self.frames), run_streams(Streams(self.seed)))
        for block in range(len(air.blocks)):
            yield air.observe(channel, block).observation

    def __repr__(self) -> str:
        names = ("pd", "pfa", "hole_utilization", "interference")
        figures = ", ".join(f"{name} {getattr(self.metrics, name):.3f}" for name in names)
        undecided = self.metrics.undecided_frames
        frames = f"{self.metrics.frames:,} frames" + f" ({undecided:,} undecided)" * bool(undecided)
        return f"<Run of {self.model.label}, {frames}: {figures}>"

    def _repr_html_(self) -> str:
        return self.metrics._repr_html_()


def simulate(
    scenario: Scenario, duration_s: float = 60, seed: int = 0, *, device: Any = CPU
) -> Run:
    """Run the network over time. An untrained detector trains first.

    Args:
        scenario: What to simulate.
        duration_s: Simulated seconds, of which the whole frames are run.
        seed: Fixes every number.
        device: Where torch runs, such as "cuda".

    Example:
        >>> run = simulate(Scenario(detector="energy", snr_db=-10), duration_s=60, seed=1)
        >>> run.metrics.pd
        1.0
    """
    scenario = current(scenario)
    frames_in(duration_s, scenario.frame_s)
    workers = Workers(device=check_device(device))
    case = prepare_one(scenario, seed, workers)
    task = RunTask.of(case, duration_s, workers.device)
    frames = task.run()
    metrics = Runs([[task.count(frames)]], case.setup.world).metrics()
    return Run(scenario, case.model, seed, metrics, frames)
