"""What groups observe in the windows of a block, on whichever channels they sense.

Noise and fading are drawn for each user and frame, and are the same whichever channel it picks.
So a window does not depend on which others are asked for, or when.
"""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from simulator.core.arrays import Bool, Complex, Int, Real, from_db, returned
from simulator.core.compiled import lean_kernel, times
from simulator.core.own import fresh_copy
from simulator.core.randomness import Streams
from simulator.core.ranges import Uniform
from simulator.detectors.observation import Need, Observation
from simulator.events.air import NOBODY, Air, States
from simulator.events.blocks import Block
from simulator.events.groups import Rows
from simulator.events.setup import Setup
from simulator.network.terrain import NO_MAPS, Maps, gain_db_at
from simulator.recordings.replay import Purpose
from simulator.sampling.noises import NoiseSource
from simulator.sampling.strength import HIGHEST_DB


class Sources:
    """The transmitters and the noise of a run, made ready for it."""

    def __init__(
        self, setup: Setup, air: Air, need: Need, streams: Streams, purpose: Purpose, device: str
    ) -> None:
        self.setup = setup
        self.air = air
        self.frontend = setup.world.frontend
        self.representation = setup.representation(need)
        self.streams = streams.child(purpose)
        self.device = device
        self.noise = NoiseSource(self.frontend, purpose, device)
        self.impostor = fresh_copy("attack", setup.world.impostor)
        self.maps = setup.motion.terrain.maps if setup.motion else NO_MAPS
        ways: list[Any] = [site.world.propagation for site in setup.sites]
        prepared = {way: way.signal_for(purpose, self.frontend.real) for way in set(ways)}
        self.signals = [prepared[way] for way in ways]
        strengths: list[Any] = [site.world.primary for site in setup.sites]
        self.ranges = {
            site: one.snr_db for site, one in enumerate(strengths) if type(one.snr_db) is Uniform
        }
        self.snr_db = np.zeros((len(strengths), self.frontend.users))
        """Of each transmitter at each user, without a `Uniform` draw and the terrain's gain."""
        for site, strength in enumerate(strengths):
            self.snr_db[site] += strength.gain_db
            self.snr_db[site] += 0 if site in self.ranges else strength.snr_db
        self.amplitudes = np.sqrt(from_db(np.minimum(self.snr_db, HIGHEST_DB)))


class Windows:
    """The base of the ways to draw them, for one look in each frame."""

    def __init__(self, sources: Sources, block: Block, look: int) -> None:
        self.sources = sources
        self.block = block
        self.starts = block.starts + look * sources.setup.schedule.look_ticks
        self.streams = sources.streams.child(block.frames.start, look)

    def observe(self, rows: Rows) -> Observation:
        states = self.sources.air.states(rows.channels, self.starts[rows.trials])
        if self.sources.impostor:
            attacked = self.attacks[rows.trials] & ~states.heard
            states.sending[attacked, 0] = len(self.sources.signals) - 1
        observation = self._observe(rows, states)
        if self.sources.setup.world.told:
            observation.snr = self._told_snr(rows, self.sources.air.on_channel[rows.channels])
        return observation

    def _observe(self, rows: Rows, states: States) -> Observation:
        raise NotImplementedError

    def _told_snr(self, rows: Rows, sites: Int) -> Real:
        """That of each row's primary, whether it is on or not."""
        raise NotImplementedError

    @cached_property
    def attacks(self) -> Bool:
        """The trials in which the impostor sends, wherever no primary does."""
        assert self.sources.impostor
        drawn = self.sources.impostor.transmits(self.streams.rng("attack"), self.block.trials)
        return returned("attack: `transmits`", drawn, (self.block.trials,), kinds="b")

    def gains(self, rows: Rows, sites: Int, fading: Complex) -> Complex:
        """From each row's transmitters to its users, (rows, users, transmitters).

        `fading` is (trials, all users, transmitters).
        """
        sources = self.sources
        gains = np.zeros((*rows.members.shape, sites.shape[1]), complex)
        place = (sources.maps, self.block.positions_m, self.block.copies)
        strength = (sources.snr_db, sources.amplitudes)
        _gains(sites, rows.trials, rows.members, *strength, *place, fading, gains)
        if sources.ranges:
            gains *= self._levels[sites, rows.trials[:, None]][:, None]
        return gains

    def followed(self, sites: Int, points_m: Real) -> Complex:
        """The fading of moving users at each row's points, (rows, ..., 2)."""
        setup = self.sources.setup
        assert setup.motion and setup.world.propagation
        channel: Any = setup.world.propagation.channel
        scatter = setup.motion.terrain.scatter(sites, points_m)
        gains = returned("channel: `of_scatter`", channel.of_scatter(scatter), scatter.shape)
        return np.abs(gains) if self.sources.frontend.real else gains

    def points_m(self, rows: Rows, frames_on: int = 0) -> Real:
        """Where each row's moving users are at the start of its frame, or of a later one."""
        frames = rows.trials // self.block.copies + frames_on
        return self.block.positions_m[frames[:, None], rows.members]

    @cached_property
    def _levels(self) -> Real:
        """The amplitude that each transmitter's `Uniform` SNR has in each trial."""
        levels = np.ones((len(self.sources.signals), self.block.trials))
        rng = self.streams.rng("snr")
        for site, span_db in self.sources.ranges.items():
            levels[site] = np.sqrt(from_db(span_db.draw(rng, self.block.trials)))
        return levels


@lean_kernel
def _gains(
    sites: Int,
    trials: Int,
    members: Int,
    snr_db: Real,
    amplitudes: Real,
    maps: Maps,
    positions_m: Real,
    copies: int,
    fading: Complex,
    gains: Complex,
) -> None:
    for row, trial in enumerate(trials):
        for place in range(sites.shape[1]):
            site = sites[row, place]
            for seat in range(members.shape[1] if site != NOBODY else 0):
                user = members[row, seat]
                amplitude = amplitudes[site, user]
                if len(maps.transmitters_m):
                    east_m = positions_m[trial // copies, user, 0]
                    north_m = positions_m[trial // copies, user, 1]
                    level_db = snr_db[site, user] + gain_db_at(maps, site, east_m, north_m)
                    amplitude = np.exp(min(level_db, HIGHEST_DB) * (np.log(10) / 20))
                gains[row, seat, place] = times(amplitude, fading[trial, user, place])
