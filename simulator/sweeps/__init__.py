"""Studies over parameters."""

from simulator.sweeps.results import confusion, load, save, snr_for_pd
from simulator.sweeps.sweep import sweep

__all__ = ["confusion", "load", "save", "snr_for_pd", "sweep"]
