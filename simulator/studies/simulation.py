"""`simulate` and its result."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from simulator.core.arrays import Real
from simulator.core.devices import CPU, check_device, scoring_on
from simulator.detectors import Model
from simulator.detectors.observation import Observation
from simulator.events.assessing import Assessor
from simulator.events.clock import TICKS_PER_S, Timetable, frames_in
from simulator.events.log import Log
from simulator.events.metrics import Metrics
from simulator.events.pooled import Runs
from simulator.events.totals import Totals
from simulator.learning.workers import Workers
from simulator.network.places import Drop
from simulator.scenario import Scenario
from simulator.scenario.definition import current
from simulator.scenario.geography import Geography
from simulator.studies import provenance, traces
from simulator.studies.cases import Case, prepare_one
from simulator.studies.runs import RunTask

if TYPE_CHECKING:
    import xarray


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """One event simulation, as `simulate` returns it.

    Args:
        case: What was simulated, in which drop and with which models.
        metrics: What the run achieved.
        log: The record that `trace` and `users` are made from.
        timetables: When each primary was on.

    Example:
        >>> run = simulate(Scenario(detector="energy"), duration_s=10)
        >>> run.trace["decision"].shape, run.users["decision"].shape
        ((200,), (200, 5))
    """

    case: Case
    metrics: Metrics
    log: Log
    timetables: list[Timetable]

    @classmethod
    def of(cls, case: Case, totals: Totals, log: Log, timetables: list[Timetable]) -> Run:
        """From what an engine has counted."""
        return cls(case, Runs([[totals]], case.setup.world).metrics(), log, timetables)

    @property
    def scenario(self) -> Scenario:
        """What was simulated."""
        return self.case.scenario

    @property
    def model(self) -> Model:
        """The trained detector that decided, in the largest group."""
        return self.case.model

    @property
    def seed(self) -> int:
        """The seed."""
        return self.case.streams.seed

    @cached_property
    def trace(self) -> xarray.Dataset:
        """A row for each frame, and with several groups a column for each.

        Its time is when sensing ends, in seconds.
        """
        trace = traces.of_groups(self.log, self.case.setup)
        return self._described("trace", trace, self.log.group_stride)

    @cached_property
    def users(self) -> xarray.Dataset:
        """Each user's place, channel, verdict, queue and airtime, on (time, user)."""
        users = traces.of_users(self.log, self.case.setup)
        return self._described("users", users, self.log.user_stride)

    def _described(self, name: str, table: xarray.Dataset, stride: int) -> xarray.Dataset:
        if stride > 1:
            warnings.warn(
                f"run.{name} is thinned to one frame in {stride:,}, to fit in memory. "
                "The metrics count every frame",
                stacklevel=4,
            )
        attributes = provenance.attributes(self.scenario, self.seed)
        return table.assign_attrs(attributes, every_frames=stride, thinned=int(stride > 1))

    @property
    def duration_s(self) -> float:
        """The length of the run's whole frames."""
        return self.timetables[0].end / TICKS_PER_S

    @cached_property
    def geography(self) -> Geography | None:
        """The places, paths and maps of its drop, if the scenario has places."""
        return self.scenario.geography(self.seed, self.case.drop)

    @property
    def drop(self) -> Drop | None:
        """Where the users and the first primary stood at the start, if the scenario has places."""
        return self.geography.drop() if self.geography else None

    def busy_periods_s(self, channel: int = 0) -> Real:
        """The (start, stop) in seconds of each time that any primary was on, shape (periods, 2).

        Args:
            channel: The licensed channel, counted from 0.
        """
        if not 0 <= channel < self.scenario.channels:
            raise ValueError(f"channel: there are {self.scenario.channels}, counted from 0")
        each = zip(self.timetables, self.scenario.channel_of, strict=True)
        there = [timetable for timetable, own in each if own == channel]
        return Timetable.of_any(there, self.timetables[0].end).periods(busy=True) / TICKS_PER_S

    def observations(self, channel: int = 0) -> Iterator[Observation]:
        """Draw again what one group of users observed, or would have, in blocks of frames.

        Args:
            channel: The licensed channel, counted from 0.
        """
        if self.scenario.has_groups:
            raise ValueError("cooperation: each of the groups observed something else")
        engine = RunTask.of(self.case, self.duration_s, CPU).engine()
        for block in engine.blocks():
            frames = np.arange(len(block.frames))
            (rows,) = engine.setup.groups.rows(frames, np.full(len(frames), channel))
            yield Assessor(engine.sensing, block, 0).receptions.windows.observe(rows)

    def __repr__(self) -> str:
        names = ("pd", "pfa", "hole_utilization", "interference")
        figures = ", ".join(f"{name} {getattr(self.metrics, name):.3f}" for name in names)
        undecided = self.metrics.undecided_frames
        frames = f"{self.metrics.frames:,} frames" + f" ({undecided:,} undecided)" * bool(undecided)
        return f"<Run of {self.label}, {frames}: {figures}>"

    @property
    def label(self) -> str:
        """What decided."""
        return "perfect sensing (informed)" if self.scenario.perfect_sensing else self.model.label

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
    log = Log(case.setup, task.frames)
    engine = task.engine(log)
    with scoring_on(workers.device):
        totals = task.run(engine)
    return Run.of(case, totals, log, engine.air.timetables)
