"""The signals that can be given by name."""

from __future__ import annotations

from functools import partial

from simulator.core.protocols import Catalog
from simulator.signals.radar import Radar
from simulator.signals.standard import (
    AM,
    OFDM,
    Gaussian,
    MultiComponent,
    Pilot,
    SingleCarrier,
    Tone,
)
from simulator.signals.television import ATSC, Microphone

CATALOG: Catalog = {
    "gaussian": Gaussian,
    "ofdm": OFDM,
    "single-carrier": SingleCarrier,
    "tone": Tone,
    "multi-component": MultiComponent,
    "am": AM,
    "pilot": Pilot,
    "radar": Radar,
    "atsc": ATSC,
    "microphone": Microphone,
    "silent-microphone": partial(Microphone, "silent"),
    "loud-microphone": partial(Microphone, "loud"),
}
