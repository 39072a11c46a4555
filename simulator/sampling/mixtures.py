"""A chunk's noise and signals, drawn once and then added at any strength.

A power or a covariance is quadratic in the signal's amplitude. So its three terms serve every SNR
of a curve, and only a converter or a detector that needs samples makes each SNR cost its samples.
"""

from __future__ import annotations

from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.random import Generator

from simulator.core import covariance
from simulator.core.arrays import Complex, Int, Real, mean_power, power, window_edges
from simulator.core.cells import Cells, spectrum
from simulator.core.covariance import Terms
from simulator.core.randomness import Streams
from simulator.core.tensors import is_tensor, like
from simulator.detectors.observation import Need, Observation
from simulator.sampling.receivers import digitized
from simulator.sampling.world import Frontend


class Mixture(Protocol):
    def observe(self, amplitudes: Real, need: Need) -> Observation:
        """With each user's signal at these amplitudes, (trials, users)."""


class Arriving(NamedTuple):
    """What one transmitter brings to the users in some trials, at an SNR of 0 dB."""

    trials: Int
    gains: Complex
    samples: Complex
    """(trials, users, samples), or with one row that all users share."""


class DirectPowers:
    """Powers in white noise, of a window or of its cells, from their exact law.

    The `gains` are (trials, users, cells), and include the root of the energy.
    """

    def __init__(
        self, rng: Generator, gains: Complex, noise_powers: Real, frontend: Frontend
    ) -> None:
        self._gains = gains
        self._frontend = frontend
        self._lengths = np.diff(window_edges(frontend.samples, gains.shape[-1]))
        drawn = covariance.power_noise(rng, gains.shape, self._lengths, frontend.real)
        self._noise = (noise_powers[..., None], *drawn)

    def observe(self, amplitudes: Real, need: Need) -> Observation:
        energies = covariance.energy_with(amplitudes[..., None] * self._gains, *self._noise)
        powers = energies / self._lengths
        data = powers[..., 0] if need == "powers" else powers
        return Observation(data, need, self._frontend.samples, self._frontend.real)


class DirectCovariances(NamedTuple):
    """Covariances in white noise, from their exact law."""

    terms: Terms
    gains: Complex
    frontend: Frontend

    def observe(self, amplitudes: Real, need: Need) -> Observation:
        data = self.terms.at(amplitudes * self.gains)
        return Observation(data, need, self.frontend.samples, self.frontend.real)


class Sampled:
    """Every sample of the noise and of the signals."""

    def __init__(
        self,
        noise: Any,
        arriving: list[Arriving],
        frontend: Frontend,
        streams: Streams,
        device: str,
    ) -> None:
        self._noise = noise
        self._arriving = arriving
        self._frontend = frontend
        self._streams = streams
        self._device = device
        self._terms: dict[Need, Any] = {}

    def observe(self, amplitudes: Real, need: Need) -> Observation:
        frontend = self._frontend
        if not self._uses_terms(need):
            return Observation.of(self._samples(amplitudes), self._device).reduced(need)
        gains = amplitudes * self._arriving[0].gains
        if isinstance(need, int):
            data = self._covariance_terms(need).at(gains)
        else:
            noise, cross, signal = self._power_terms(need)
            gains = gains[..., None] if isinstance(need, Cells) else gains
            data = noise + 2 * (gains * cross).real + power(gains) * signal
        return Observation(data, need, frontend.samples, frontend.real)

    def _uses_terms(self, need: Need) -> bool:
        is_always_on = [len(one.trials) for one in self._arriving] == [len(self._noise)]
        if need == "samples" or self._frontend.converter or not is_always_on:
            return False
        return isinstance(need, int) or not is_tensor(self._noise)  # on a device, powers are cheap

    def _samples(self, amplitudes: Real) -> Any:
        iq = self._noise
        for trials, gains, samples in self._arriving:
            signal = like(iq, (amplitudes[trials] * gains)[..., None]) * like(iq, samples)
            if len(trials) == len(iq):
                signal += iq
                iq = signal
            else:
                iq = iq + 0  # a copy, of an array or of a tensor
                iq[trials] += signal
        converter = self._frontend.converter
        return digitized(converter, self._streams.rng("receivers"), iq) if converter else iq

    def _power_terms(self, need: Need) -> tuple[Real, Complex, Real]:
        if need not in self._terms:
            noise, signal = self._noise, self._arriving[0].samples
            if isinstance(need, Cells):
                noise, signal = spectrum(noise), spectrum(like(noise, signal))
                products = (power(noise), noise.conj() * signal, power(signal))
                self._terms[need] = tuple(map(need.means, products))
            else:
                cross = np.vecdot(noise, signal) / self._frontend.samples
                self._terms[need] = (mean_power(noise), cross, mean_power(signal))
        return self._terms[need]

    def _covariance_terms(self, windows: int) -> Terms:
        if windows not in self._terms:
            edges = window_edges(self._frontend.samples, windows)
            signal = like(self._noise, self._arriving[0].samples)
            self._terms[windows] = Terms.of(self._noise, signal, edges)
        return self._terms[windows]
