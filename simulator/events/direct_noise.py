"""White noise in a block's powers or covariances, by the direct draw: without its samples."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from simulator.core import covariance
from simulator.core.arrays import Bool, Complex, Int, Real, window_edges
from simulator.core.compiled import kernel, times
from simulator.core.covariance import energy_with
from simulator.core.randomness import Streams
from simulator.detectors.observation import Observation, parts_of
from simulator.events.groups import Rows
from simulator.events.windows import Sources


class DirectNoise:
    def __init__(self, sources: Sources, trials: int, streams: Streams) -> None:
        need = sources.representation
        self.edges = window_edges(sources.frontend.samples, parts_of(need))
        self._sources = sources
        self._trials = trials
        self._streams = streams
        self._rng = streams.rng("noise")
        self._powers = sources.noise.powers(self._rng, trials)
        self._of_kind: dict[int, tuple[Complex, Real]] = {}

    def added_to(self, gains: Complex, roots: Complex, rows: Rows, heard: Bool) -> Observation:
        """The signals are as `covariance.covariances_with` takes them."""
        sources = self._sources
        frontend = sources.frontend
        levels = sources.noise.level(heard)
        if not isinstance(sources.representation, int):
            data = np.empty((*rows.members.shape, roots.shape[1]))
            noise = (self._powers, levels, *self._power_noise)
            _powers(gains, roots, rows.trials, rows.members, *noise, self.edges, data)
            data = data[..., 0] if sources.representation == "powers" else data
        else:
            powers = self._powers[rows.trials[:, None], rows.members] * levels[:, None]
            drawn = self._covariance_noise(rows.kind, signals=gains.shape[2])
            normals, pivots = (x.take(rows.draws, 0) for x in drawn)
            data = covariance.covariances_with(gains, roots, powers, normals, pivots, self.edges)
        return Observation(data, sources.representation, frontend.samples, frontend.real)

    @cached_property
    def _power_noise(self) -> tuple[Complex, Real]:
        frontend = self._sources.frontend
        lengths = np.diff(self.edges)
        shape = (*self._powers.shape, len(lengths))
        along, across = covariance.power_noise(self._rng, shape, lengths, frontend.real)
        return along.astype(np.complex64, copy=False), across

    def _covariance_noise(self, kind: int, signals: int) -> tuple[Complex, Real]:
        if kind not in self._of_kind:
            groups = self._sources.setup.groups
            sizes = (self._trials * len(groups.of_kind[kind]), groups.kinds[kind].users, signals)
            rng = self._streams.rng("noise", kind)
            real = self._sources.frontend.real
            self._of_kind[kind] = covariance.covariance_noise(rng, *sizes, self.edges, real)
        return self._of_kind[kind]


@kernel
def _powers(
    gains: Complex,
    roots: Complex,
    trials: Int,
    members: Int,
    noise_powers: Real,
    levels: Real,
    along: Complex,
    across: Real,
    edges: Int,
    powers: Real,
) -> None:
    signals = gains.shape[2]
    for row, trial in enumerate(trials):
        for seat in range(members.shape[1]):
            user = members[row, seat]
            noise_power = noise_powers[trial, user] * levels[row]
            for cell in range(len(edges) - 1):
                energy = 0.0
                for direction in range(signals):
                    part = 0j
                    for signal in range(signals):
                        part += times(gains[row, seat, signal], roots[row, cell, signal, direction])
                    energy += part.real**2 + part.imag**2
                noise = (noise_power, along[trial, user, cell], across[trial, user, cell])
                total = energy_with(np.sqrt(energy), *noise)
                powers[row, seat, cell] = total / (edges[cell + 1] - edges[cell])
