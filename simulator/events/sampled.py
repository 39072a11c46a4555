"""A run's windows, sample by sample."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from simulator.channels import AWGN
from simulator.core import covariance
from simulator.core.arrays import Complex, Int, Real, mean_power, power
from simulator.core.devices import CPU
from simulator.core.tensors import like
from simulator.detectors.observation import Observation
from simulator.events.air import NOBODY, States
from simulator.events.blocks import Block
from simulator.events.clock import TICKS_PER_S
from simulator.events.direct_noise import DirectNoise
from simulator.events.groups import Rows
from simulator.events.windows import Sources, Windows
from simulator.sampling.mixtures import Arriving
from simulator.sampling.receivers import digitized
from simulator.sampling.transmissions import Activity, Transmissions
from simulator.sampling.world import World

_KNOTS_PER_CYCLE = 32


class SampledSignals(Windows):
    """The base of windows in which each user's signal is drawn sample by sample."""

    def __init__(self, sources: Sources, block: Block, look: int, device: str = CPU) -> None:
        super().__init__(sources, block, look)
        self._device = device
        self._arriving: dict[int, Arriving] = {}

    def signals(self, rows: Rows, states: States) -> Iterator[tuple[Int, Complex, Complex]]:
        """Of each transmitter: its rows, and two factors of what their users get."""
        amplitudes = self.gains(rows, states.sending, self._no_fading).real
        for site in np.unique(states.sending[states.sending != NOBODY]).tolist():
            own, places = np.nonzero(states.sending == site)
            gains, samples = self._received(site, _part(rows, own))
            yield own, gains * amplitudes[own, :, places, None], samples

    def _told_snr(self, rows: Rows, sites: Int) -> Real:
        snr = power(self.gains(rows, sites, self._no_fading)[..., 0])
        for site in np.unique(sites).tolist():
            own = np.flatnonzero(sites == site)
            fading = self._sent(site).fading(self._world(site), self.sources.signals[site])
            snr[own] *= power(fading)[rows.trials[own, None], rows.members[own]]
        return snr

    @cached_property
    def _no_fading(self) -> Complex:
        shape = (
            self.block.trials,
            self.sources.frontend.users,
            self.sources.air.on_channel.shape[1],
        )
        return np.ones(shape, np.complex64)

    def _received(self, site: int, rows: Rows) -> tuple[Complex, Complex]:
        """Two factors that broadcast to (rows, users, samples)."""
        if site not in self._arriving:
            sent = self._sent(site)
            signal = self.sources.signals[site]
            gains, samples = sent.received(self._world(site), signal, self._device)
            self._arriving[site] = Arriving(sent.trials, gains, samples)
        trials, gains, samples = self._arriving[site]
        if len(self.sources.setup.groups) > 1 or not np.array_equal(trials, rows.trials):
            places = trials.searchsorted(rows.trials)[:, None]
            gains, samples = (
                x[places, rows.members if x.shape[1] > 1 else [0]] for x in (gains, samples)
            )
        gains = gains[..., None]
        if self.sources.setup.follows_motion:
            gains = gains * self._moving_fading(site, rows)
        return gains, samples

    def _moving_fading(self, site: int, rows: Rows) -> Complex:
        """It is worked out at knots along each user's way, and interpolated between them."""
        setup = self.sources.setup
        sites = np.full(len(rows.trials), site)
        here_m = self.points_m(rows)[:, :, None]
        if not setup.cycles_in_window:
            return self.followed(sites, here_m)
        samples = self.sources.frontend.samples
        steps = min(samples, math.ceil(_KNOTS_PER_CYCLE * setup.cycles_in_window))
        way_m = self.points_m(rows, frames_on=1)[:, :, None] - here_m
        shares = np.linspace(0, setup.schedule.sensing_s / setup.schedule.frame_s, steps + 1)
        knots = self.followed(sites, here_m + shares[:, None] * way_m)
        knots = knots.astype(np.float32 if self.sources.frontend.real else np.complex64)
        before, ramp = np.divmod(np.arange(samples) * steps, samples)
        return knots[..., before] + np.diff(knots)[..., before] * (ramp / samples).astype(
            np.float32
        )

    def _world(self, site: int) -> World:
        setup = self.sources.setup
        world: Any = setup.sites[site].world
        if setup.follows_motion:  # which leaves only a phase to draw
            return replace(world, propagation=replace(world.propagation, channel=AWGN()))
        return world

    def _sent(self, site: int) -> Transmissions:
        sources = self.sources
        if site < len(sources.air.timetables):
            sizes = (sources.setup.schedule.sensing_s, sources.frontend.samples)
            activity = sources.air.timetables[site].activity(self.starts, *sizes)
        else:
            activity = Activity(self.attacks, start_s=self.starts / TICKS_PER_S)
        # An informed detector is told of the fading in idle windows too.
        trials = np.flatnonzero(activity.on | bool(sources.setup.world.told))
        streams = (self.streams.child(site), sources.streams.child("site", site))
        return Transmissions(trials, np.ones((1, 1)), activity, *streams)


