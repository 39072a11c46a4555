"""Draws from a scenario's noise, checked, and in the type that sampling works in."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.random import Generator

from simulator.core import tensors
from simulator.core.arrays import Bool, Complex, Real, returned, to_real
from simulator.core.devices import CPU
from simulator.core.models import is_built_in
from simulator.recordings.replay import Purpose
from simulator.sampling.world import Frontend


class NoiseSource:
    def __init__(self, frontend: Frontend, purpose: Purpose, device: str) -> None:
        self._frontend = frontend
        self._noise: Any = frontend.noise_for(purpose)
        self._is_built_in = is_built_in(self._noise)
        self._device = device

    def powers(self, rng: Generator, trials: int) -> Real:
        """Of white noise, before its `level`: (trials, users)."""
        shape = (trials, self._frontend.users)
        powers = returned("noise: `powers`", self._noise.powers(rng, *shape), shape, kinds="iuf")
        if powers.min() < 0:
            raise ValueError("noise: `powers` returned a negative power")
        return np.ascontiguousarray(powers, float)

    def level(self, on: Bool) -> Real:
        """The factor on the power in each trial, given whether a primary is on."""
        if not hasattr(self._noise, "level"):
            return np.ones(len(on))
        return returned("noise: `level`", self._noise.level(on), on.shape, "iuf").astype(float)

    def samples(self, rng: Generator, trials: int) -> Any:
        """Before their `level`: (trials, users, samples). On a device they are a tensor."""
        frontend = self._frontend
        shape = (trials, frontend.users, frontend.samples)
        if self._device == CPU:
            return self._on_host(rng, shape)
        if not (self._is_built_in and hasattr(self._noise, "of_white")):
            return tensors.to_device(self._on_host(rng, shape), self._device)
        iq = self._noise.of_white(rng, tensors.complex_normal(rng, shape, self._device))
        return iq.real + iq.imag if frontend.real else iq

    def at_level(self, iq: Any, on: Bool) -> Any:
        """Those samples, scaled in place."""
        if hasattr(self._noise, "level"):
            iq *= tensors.like(iq, np.sqrt(self.level(on))[:, None, None])
        return iq

    def _on_host(self, rng: Generator, shape: tuple[int, int, int]) -> Complex:
        iq = self._noise.samples(rng, *shape)
        if not self._is_built_in:
            iq = returned("noise: `samples`", iq, shape).copy()  # it may keep its array
        if self._frontend.real:
            return to_real(iq).astype(np.float32, copy=False)
        return iq.astype(np.complex64, copy=False)
