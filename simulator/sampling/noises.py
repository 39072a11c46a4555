"""Draws from a scenario's noise, checked, and in the type that sampling works in."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.random import Generator

from simulator.core.arrays import Bool, Real, returned, to_real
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
        """Before their `level`: (trials, users, samples). On a device they may be a tensor."""
        frontend = self._frontend
        shape = (trials, frontend.users, frontend.samples)
        if self._device != CPU and frontend.is_white:
            return self._white_on_device(rng, shape)
        iq = self._noise.samples(rng, *shape)
        if not self._is_built_in:
            iq = returned("noise: `samples`", iq, shape).copy()  # it may keep its array
        iq = to_real(iq) if frontend.real else iq
        return iq.astype(np.float32 if frontend.real else np.complex64, copy=False)

    def at_level(self, iq: Any, on: Bool) -> Any:
        """Those samples, scaled in place."""
        if hasattr(self._noise, "level"):
            iq *= like(iq, np.sqrt(self.level(on))[:, None, None])
        return iq

    def _white_on_device(self, rng: Generator, shape: tuple[int, int, int]) -> Any:
        import torch

        deviations = np.sqrt(self.powers(rng, shape[0]))
        generator = torch.Generator(self._device).manual_seed(int(rng.integers(2**63)))
        kind = torch.float32 if self._frontend.real else torch.complex64
        iq = torch.randn(shape, generator=generator, dtype=kind, device=self._device)
        return iq.mul_(like(iq, deviations[..., None]))


def like(iq: Any, values: Any) -> Any:
    """`values` in the type of `iq`, and on its device."""
    if isinstance(iq, np.ndarray):
        return values.astype(iq.dtype, copy=False)
    return iq.new_tensor(np.ascontiguousarray(values))