class SampledWindows(SampledSignals):
    """With every sample of the noise too."""

    def __init__(self, sources: Sources, block: Block, look: int) -> None:
        super().__init__(sources, block, look, sources.device)
        self._noise = sources.noise.samples(self.streams.rng("noise"), block.trials)
        self._converter_rng = self.streams.rng("receivers") if sources.frontend.converter else None

    def _observe(self, rows: Rows, states: States) -> Observation:
        sources = self.sources
        iq = sources.noise.at_level(self._noise[rows.trials[:, None], rows.members], states.heard)
        for own, gains, samples in self.signals(rows, states):
            iq[slice(None) if len(own) == len(iq) else own] += like(iq, gains) * like(iq, samples)
        if sources.frontend.converter and self._converter_rng:
            iq = digitized(sources.frontend.converter, self._converter_rng, iq)
        return Observation.of(iq, sources.device)


class SignalWindows(SampledSignals):
    """In white noise, whose share of the powers or covariances is drawn directly."""

    def __init__(self, sources: Sources, block: Block, look: int) -> None:
        super().__init__(sources, block, look)
        self._noise = DirectNoise(sources, block.trials, self.streams)

    def _observe(self, rows: Rows, states: States) -> Observation:
        count, users = rows.members.shape
        edges = self._noise.edges
        busy, gains, samples = self._together(rows, states)
        if self.sources.representation == "powers":
            mixing = np.zeros((count, users, 1), complex)
            mixing[busy] = gains * np.sqrt(mean_power(samples) * edges[-1])[..., None]
            roots = np.ones((count, 1, 1, 1), complex)
        else:
            mixing = np.zeros((count, users, users), complex)
            mixing[busy] = gains * np.identity(users)
            roots = np.zeros((count, len(edges) - 1, users, users), complex)
            products = covariance.of_windows(samples, edges) * np.diff(edges)[:, None, None]
            roots[busy] = covariance.root(np.broadcast_to(products, roots[busy].shape))
        return self._noise.added_to(mixing, roots, rows, states.heard)

    def _together(self, rows: Rows, states: States) -> tuple[Int, Complex, Complex]:
        """The rows with any signal, and their sum as a gain for each user times its samples."""
        signals = list(self.signals(rows, states))
        if len(signals) == 1 and signals[0][1].shape[-1] == 1:
            return signals[0]
        busy = np.flatnonzero((states.sending != NOBODY).any(axis=1))
        total = np.zeros((len(busy), rows.members.shape[1], self._noise.edges[-1]), np.complex64)
        for own, gains, samples in signals:
            total[busy.searchsorted(own)] += like(total, gains) * samples
        return busy, np.ones((1, 1, 1)), total


def _part(rows: Rows, own: Int) -> Rows:
    return rows._replace(trials=rows.trials[own], members=rows.members[own])
