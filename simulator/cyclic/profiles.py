"""The cycle-frequency profile, by either estimator."""

from __future__ import annotations

from typing import Any, Literal

from simulator.core.arrays import Real
from simulator.core.devices import CPU
from simulator.core.validation import checked
from simulator.cyclic import accumulation, strips

type Method = Literal["fam", "ssca"]


def profile(
    iq: Any, fft_size: int = 64, device: str = CPU, method: Method = "fam"
) -> tuple[Real, Real]:
    """`(alpha, magnitude)`: the largest magnitude over frequency at each cycle frequency.

    Args:
        iq: Windows of samples, (..., samples).
        fft_size: The channels of the first transform, a multiple of 4.
        device: Where torch runs, such as "cuda".
        method: "fam" or "ssca".

    Example:
        >>> import numpy as np
        >>> bpsk = np.repeat(np.random.default_rng(0).choice([-1, 1], 1000), 8)
        >>> alpha, magnitude = profile(bpsk)
        >>> round(1 / alpha[(magnitude * (alpha > 0.05)).argmax()])
        8
    """
    return profile_and_density(iq, fft_size, device, method)[:2]


def profile_and_density(
    iq: Any, fft_size: int, device: str = CPU, method: Method = "fam"
) -> tuple[Real, Real, Real]:
    """`profile`, and the slice at alpha = 0 (the power density, from f = -1/2) beside it.

    Args:
        iq: Windows of samples, (..., samples).
        fft_size: The channels of the first transform, a multiple of 4.
        device: Where torch runs, such as "cuda".
        method: "fam" or "ssca".
    """
    estimator = accumulation if checked("method", method, Method) == "fam" else strips
    return estimator.profile_and_density(iq, fft_size, device)
