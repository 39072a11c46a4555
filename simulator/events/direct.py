"""A run's windows by the direct draw: powers or covariances, without samples."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from simulator.channels import AWGN
from simulator.core import covariance
from simulator.core.arrays import Bool, Complex, Int, Real, power, window_edges
from simulator.core.compiled import kernel
from simulator.core.covariance import energy_with
from simulator.detectors.observation import Observation
from simulator.events.air import States
from simulator.events.blocks import Block
from simulator.events.groups import Rows
from simulator.events.windows import Sources, Windows
from simulator.sampling.arrival import flat_gains
from simulator.signals import overlaps


class DirectWindows(Windows):
    def __init__(self, sources: Sources, block: Block, look: int) -> None:
        super().__init__(sources, block, look)
        need = sources.representation
        channels, self._rank = sources.air.on_channel.shape
        self._edges = window_edges(sources.frontend.samples, need if isinstance(need, int) else 1)
        self._rng = self.streams.rng("noise")
        self._noise_powers = sources.noise.powers(self._rng, block.trials)
        self._noise_of_kind: dict[int, tuple[Complex, Real]] = {}
        # One group senses one channel at a time, so like channels can share their waveforms.
        is_shared = len(sources.setup.groups) == 1 and not sources.setup.own_sites
        self._columns = np.arange(channels + 1) * (not is_shared)
        """Each channel's place in `_roots`, and last the impostor's."""
        shape = (block.trials, len(self._edges) - 1, self._rank, self._rank)
        self._roots = np.zeros((self._columns.max() + 1, *shape), complex)
        self._is_drawn = np.zeros(len(self._roots), bool)
        self._gated_roots: dict[int, tuple[Int, Complex]] = {}

    def _observe(self, rows: Rows, states: States) -> Observation:
        sources = self.sources
        frontend = sources.frontend
        gains = self._faded_gains(rows, states.sending)
        roots = self._roots_of(rows, states)
        levels = sources.noise.level(states.heard)
        if sources.representation == "powers":
            data = np.empty(rows.members.shape)
            noise = (self._noise_powers, levels, *self._power_noise)
            _powers(gains, roots, rows.trials, rows.members, *noise, frontend.samples, data)
        else:
            powers = self._noise_powers[rows.trials[:, None], rows.members] * levels[:, None]
            normals, pivots = (x.take(rows.draws, 0) for x in self._covariance_noise(rows.kind))
            data = covariance.covariances_with(gains, roots, powers, normals, pivots, self._edges)
        return Observation(data, sources.representation, frontend.samples, frontend.real)

    def _told_snr(self, rows: Rows, sites: Int) -> Real:
        return power(self._faded_gains(rows, sites)[..., 0])

    def _faded_gains(self, rows: Rows, sites: Int) -> Complex:
        gains = self.gains(rows, sites, self._fading)
        if self.sources.setup.follows_motion:
            points_m = self.points_m(rows)
            for place in range(self._rank):
                gains[..., place] *= self.followed(sites[:, place], points_m)
        return gains

    @cached_property
    def _fading(self) -> Complex:
        """(trials, users, primaries of a channel). Of moving users' fading, only its phase."""
        setup = self.sources.setup
        assert setup.world.propagation
        channel = AWGN() if setup.follows_motion else setup.world.propagation.channel
        trials = self.block.trials
        drawn = flat_gains(channel, self.streams, trials * self._rank, self.sources.frontend)
        return np.require(drawn.reshape(trials, self._rank, -1).mT, np.complex64, ["C", "W"])

    @cached_property
    def _power_noise(self) -> tuple[Complex, Real]:
        frontend = self.sources.frontend
        shape = self._noise_powers.shape
        along, across = covariance.power_noise(self._rng, shape, frontend.samples, frontend.real)
        return along.astype(np.complex64, copy=False), across

    def _covariance_noise(self, kind: int) -> tuple[Complex, Real]:
        if kind not in self._noise_of_kind:
            groups = self.sources.setup.groups
            sizes = (self.block.trials * len(groups.of_kind[kind]), groups.kinds[kind].users)
            rng = self.streams.rng("noise", kind)
            real = self.sources.frontend.real
            noise = covariance.covariance_noise(rng, *sizes, self._rank, self._edges, real)
            self._noise_of_kind[kind] = noise
        return self._noise_of_kind[kind]

    def _roots_of(self, rows: Rows, states: States) -> Complex:
        """What is sent in each row, as `overlaps.roots` gives it."""
        columns = self._columns[rows.channels]
        if self.sources.impostor:
            columns[~states.heard] = self._columns[-1]
        if not self._is_drawn[columns].all():
            for column in np.unique(columns[~self._is_drawn[columns]]).tolist():
                self._draw_roots(column)
        roots = self._roots[columns, rows.trials]
        for row in states.switched.nonzero()[0].tolist():
            trials, gated = self._gated(int(rows.channels[row]))
            roots[row] = gated[trials.searchsorted(rows.trials[row])]
        return roots

    def _draw_roots(self, column: int) -> None:
        air = self.sources.air
        sites = air.primaries(column) if column < len(air.on_channel) else [-1]
        if sites:
            rng = self.streams.rng("signal", column)
            drawn = overlaps.roots(self._signals(sites), rng, self.block.trials, *self._shape)
            self._roots[column, ..., : len(sites), : len(sites)] = drawn
        self._is_drawn[column] = True

    def _gated(self, channel: int) -> tuple[Int, Complex]:
        """The trials with a switch on this channel, which need whole waveforms, and their roots."""
        if channel not in self._gated_roots:
            air = self.sources.air
            sites = air.primaries(channel)
            states = air.states(np.full(len(self.starts), channel), self.starts)
            trials = np.flatnonzero(states.switched)
            sizes = (self.sources.setup.schedule.sensing_s, self.sources.frontend.samples)

            def gate(place: int, rows: slice) -> Bool:
                return air.timetables[sites[place]].gate(self.starts[trials[rows]], *sizes)

            rng = self.streams.rng("gated", channel)
            roots = np.zeros((len(trials), *self._roots.shape[2:]), complex)
            roots[..., : len(sites), : len(sites)] = overlaps.drawn_roots(
                self._signals(sites), rng, len(trials), *self._shape, gate
            )
            self._gated_roots[channel] = (trials, roots)
        return self._gated_roots[channel]

    def _signals(self, sites: list[int]) -> tuple[Any, ...]:
        return tuple(self.sources.signals[site] for site in sites)

    @property
    def _shape(self) -> tuple[Int, bool]:
        return self._edges, self.sources.frontend.real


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
    samples: int,
    powers: Real,
) -> None:
    signals = gains.shape[2]
    for row, trial in enumerate(trials):
        for seat in range(members.shape[1]):
            energy = 0.0
            for direction in range(signals):
                part = 0j
                for signal in range(signals):
                    part += gains[row, seat, signal] * roots[row, 0, signal, direction]
                energy += part.real**2 + part.imag**2
            user = members[row, seat]
            noise_power = noise_powers[trial, user] * levels[row]
            total = energy_with(
                np.sqrt(energy), noise_power, along[trial, user], across[trial, user]
            )
            powers[row, seat] = total / samples
