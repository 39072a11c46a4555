"""The event simulation of one case, as a task that a store can keep the result of."""

from __future__ import annotations

from dataclasses import dataclass

from simulator.core.models import tagged
from simulator.core.randomness import Streams
from simulator.detectors import Model
from simulator.detectors.calibration import Target
from simulator.events import totals
from simulator.events.clock import frames_in
from simulator.events.dependence import dependences
from simulator.events.engine import Engine
from simulator.events.frames import Frames, sensed_perfectly
from simulator.events.schedule import Setup
from simulator.events.totals import Totals
from simulator.network.control import ControlChannel
from simulator.studies.cases import Case


def run_streams(streams: Streams, drop: int = 0) -> Streams:
    """Each drop has its own traffic."""
    return streams.child(f"run in drop {drop}" if drop else "run")


@tagged("studies.RunTask")
@dataclass(frozen=True, eq=False)
class RunTask:
    setup: Setup
    control: ControlChannel
    model: Model
    target: Target
    frames: int
    streams: Streams
    device: str

    @classmethod
    def of(cls, case: Case, duration_s: float, device: str) -> RunTask:
        scenario = case.scenario
        frames = frames_in(duration_s, scenario.frame_s)
        streams = run_streams(case.streams, case.drop)
        return cls(
            case.setup, scenario.control, case.model, scenario.target, frames, streams, device
        )

    def run(self) -> Frames:
        return Engine(self.setup, self.model, self.frames, self.streams, device=self.device).run()

    def count(self, frames: Frames) -> Totals:
        depends = dependences(self.setup, self.model.detector, self.target)
        perfect = sensed_perfectly(self.setup.schedule, frames, self.streams.rng("policy"))
        return totals.count(self.setup, self.control, frames, perfect, depends)
