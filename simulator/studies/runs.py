"""The event simulation of one case, as a task that a store can keep the result of."""

from __future__ import annotations

from dataclasses import dataclass

from simulator.core.models import tagged
from simulator.core.randomness import Streams
from simulator.detectors import Model
from simulator.detectors.calibration import Target
from simulator.events.clock import frames_in
from simulator.events.dependence import dependences
from simulator.events.engine import Engine
from simulator.events.log import Log
from simulator.events.perfect import perfect_tally
from simulator.events.setup import Setup
from simulator.events.tally import Tally
from simulator.events.totals import Counted, Totals
from simulator.mac import Consumption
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
    consumption: Consumption
    models: tuple[Model, ...]
    target: Target
    frames: int
    streams: Streams
    device: str

    @classmethod
    def of(cls, case: Case, duration_s: float, device: str) -> RunTask:
        scenario = case.scenario
        frames = frames_in(duration_s, scenario.frame_s)
        streams = run_streams(case.streams, case.drop)
        costs = (scenario.control, scenario.consumption)
        return cls(case.setup, *costs, case.models, scenario.target, frames, streams, device)

    def engine(self, log: Log | None = None, copies: int = 1) -> Engine:
        """One that has yet to start, and will write that log."""
        settings = (self.setup, self.models, self.frames, self.streams)
        stride = log.user_stride if log else 0
        engine = Engine(*settings, device=self.device, copies=copies, user_stride=stride)
        engine.recorders += [log] if log else []
        return engine

    def tally(self, engine: Engine) -> Tally:
        """One that will count that engine's frames."""
        tally = Tally(self.setup, engine.air, len(engine.ledger.batch_starts))
        engine.recorders.append(tally)
        return tally

    def run(self, engine: Engine) -> Totals:
        """The whole run, with the scenario's policy."""
        tally = self.tally(engine)
        engine.run()
        if self.setup.senses_perfectly:
            return self.totals(engine, tally, tally)
        return self.totals(engine, tally, perfect_tally(engine))

    def totals(self, engine: Engine, tally: Tally, perfect: Tally | None) -> Totals:
        depends = dependences(self.setup, self.models[-1].detector, self.target)
        return Counted(engine, tally, perfect, self.control, self.consumption).totals(depends)
