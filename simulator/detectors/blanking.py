"""Take impulses out of samples, before they spread over a whole spectrum."""

from __future__ import annotations

from typing import Any

import numpy as np

from simulator.core import tensors
from simulator.core.arrays import Complex, Real
from simulator.core.compiled import helper, lean_kernel
from simulator.core.lanes import squared

_IMPULSE_RATIO = {"complex": 10.0, "real": 17.0}
"""Gaussian noise exceeds these multiples of its power about once in 25,000 samples."""
_CLIPPING_RATIO = 6
_CLIPPING_ROUNDS = 3
"""A user's level is its mean power, clipped in each round at that ratio to the last round's."""
_BURST_REACH = 8
_LEAST_IN_A_BURST = _BURST_REACH - 2
_STRETCH = 256
"""Most stretches of so many samples hold no impulse, and are passed over at once."""


def blank_impulses(iq: Complex) -> Complex:
    """Zero the lone samples that stand far above their user's own level. Bursts stay."""
    ratio = _IMPULSE_RATIO["complex" if tensors.is_complex(iq) else "real"]
    if tensors.is_tensor(iq):
        return _blanked_on_device(iq, ratio)
    blanked = np.array(iq, order="C")
    _blank(blanked.reshape(-1, iq.shape[-1]), ratio, np.empty(iq.shape[-1], iq.real.dtype))
    return blanked


def _blanked_on_device(iq: Any, ratio: float) -> Any:
    from torch.nn.functional import pad

    powers = iq.abs().square()
    level = powers.mean(-1, keepdim=True)
    for _ in range(_CLIPPING_ROUNDS - 1):
        level = powers.minimum(_CLIPPING_RATIO * level).mean(-1, keepdim=True)
    is_high = powers > ratio * level
    counts = pad(is_high, (_BURST_REACH + 1, _BURST_REACH - 1)).cumsum(-1)
    around = counts[..., 2 * _BURST_REACH :] - counts[..., : -2 * _BURST_REACH]
    return iq * (~is_high | (around >= _LEAST_IN_A_BURST))


@lean_kernel
def _blank(rows: Complex, ratio: float, powers: Real) -> None:
    single = powers.dtype.type
    for row in rows:
        for n in range(len(row)):
            powers[n] = squared(row[n])
        ceiling = single(np.inf)
        for _ in range(_CLIPPING_ROUNDS):
            total = single(0)
            for n in range(len(row)):
                total += powers[n] if powers[n] < ceiling else ceiling
            ceiling = single(_CLIPPING_RATIO * total / len(row))
        limit = single(ratio * total / len(row))
        for first in range(0, len(row), _STRETCH):
            if not _count_above(powers[first : first + _STRETCH], limit):
                continue
            for n in range(first, min(first + _STRETCH, len(row))):
                if powers[n] > limit:
                    around = powers[max(n - _BURST_REACH, 0) : n + _BURST_REACH]
                    row[n] *= _count_above(around, limit) >= _LEAST_IN_A_BURST


@helper
def _count_above(powers: Real, limit: float) -> int:
    count = 0
    for n in range(len(powers)):
        count += powers[n] > limit
    return count
