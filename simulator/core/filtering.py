"""Samples times gains that change with time, on vector lanes. Rows of a result may have gaps."""

from __future__ import annotations

import numpy as np

from simulator.core import tensors
from simulator.core.arrays import Complex, Int, Real
from simulator.core.compiled import lean_kernel
from simulator.core.lanes import WIDTH, groups_of, load, load_some, paired, rows_of, store
from simulator.core.phasors import phasor


def echoed(waveform: Complex, delays: Int, knots: Complex, step: int = 0) -> Complex:
    """y[n] = Σ hₖ[n]·s[n − dₖ] around a circle, (trials, users, samples).

    The gains h are given as (trials, users, knots, paths). They run straight from one knot to the
    next, `step` samples later, or stay at a single knot.
    """
    trials, samples = waveform.shape
    step = step if knots.shape[2] > 1 else samples
    if tensors.is_tensor(waveform):
        return tensors.echoed(waveform, delays, knots, step)
    memory = int(delays.max())
    parts = np.zeros((trials, 2, memory + samples + WIDTH), np.float32)
    for part, values in enumerate((waveform.real, waveform.imag)):
        parts[:, part, :memory] = values.take(range(-memory, 0), axis=1, mode="wrap")
        parts[:, part, memory:-WIDTH] = values
    result = np.empty((*knots.shape[:2], samples + WIDTH), np.complex64)
    knots = np.ascontiguousarray(knots, np.complex64)
    counting = np.arange(WIDTH, dtype=np.float32)
    _echo(parts, memory - delays, knots, step, counting, result)
    return result[..., :samples]


def detuned(signal: Complex, cycles_per_sample: Real) -> Complex:
    """(trials, users or 1, samples) times e^(2πjfn), where f broadcasts to (trials, users, 1)."""
    if tensors.is_tensor(signal):
        return tensors.detuned(signal, cycles_per_sample)
    trials, users, samples = np.broadcast_shapes(signal.shape, cycles_per_sample.shape)
    frequencies = np.broadcast_to(cycles_per_sample, (trials, users, 1))
    fine = phasor(frequencies * np.arange(WIDTH))
    coarse = phasor(frequencies * np.arange(0, samples, WIDTH))
    result = np.empty((trials, users, groups_of(samples) * WIDTH), np.complex64)
    _detune(rows_of(signal), fine, coarse, result)
    return result[..., :samples]


@lean_kernel
def _echo(
    parts: Real, starts: Int, knots: Complex, step: int, counting: Real, result: Complex
) -> None:
    trials, users, count, paths = knots.shape
    samples = result.shape[2] - WIDTH
    for t in range(trials):
        for user in range(users):
            for knot in range(max(count - 1, 1)):
                gains = knots[t, user, knot:]
                for n in range(knot * step, min((knot + 1) * step, samples), WIDTH):
                    before = after = 0j
                    for path in range(paths):
                        first = starts[path] + n
                        sent = paired(load(parts[t, 0], first), load(parts[t, 1], first))
                        before += sent * gains[0, path]
                        if count > 1:
                            after += sent * gains[1, path]
                    if count > 1:
                        share = (load(counting, 0) + (n - knot * step)) * (1 / step)
                        before += share * (after - before)
                    store(result[t, user], n, before)


@lean_kernel
def _detune(signal: Complex, fine: Complex, coarse: Complex, result: Complex) -> None:
    trials, users, groups = coarse.shape
    for t in range(trials):
        for user in range(users):
            row = signal[t, user % signal.shape[1]]
            turn = load(fine[t, user], 0)
            for group in range(groups):
                n = group * WIDTH
                turned = load_some(row, n, len(row) - n) * (turn * coarse[t, user, group])
                store(result[t, user], n, turned)
