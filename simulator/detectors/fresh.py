"""Detection by a frequency-shift (FRESH) filter."""

from __future__ import annotations

from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import BeforeValidator, Field

from simulator.core.arrays import Complex, Real, at_unit_power, mean_power
from simulator.core.display import settings_of, with_settings
from simulator.core.models import model
from simulator.core.phasors import phasor
from simulator.core.validation import Count, Index, Number
from simulator.detectors.composition import Detector
from simulator.detectors.features import Mean
from simulator.detectors.observation import Observation
from simulator.detectors.reports import Report
from simulator.setting import Setting

Frequencies = Annotated[
    tuple[Annotated[Number, Field(ge=-1, le=1)], ...],
    BeforeValidator(lambda values: np.ravel(values).tolist()),
]

_MOST_WEIGHTS = 512
_VALUES_AT_ONCE = 2**19
_LOADING = 1e-5


@model(tag="detectors.Predictability")
class Predictability(Report):
    """The share of a window's power that the best FRESH filter predicts from shifted copies of it.

    The filter's output is y[n] = Σ h(α, l)·x[n − l]·e^(j2παn), and the same of x* for each
    conjugate α. Its weights are the least-squares ones for y ≈ x in that window. Stationary noise
    does not correlate with its shifted copies, so its level need not be known.

    Args:
        cycle_frequencies: The shifts α, in cycles per sample. Each is used with both signs.
        conjugate_frequencies: The shifts of x*, such as twice the carrier of BPSK or AM.
        taps: The lags l of each branch, centred on `delay`.
        delay: The middle lag, such as the length of an OFDM symbol without its prefix.
    """

    cycle_frequencies: Frequencies = ()
    conjugate_frequencies: Frequencies = ()
    taps: Count = 9
    delay: Index = 0
    knows: ClassVar[str] = "cycle frequencies"

    def __post_init__(self) -> None:
        if any(alpha % 1 == 0 for alpha in self.cycle_frequencies):
            raise ValueError("cycle_frequencies: without a shift, any signal predicts itself")
        if not 0 < self._weights <= _MOST_WEIGHTS:
            raise ValueError(
                f"cycle_frequencies: the filter would have {self._weights} weights, and needs "
                f"from 1 to {_MOST_WEIGHTS}"
            )

    @property
    def _shifts(self) -> list[float]:
        return sorted({sign * alpha % 1 for alpha in self.cycle_frequencies for sign in (1, -1)})

    @property
    def _weights(self) -> int:
        return self.taps * (len(self._shifts) + len(self.conjugate_frequencies))

    def least_samples(self) -> int:
        return self.delay + self.taps + 2 * self._weights

    def require(self, setting: Setting) -> None:
        if setting.real_samples and self.conjugate_frequencies:
            raise ValueError("real_samples: they equal their conjugate, so use cycle_frequencies")

    def __call__(self, observation: Observation) -> Real:
        windows = observation.iq.reshape(-1, observation.samples)
        step = max(1, _VALUES_AT_ONCE // (self._weights * observation.samples))
        shares = [self._share(windows[at : at + step]) for at in range(0, len(windows), step)]
        return np.concatenate(shares).reshape(len(observation), observation.users)

    def _share(self, windows: Complex) -> Real:
        windows = at_unit_power(windows)
        time = np.arange(windows.shape[1])
        copies = [windows * phasor(alpha * time) for alpha in self._shifts]
        copies += [windows.conj() * phasor(alpha * time) for alpha in self.conjugate_frequencies]
        longest_lag = self.delay + self.taps // 2
        length = len(time) - max(longest_lag, self.taps - 1)
        wanted = windows[:, longest_lag : longest_lag + length]
        inputs = np.stack(
            [copy[:, tap : tap + length] for copy in copies for tap in range(self.taps)], axis=1
        )
        conjugate = inputs.conj()
        gram = conjugate @ inputs.swapaxes(1, 2) + _LOADING * length * np.eye(self._weights)
        cross = conjugate @ wanted[..., None]
        predicted = np.vecdot(cross[..., 0], np.linalg.solve(gram, cross)[..., 0]).real
        return predicted / (length * mean_power(wanted))


def FRESH(
    cycle_frequencies: Any = (), conjugate_frequencies: Any = (), taps: int = 9, delay: int = 0
) -> Detector:
    """How much of each user's power a frequency-shift filter predicts, averaged over users.

    It must know the signal's cycle frequencies, but not the noise level.

    Args:
        cycle_frequencies: In cycles per sample, such as the symbol rate. Both signs are used.
        conjugate_frequencies: Those of the conjugate signal, such as twice the carrier of BPSK.
        taps: The lags of each branch, centred on `delay`.
        delay: The middle lag, such as the length of an OFDM symbol without its prefix.

    Example:
        >>> import simulator as sim
        >>> bpsk = sim.signals.SingleCarrier("bpsk", samples_per_symbol=8)
        >>> scenario = sim.Scenario(users=1, samples=500, signal=bpsk, detector=FRESH(1 / 8))
        >>> sim.sweep(scenario, snr_db=5, trials=100)["pd"].item()
        1.0
    """
    report = Predictability(cycle_frequencies, conjugate_frequencies, taps, delay)
    return Detector(Mean(report), name=with_settings("fresh", settings_of(report)))
