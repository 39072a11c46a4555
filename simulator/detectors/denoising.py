"""Empirical mode decomposition (EMD) before the geodesic distance."""

from __future__ import annotations

from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import Field

from simulator.core.arrays import Array, Real
from simulator.core.display import settings_of, with_settings
from simulator.core.extras import importing
from simulator.core.models import model
from simulator.core.validation import Count
from simulator.detectors.composition import Detector
from simulator.detectors.features import Geodesic
from simulator.detectors.guards import StrongSignalGuard
from simulator.detectors.neural import DNN
from simulator.detectors.observation import Need, Observation
from simulator.detectors.reports import Covariances
from simulator.setting import Setting

_SIFTINGS = 3
_LEAST_SAMPLES = 32


@model(tag="detectors.DenoisedCovariances")
class DenoisedCovariances(Covariances):
    """The covariances of samples whose fastest intrinsic mode functions have been taken out.

    I and Q are decomposed separately, by PyEMD, with three siftings for each mode.

    Args:
        windows: Into how many windows the samples are then cut.
        modes: How many modes to take out. Each about halves the band that is left around 0.
    """

    modes: Annotated[Count, Field(le=10)] = 1

    @property
    def needs(self) -> Need:
        return "samples"

    def least_samples(self) -> int:
        return max(self.windows, _LEAST_SAMPLES) * 2**self.modes

    def require(self, setting: Setting) -> None:
        super().require(setting)
        with importing("emd", "detector: EMD"):
            import PyEMD  # noqa: F401

    def __call__(self, observation: Observation) -> Array:
        iq = observation.iq
        denoised = self._denoised(iq.real)
        if not observation.real:
            denoised = denoised + 1j * self._denoised(iq.imag)
        return super().__call__(replace(observation, data=denoised.astype(iq.dtype)))

    def _denoised(self, windows: Real) -> Real:
        from PyEMD import EMD

        emd = EMD(FIXE=_SIFTINGS)

        def residue(samples: Real) -> Real:
            emd.emd(samples, max_imf=self.modes)
            return emd.get_imfs_and_residue()[1]

        return np.apply_along_axis(residue, -1, windows.astype(float))


def IGEMD(windows: int = 10, modes: int = 1) -> Detector:
    """IG-DNN on samples that EMD has rid of their fastest modes. It needs the extra `emd`.

    That helps a signal near the centre of the band, and removes one far from it. Each user's
    window is decomposed on its own, which takes milliseconds.

    Args:
        windows: Into how many windows the samples are cut.
        modes: How many intrinsic mode functions to take out.

    Example:
        >>> IGEMD(modes=2).label
        'ig-emd(modes=2)'
    """
    report = DenoisedCovariances(windows, modes)
    settings = settings_of(Geodesic(windows)) + [f"modes={modes}"] * (modes != 1)
    name = with_settings("ig-emd", settings)
    guard = (StrongSignalGuard(),)
    return Detector(Geodesic(windows), DNN(), None, name, guard, local=report, is_named=True)
