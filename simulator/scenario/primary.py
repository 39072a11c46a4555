"""One licensed user, in a scenario that has several."""

from __future__ import annotations

from typing import Annotated

from pydantic import Field

from simulator import traffic as traffics
from simulator.core.models import model
from simulator.core.protocols import plug
from simulator.core.validation import Decibels, Index, NonNegative, Number
from simulator.network.places import Point
from simulator.scenario.fields import MAX_CHANNELS, SignalField
from simulator.setting import Setting


@model(tag="scenario.Primary")
class Primary:
    """A primary with a place, a channel and a waveform of its own. All on one channel add up.

    Args:
        position_m: Its (x, y) in metres. None takes `primary_m` of the scenario's places.
        channel: Its licensed channel, counted from 0.
        traffic: When it is on.
        protected_m: A sender within this distance harms it. None is everywhere.
        signal: What it sends. None takes the scenario's.
        snr_db: Its SNR at each user or, with places, the median at their `reference_m` from it.
            None takes the scenario's.
        transmit_dbm: The power that it radiates, in place of `snr_db`. It needs a `path_loss`.

    Example:
        >>> import simulator as sim
        >>> sim.Scenario(primaries=[Primary(), Primary(channel=2, snr_db=-5)]).channels
        3
    """

    position_m: Point | None = None
    channel: Annotated[Index, Field(lt=MAX_CHANNELS)] = 0
    traffic: Annotated[traffics.Traffic, plug(traffics.CATALOG, traffics.Traffic)] = (
        traffics.OnOff()
    )
    protected_m: NonNegative | None = None
    signal: SignalField | None = None
    snr_db: Decibels | None = None
    transmit_dbm: Number | None = None

    def __post_init__(self) -> None:
        if self.snr_db is not None and self.transmit_dbm is not None:
            raise ValueError("snr_db: transmit_dbm sets it, so leave it out")

    def require(self, setting: Setting) -> None:
        setting.require_places("position_m", self.position_m)
        setting.require_places("protected_m", self.protected_m is not None)
        setting.check(self.traffic)
