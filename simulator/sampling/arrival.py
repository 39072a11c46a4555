"""A waveform's way to the users, sample by sample: the channel, then each user's offsets."""

from __future__ import annotations

from typing import Any

import numpy as np

from simulator import channels
from simulator.channels.protocols import is_flat
from simulator.core.arrays import Complex, Real, mean_power, returned
from simulator.core.models import is_built_in
from simulator.core.randomness import Streams
from simulator.sampling.world import Frontend, Propagation

_TINY = 1e-30


def flat_gains(channel: Any, streams: Streams, trials: int, frontend: Frontend) -> Complex:
    """(trials, users). For real samples a gain keeps its magnitude, and its real part's sign."""
    shape = (trials, frontend.users)
    gains = returned("channel: `gains`", channel.gains(streams.rng("channel"), *shape), shape)
    return np.copysign(np.abs(gains), gains.real) if frontend.real else gains


def takes_tensors(propagation: Propagation, frontend: Frontend) -> bool:
    """Whether `arriving` can work on a device. A user's own code expects NumPy arrays."""
    channel = propagation.channel
    is_own_channel = not (is_flat(channel) or is_built_in(channel))
    has_own_offsets = propagation.offsets and not is_built_in(propagation.offsets)
    return not (frontend.real or is_own_channel or has_own_offsets)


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
    sent = waveform
    if is_analytic:
        waveform = _analytic(sent)
    if is_flat(channel):
        gains = flat_gains(channel, streams, trials, frontend)
        signal = waveform[:, None]
    else:
        gains = np.ones((trials, 1))
        signal = channel.apply(fading_streams.rng("channel"), waveform, frontend.users, timing)
        if not is_built_in(channel):
            signal = returned("channel: `apply`", signal, (trials, frontend.users, length))
        if is_analytic:
            signal = _in_phase(signal, waveform)
    if propagation.offsets:
        rng = streams.rng("offsets")
        signal = propagation.offsets.offset(rng, signal, frontend.users, timing.sample_rate_hz)
    before, _ = propagation.margins
    window = slice(before, before + frontend.samples)
    if is_analytic:
        return gains, _real_again(signal[..., window], waveform[:, window], sent[:, window])
    return gains, signal[..., window]


def _real_again(signal: Complex, analytic: Complex, sent: Real) -> Real:
    """The real part, with the power of what was sent times the gain on its way.

    In a window that holds few cycles, the real part's own power would depend on the phase.
    """
    gain = mean_power(signal) / (mean_power(analytic)[:, None] + _TINY)
    wanted = gain * mean_power(sent)[:, None]
    scale = np.sqrt(wanted / (mean_power(signal.real) + _TINY), dtype=np.float32)
    return signal.real * scale[..., None]


def _analytic(waveform: Complex) -> Complex:
    """The positive frequencies of a real waveform. A complex gain keeps the power of these."""
    from scipy.signal import hilbert

    return (hilbert(waveform) * 0.5**0.5).astype(np.complex64, copy=False)


def _in_phase(signal: Complex, waveform: Complex) -> Complex:
    """Turn each user's mean gain to the nearest real number, as `flat_gains` does."""
    phase = np.angle(np.vecdot(waveform[:, None], signal))
    turn = phase - np.pi * np.rint(phase / np.pi)
    return signal * np.exp(-1j * turn).astype(np.complex64)[..., None]
