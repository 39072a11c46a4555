"""What happens when in a run."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from simulator.access import Learner, Policy
from simulator.core.models import tagged
from simulator.core.protocols import declares, implements
from simulator.events.clock import ticks
from simulator.traffic import Traffic


@tagged("events.Schedule")
@dataclass(frozen=True, eq=False)
class Schedule:
    """The primaries' traffic, and the secondaries' frames."""

    traffics: tuple[Traffic, ...]
    """One for each primary."""
    channel_of: tuple[int, ...]
    """Each primary's licensed channel."""
    policy: Policy | Learner
    frame_s: float
    sensing_s: float
    reporting_s: float
    handoff_s: float

    @cached_property
    def channels(self) -> int:
        return max(self.channel_of) + 1

    @cached_property
    def most_on_a_channel(self) -> int:
        """The most primaries that a user can hear at once."""
        return max(Counter(self.channel_of).values())

    @cached_property
    def hears_outcomes(self) -> bool:
        """Whether the policy is a `Learner`, and has no `choices` that overrule its `actions`."""
        if not implements(self.policy, Learner):
            return False
        return not declares(self.policy, "choices", instead_of="actions")

    @property
    def frame_ticks(self) -> int:
        return ticks(self.frame_s)

    @property
    def sensing_ticks(self) -> int:
        return ticks(self.sensing_s)

    @property
    def look_ticks(self) -> int:
        """From the start of a window to the verdict on it."""
        return min(ticks(self.sensing_s + self.reporting_s), self.frame_ticks)

    @property
    def most_looks(self) -> int:
        """How many channels can be sensed in one frame."""
        further_ticks = max(self.look_ticks + ticks(self.handoff_s), 1)
        return 1 + (self.frame_ticks - self.look_ticks) // further_ticks

    @property
    def handoff_frames(self) -> int:
        """The frames that a hand-off takes whole, because it leaves them no time to sense."""
        free_ticks = self.frame_ticks - self.look_ticks
        return max(0, -(-(ticks(self.handoff_s) - free_ticks) // self.frame_ticks))
