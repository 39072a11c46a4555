"""What the primary user transmits. Every signal has mean power 1, unless it says otherwise."""

from simulator.signals.catalog import CATALOG
from simulator.signals.combined import ExactPower, Mix, Shifted
from simulator.signals.drawing import Signal
from simulator.signals.radar import Radar
from simulator.signals.recorded import Recorded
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

__all__ = [
    "AM",
    "ATSC",
    "CATALOG",
    "OFDM",
    "ExactPower",
    "Gaussian",
    "Microphone",
    "Mix",
    "MultiComponent",
    "Pilot",
    "Radar",
    "Recorded",
    "Shifted",
    "Signal",
    "SingleCarrier",
    "Tone",
]
