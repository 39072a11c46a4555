"""The cyclic spectrum, by FFT accumulation (FAM) or by the strip analyzer (SSCA).

Frequencies are in cycles per sample. Magnitudes are densities: white noise of power 1 has 1 at
alpha = 0. The magnitude is even in alpha, so only alpha >= 0 is computed.
"""

from simulator.cyclic.accumulation import fam
from simulator.cyclic.profiles import profile, profile_and_density
from simulator.cyclic.strips import ssca
from simulator.cyclic.windows import CyclicSpectrum

__all__ = ["CyclicSpectrum", "fam", "profile", "profile_and_density", "ssca"]
