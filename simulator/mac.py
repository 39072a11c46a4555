"""How secondary users share a channel that they found idle, and the power that they draw."""

from __future__ import annotations

from typing import Annotated, NamedTuple

from pydantic import Field

from simulator.core.models import model
from simulator.core.protocols import Catalog
from simulator.core.validation import Count, NonNegative, Positive, Share
from simulator.setting import Setting

__all__ = ["CATALOG", "CSMA", "Aloha", "Consumption", "Scheduled"]

type Window = Annotated[Count, Field(le=2**24)]


class Rules(NamedTuple):
    """A MAC as the engine runs it."""

    takes_turns: bool = False
    probability: float = 1.0
    window: int = 0
    """0 if users do not listen before they send."""
    most_window: int = 0
    slot_s: float = 0.0


class Mac:
    """The base of the three MACs."""

    range_m: float | None

    @property
    def rules(self) -> Rules:
        raise NotImplementedError

    def require(self, setting: Setting) -> None:
        setting.require_places("range_m", self.range_m)


@model(tag="mac.Scheduled")
class Scheduled(Mac):
    """Users never collide: each gets 1/n of a frame's airtime, if n within its range want to send.

    Args:
        range_m: Within this distance, users on one channel must share it. None is everywhere.

    Example:
        >>> import simulator as sim
        >>> sim.simulate(sim.Scenario(detector="energy", mac=Scheduled())).metrics.collisions
        0
    """

    range_m: Positive | None = None

    @property
    def rules(self) -> Rules:
        return Rules(takes_turns=True)


@model(tag="mac.Aloha")
class Aloha(Mac):
    """Slotted ALOHA. Two users who send in one frame on one channel, within range, both lose it.

    A frame is a slot, so a packet that arrives within one waits for the next.

    Args:
        probability: The chance that a user with a packet sends, in a frame whose verdict was idle.
        range_m: Within this distance, users collide. None is everywhere.

    Example:
        >>> import simulator as sim
        >>> scenario = sim.Scenario(users=2, detector="energy", mac=Aloha(0.5))
        >>> round(sim.simulate(scenario, duration_s=600).metrics.collision_rate, 1)
        0.5
    """

    probability: Share = 0.1
    range_m: Positive | None = None

    @property
    def rules(self) -> Rules:
        return Rules(probability=self.probability)


@model(tag="mac.CSMA")
class CSMA(Mac):
    """Users count down a random backoff, and the first to reach 0 has the rest of the frame.

    Those in range hear it, and go on counting in their next frame. Users who reach 0 in one slot
    collide. After a frame with nothing acknowledged, a user draws from twice the window.

    Args:
        range_m: Within this distance, users hear each other and collide. None is everywhere.
        window: The first backoff is uniform below so many slots.
        most_window: The window stops doubling here.
        slot_s: The length of a slot.

    Example:
        >>> import simulator as sim
        >>> scenario = sim.Scenario(users=2, detector="energy", mac=CSMA())
        >>> round(sim.simulate(scenario, duration_s=600).metrics.collision_rate, 1)
        0.1
    """

    range_m: Positive | None = None
    window: Window = 16
    most_window: Window = 1024
    slot_s: Annotated[Positive, Field(ge=1e-9, le=1e6)] = 20e-6

    def __post_init__(self) -> None:
        if self.most_window < self.window:
            raise ValueError("most_window: must be at least `window`")

    @property
    def rules(self) -> Rules:
        return Rules(window=self.window, most_window=self.most_window, slot_s=self.slot_s)


@model(tag="mac.Consumption")
class Consumption:
    """The power that one user's radio draws, in watts.

    Args:
        sensing_w: While it senses.
        sending_w: While it sends a report or a packet.
        resting_w: At all other times.

    Example:
        >>> Consumption(sending_w=1).sensing_w
        0.1
    """

    sensing_w: NonNegative = 0.1
    sending_w: NonNegative = 0.5
    resting_w: NonNegative = 0.01


CATALOG: Catalog = {"scheduled": Scheduled, "aloha": Aloha, "csma": CSMA}
