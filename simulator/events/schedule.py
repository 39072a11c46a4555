"""What a run depends on."""

from __future__ import annotations

from dataclasses import dataclass

from simulator.access import Policy
from simulator.core.models import tagged
from simulator.detectors.reception import Reporting
from simulator.events.clock import ticks
from simulator.sampling.world import World
from simulator.traffic import Traffic


@tagged("events.Schedule")
@dataclass(frozen=True, eq=False)
class Schedule:
    """What happens when: the primaries' traffic, and the secondaries' frames."""

    traffics: tuple[Traffic, ...]
    """One for each licensed channel."""
    policy: Policy
    frame_s: float
    sensing_s: float
    reporting_s: float
    handoff_s: float

    @property
    def frame_ticks(self) -> int:
        return ticks(self.frame_s)

    @property
    def sensing_ticks(self) -> int:
        return ticks(self.sensing_s)

    @property
    def decision_tick(self) -> int:
        """When, within a frame, the center decides and a transmission can begin."""
        return min(ticks(self.sensing_s + self.reporting_s), self.frame_ticks)

    @property
    def handoff_frames(self) -> int:
        """The frames that a hand-off takes whole, because it leaves them no time to sense."""
        free_ticks = self.frame_ticks - self.decision_tick
        return max(0, -(-(ticks(self.handoff_s) - free_ticks) // self.frame_ticks))


@tagged("events.Setup")
@dataclass(frozen=True, eq=False)
class Setup:
    """Everything of a run but its detector, its length and its random streams."""

    world: World
    reporting: Reporting
    schedule: Schedule
