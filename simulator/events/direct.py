"""A run's windows by the direct draw: powers or covariances, without samples."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from simulator.channels import AWGN
from simulator.core.arrays import Bool, Complex, Int, Real, power
from simulator.core.cells import Cells
from simulator.detectors.observation import Observation
from simulator.events.air import States
from simulator.events.blocks import Block
from simulator.events.direct_noise import DirectNoise
from simulator.events.groups import Rows
from simulator.events.windows import Sources, Windows
from simulator.sampling.arrival import flat_gains
from simulator.signals import overlaps
from simulator.signals.drawing import Cut


class DirectWindows(Windows):
    def __init__(self, sources: Sources, block: Block, look: int) -> None:
        super().__init__(sources, block, look)
        channels, self._rank = sources.air.on_channel.shape
        self._noise = DirectNoise(sources, block.trials, self.streams)
        # One group senses one channel at a time, so like channels can share their waveforms.
        is_shared = len(sources.setup.groups) == 1 and not sources.setup.own_sites
        self._columns = np.arange(channels + 1) * (not is_shared)
        """Each channel's place in `_roots`, and last the impostor's."""
        shape = (block.trials, len(self._noise.edges) - 1, self._rank, self._rank)
        self._roots = np.zeros((self._columns.max() + 1, *shape), complex)
        self._is_drawn = np.zeros(len(self._roots), bool)
        self._gated_roots: dict[int, tuple[Int, Complex]] = {}

    def _observe(self, rows: Rows, states: States) -> Observation:
        gains = self._faded_gains(rows, states.sending)
        return self._noise.added_to(gains, self._roots_of(rows, states), rows, states.heard)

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
            drawn = overlaps.roots(self._signals(sites), rng, self.block.trials, self._cut)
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
                self._signals(sites), rng, len(trials), self._cut, gate
            )
            self._gated_roots[channel] = (trials, roots)
        return self._gated_roots[channel]

    def _signals(self, sites: list[int]) -> tuple[Any, ...]:
        return tuple(self.sources.signals[site] for site in sites)

    @property
    def _cut(self) -> Cut:
        is_spectral = isinstance(self.sources.representation, Cells)
        return Cut(self._noise.edges, self.sources.frontend.real, is_spectral)
