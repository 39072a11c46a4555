"""Probes of signals, channels, noise and impostors."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator

from simulator import channels
from simulator.channels.protocols import is_flat, margins
from simulator.checks.repeating import repeatable
from simulator.core.arrays import Array, Real, mean_power, power, returned, window_edges
from simulator.core.own import fresh_copy
from simulator.core.protocols import declares
from simulator.core.randomness import Streams, complex_normal
from simulator.core.validation import Index, NonNegative, checked
from simulator.recordings.replay import prepared
from simulator.signals import drawing

_VALUES = 2**16
"""About how many numbers a probe asks for at once."""
_ROUNDS = (4, 256)
"""How many such batches measure a power at first, and before it is refused."""
_DEVIATIONS = 5
_SLACK = 0.01


def try_signal(signal: Any, samples: int, real: bool, sample_rate_hz: float) -> list[Array]:
    signal = prepared(signal, sample_rate_hz, "evaluate", real)
    length = min(samples, drawing.MAX_WAVEFORM)
    trials = _trials(length)

    def waveforms(rng: Generator) -> Array:
        return drawing.waveforms(signal, rng, trials, length, real)

    def energies(rng: Generator) -> Real:
        return drawing.window_energies(signal, rng, trials, window_edges(samples, 2), real)

    outputs = [repeatable("signal", waveforms)]
    _require_power("signal", signal, lambda rng: mean_power(waveforms(rng)))
    if declares(signal, "energies", instead_of="samples") and samples > 1:
        outputs.append(repeatable("signal", energies))
        _require_power(
            "signal: `energies`", signal, lambda rng: energies(rng).sum(axis=1) / samples
        )
    return outputs


def try_channel(channel: Any, users: int, sample_rate_hz: float) -> Array:
    if is_flat(channel):
        shape = (_trials(16 * users), users)

        def gains(rng: Generator) -> Array:
            return returned("channel: `gains`", channel.gains(rng, *shape), shape)

        _require_power("channel", channel, lambda rng: power(gains(rng)).mean(axis=1))
        return repeatable("channel", gains)
    for name, kind in (("memory", Index), ("lookahead", Index), ("memory_s", NonNegative)):
        checked(f"channel: {name}", getattr(channel, name, 0), kind)
    settling, ahead = margins(channel, sample_rate_hz)
    length = settling + 256 + ahead
    trials = _trials(users * length)

    def received(rng: Generator) -> Array:
        white = complex_normal(rng, (trials, length))
        white /= np.abs(white)
        values = channel.apply(rng, white, users, channels.Timing(sample_rate_hz))
        return returned("channel: `apply`", values, (trials, users, length))[
            ..., settling : length - ahead
        ]

    _require_power("channel", channel, lambda rng: power(received(rng)).mean(axis=(1, 2)))
    return repeatable("channel", received)


def try_noise(noise: Any, users: int, samples: int, real: bool, rate_hz: float) -> list[Array]:
    noise = prepared(noise, rate_hz, "evaluate", real)
    is_white = declares(noise, "powers", instead_of="samples")
    # A noise with `powers` may serve windows that are far too long to draw.
    length = min(samples, _VALUES) if is_white else samples
    shape = (_trials(users * length), users, length)

    def drawn(rng: Generator) -> list[Array]:
        outputs = [returned("noise: `samples`", noise.samples(rng, *shape), shape).copy()]
        if is_white:
            powers = noise.powers(rng, 64, users)
            outputs.append(returned("noise: `powers`", powers, (64, users), kinds="iuf"))
        if hasattr(noise, "level"):
            level = noise.level(np.array([False, True]))
            outputs.append(returned("noise: `level`", level, (2,), kinds="iuf"))
        return outputs

    return repeatable("noise", drawn)


def try_impostor(impostor: Any) -> Array:
    def transmissions(rng: Generator) -> Array:
        drawn = fresh_copy("attack", impostor).transmits(rng, 1024)
        return returned("attack: `transmits`", drawn, (1024,), kinds="b")

    return repeatable("attack", transmissions)


def _trials(values_each: int) -> int:
    return max(2, _VALUES // values_each)


def _require_power(name: str, model: Any, powers: Callable[[Generator], Real]) -> None:
    """Nothing is rescaled, so an SNR means what it says only if the mean power is known."""
    stated = checked(f"{name}: mean_power", getattr(model, "mean_power", 1), NonNegative)
    rng = Streams(0).rng("power")
    for rounds in _ROUNDS:
        drawn = np.concatenate([powers(rng) for _ in range(rounds)]).astype(float)
        error = _DEVIATIONS * drawn.std(ddof=1) / np.sqrt(len(drawn))
        is_plausible = abs(drawn.mean() - stated) <= error + _SLACK * stated
        if is_plausible and (error < 0.1 * stated or rounds == _ROUNDS[-1]):
            return
    raise ValueError(
        f"{name}: its mean power is {drawn.mean():.3g}, not {stated:g}, so snr_db would not mean "
        f"what it says. Scale it or, if that is meant, give it `mean_power = {drawn.mean():.3g}`"
    )
