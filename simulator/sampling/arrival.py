"""A waveform's way to the users, sample by sample: the channel, then each user's offsets."""

from __future__ import annotations

from typing import Any

import numpy as np

from simulator import channels
from simulator.core.arrays import Complex, returned
from simulator.core.randomness import Streams
from simulator.sampling.world import Frontend, Propagation


def flat_gains(channel: Any, streams: Streams, trials: int, frontend: Frontend) -> Complex:
    """(trials, users). For real samples a gain keeps its magnitude, and its real part's sign."""
    shape = (trials, frontend.users)
    gains = returned("channel: `gains`", channel.gains(streams.rng("channel"), *shape), shape)
    return np.copysign(np.abs(gains), gains.real) if frontend.real else gains


def arriving(
    waveform: Complex,
    propagation: Propagation,
    frontend: Frontend,
    timing: channels.Timing,
    streams: Streams,
    fading_streams: Streams,
) -> tuple[Complex, Complex]:
    """Two factors whose product is what each user gets of a waveform with its margins.

    They are gains (trials, users), and samples that broadcast to (trials, users, samples).
    """
    trials, length = waveform.shape
    channel: Any = propagation.channel
    is_analytic = frontend.real and not propagation.is_flat
    if is_analytic:
        waveform = _analytic(waveform)
    if channels.is_flat(channel):
        gains = flat_gains(channel, streams, trials, frontend)
        signal = waveform[:, None]
    else:
        gains = np.ones((trials, 1))
        signal = channel.apply(fading_streams.rng("channel"), waveform, frontend.users, timing)
        signal = returned("channel: `apply`", signal, (trials, frontend.users, length))
        if is_analytic:
            signal = _in_phase(signal, waveform)
    if propagation.offsets:
        rng = streams.rng("offsets")
        signal = propagation.offsets.offset(rng, signal, frontend.users, timing.sample_rate_hz)
    before, _ = propagation.margins
    signal = signal[..., before : before + frontend.samples]
    return gains, signal.real * 2**0.5 if is_analytic else signal


def _analytic(waveform: Complex) -> Complex:
    """The positive frequencies of a real waveform. A complex gain keeps the power of these."""
    from scipy.signal import hilbert

    return (hilbert(waveform) * 0.5**0.5).astype(np.complex64, copy=False)


def _in_phase(signal: Complex, waveform: Complex) -> Complex:
    """Turn each user's mean gain to the nearest real number, as `flat_gains` does."""
    phase = np.angle(np.vecdot(waveform[:, None], signal))
    turn = phase - np.pi * np.rint(phase / np.pi)
    return signal * np.exp(-1j * turn).astype(np.complex64)[..., None]
