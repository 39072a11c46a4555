"""What the primary user transmits. Every signal has mean power 1."""

from simulator.signals.combined import Mix, Shifted
from simulator.signals.drawing import Signal
from simulator.signals.recorded import Recorded
from simulator.signals.standard import (
    AM,
    CATALOG,
    OFDM,
    Gaussian,
    MultiComponent,
    Pilot,
    SingleCarrier,
    Tone,
)

__all__ = [
    "AM",
    "CATALOG",
    "OFDM",
    "Gaussian",
    "Mix",
    "MultiComponent",
    "Pilot",
    "Recorded",
    "Shifted",
    "Signal",
    "SingleCarrier",
    "Tone",
]
