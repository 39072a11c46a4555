"""A run's windows, sample by sample."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from simulator.channels import AWGN
from simulator.core.arrays import Complex, Int, Real, power
from simulator.detectors.observation import Observation
from simulator.events.air import NOBODY, States
from simulator.events.blocks import Block
from simulator.events.clock import TICKS_PER_S
from simulator.events.groups import Rows
from simulator.events.windows import Sources, Windows
from simulator.sampling.mixtures import Arriving
from simulator.sampling.noises import like
from simulator.sampling.transmissions import Activity, Transmissions
from simulator.sampling.world import World

_KNOTS_PER_CYCLE = 32


class SampledWindows(Windows):
    def __init__(self, sources: Sources, block: Block, look: int) -> None:
        super().__init__(sources, block, look)
        self._noise = sources.noise.samples(self.streams.rng("noise"), block.trials)
        self._arriving: dict[int, Arriving] = {}
        self._converter_rng = self.streams.rng("receivers") if sources.frontend.converter else None

    def _observe(self, rows: Rows, states: States) -> Observation:
        sources = self.sources
        iq = sources.noise.at_level(self._noise[rows.trials[:, None], rows.members], states.heard)
        amplitudes = self.gains(rows, states.sending, self._no_fading).real
        for site in np.unique(states.sending[states.sending != NOBODY]).tolist():
            own, places = np.nonzero(states.sending == site)
            gains, samples = self._received(site, _part(rows, own))
            gains = gains * amplitudes[own, :, places, None]
            iq[slice(None) if len(own) == len(iq) else own] += like(iq, gains) * like(iq, samples)
        if sources.frontend.converter and self._converter_rng:
            iq = sources.frontend.converter.digitize(self._converter_rng, iq)
        return Observation.of(iq, sources.device)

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
            gains, samples = sent.received(self._world(site), self.sources.signals[site])
            self._arriving[site] = Arriving(sent.trials, gains, samples)
        trials, *factors = self._arriving[site]
        places = trials.searchsorted(rows.trials)[:, None]
        gains, samples = (x[places, rows.members if x.shape[1] > 1 else [0]] for x in factors)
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


def _part(rows: Rows, own: Int) -> Rows:
    return rows._replace(trials=rows.trials[own], members=rows.members[own])
