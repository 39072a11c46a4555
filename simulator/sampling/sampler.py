"""Draw what the users observe: directly where that is exact, and otherwise sample by sample."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from simulator.attacks import Impostor
from simulator.core import covariance
from simulator.core.arrays import Bool, Int, Real, power, returned, window_edges
from simulator.core.devices import CPU
from simulator.core.models import tagged
from simulator.core.own import fresh_copy
from simulator.core.randomness import Streams
from simulator.detectors.observation import Need, Observation
from simulator.recordings.replay import Purpose
from simulator.sampling.noises import NoiseSource, like
from simulator.sampling.transmissions import Activity, Transmissions
from simulator.sampling.world import World
from simulator.signals import drawing

MAX_VALUES = 2**27
"""Users times samples, where every sample is drawn."""


@tagged("sampling.Sampler")
@dataclass(frozen=True, eq=False)
class Sampler:
    """Draws observations in chunks, each from its own streams and sized to stay in the cache."""

    world: World
    need: Need
    root: Streams
    purpose: Purpose = "evaluate"
    device: str = CPU

    @cached_property
    def representation(self) -> Need:
        """What the observations hold: just what is needed, or else every sample."""
        return self.need if self.world.has_shortcut(self.need) else "samples"

    @cached_property
    def streams(self) -> Streams:
        """Other sizes, SNRs and drops get other draws. Other detectors get the same."""
        world = self.world
        heard = world.primary or world.impostor_strength
        level = (bool(world.primary), heard.snr_db, heard.drop) if heard else ()
        return self.root.child(self.purpose, world.frontend.users, world.frontend.samples, *level)

    @cached_property
    def chunk(self) -> int:
        """How many trials are drawn at once."""
        users = self.world.frontend.users
        return trials_at_once(self.world, self.representation, users, self.device)

    def fresh(self) -> Sampler:
        """The same sampler, with a new copy of any impostor."""
        return replace(self) if self.world.impostor else self

    def trials(self, count: int, first_chunk: int = 0) -> Iterator[tuple[Observation, Streams]]:
        """Independent trials, a chunk at a time, each with streams for its other draws.

        They are all busy if the world has a primary, and otherwise all idle.
        """
        for index, start in enumerate(range(0, count, self.chunk), first_chunk):
            on = np.full(min(self.chunk, count - start), bool(self.world.primary))
            yield self.observe(index, Activity(on)), self.streams.child(index)

    def observe(self, chunk: int, activity: Activity) -> Observation:
        """One chunk of windows."""
        return self.observe_with_truth(chunk, activity)[0]

    def observe_with_truth(
        self, chunk: int, activity: Activity
    ) -> tuple[Observation, list[Transmissions]]:
        """The same, with what was on the air: the primary's first."""
        streams = self.streams.child(chunk)
        sent = list(self._transmissions(chunk, activity))
        if self.representation == "samples":
            observation = Observation.of(self._samples(streams, activity.on, sent), self.device)
        else:
            observation = self._draw_directly(streams, activity.on, sent)
        if self.world.told:
            observation.snr = self._told_snr(streams.child("told"), activity.on, sent)
        return observation, sent

    def _told_snr(self, streams: Streams, on: Bool, sent: list[Transmissions]) -> Real:
        """The primary's SNRs. Where it is off, they are drawn by the same law."""
        assert self.world.told
        users = self.world.frontend.users
        primary = sent[:1] if on.any() else []
        off = np.flatnonzero(~on)
        if len(off):
            amplitudes = self.world.told.amplitudes(streams, len(off), users)
            primary.append(Transmissions(off, amplitudes, Activity(~on), streams, streams))
        snr = np.empty((len(on), users))
        for one in primary:
            snr[one.trials] = one.amplitudes**2 * power(one.fading(self.world, self.signal))
        return snr

    @cached_property
    def _noise(self) -> NoiseSource:
        return NoiseSource(self.world.frontend, self.purpose, self.device)

    @cached_property
    def signal(self) -> Any:
        """The signal, prepared for this purpose."""
        assert self.world.propagation
        return self.world.propagation.signal_for(self.purpose, self.world.frontend.real)

    @cached_property
    def _impostor(self) -> Impostor | None:
        return fresh_copy("attack", self.world.impostor)

    def _transmissions(self, chunk: int, activity: Activity) -> Iterator[Transmissions]:
        """The primary's, and an impostor's. Each has its own waveforms and fading."""
        senders = [(self.world.primary, activity, self.streams)]
        if self._impostor:
            own_streams = self.streams.child("attack")
            attacks = self._impostor.transmits(own_streams.rng(chunk), len(activity.on))
            attacks = returned("attack: `transmits`", attacks, activity.on.shape, kinds="b")
            imitation = Activity(attacks & ~activity.on, start_s=activity.start_s)
            senders.append((self.world.impostor_strength, imitation, own_streams))
        for strength, sending, lasting_streams in senders:
            trials = np.flatnonzero(sending.on)
            if strength and len(trials):
                streams = lasting_streams.child(chunk)
                amplitudes = strength.amplitudes(streams, len(trials), self.world.frontend.users)
                yield Transmissions(trials, amplitudes, sending, streams, lasting_streams)

    def _draw_directly(
        self, streams: Streams, on: Bool, transmissions: Iterable[Transmissions]
    ) -> Observation:
        frontend = self.world.frontend
        real = frontend.real
        windows = self.representation if isinstance(self.representation, int) else 1
        edges = window_edges(frontend.samples, windows)
        gains = np.zeros((len(on), frontend.users), float if real else complex)
        energies = np.zeros((len(on), windows))
        for sent in transmissions:
            gains[sent.trials] = sent.amplitudes * sent.fading(self.world, self.signal)
            energies[sent.trials] = self._energies(sent, edges)
        rng = streams.rng("noise")
        noise_powers = self._noise.powers(rng, len(on)) * self._noise.level(on)[:, None]
        if self.representation == "powers":
            data = covariance.draw_powers(rng, gains, energies, noise_powers, edges[-1], real)
        else:
            data = covariance.draw(rng, gains, energies, noise_powers, edges, real)
        return Observation(data, self.representation, frontend.samples, real)

    def _energies(self, sent: Transmissions, edges: Int) -> Real:
        """‖s‖² in each window of each transmission. One with a switch needs a whole waveform."""
        rng = sent.streams.rng("signal")
        real = self.world.frontend.real
        energies = drawing.window_energies(self.signal, rng, len(sent.trials), edges, real)
        switching = sent.activity.switching
        gate = sent.activity.gate
        if gate:
            energies = energies.astype(float)
            energies[np.searchsorted(sent.trials, switching)] = drawing.drawn_energies(
                self.signal, rng, len(switching), edges, real, lambda rows: gate(switching[rows])
            )
        return energies

    def _samples(self, streams: Streams, on: Bool, transmissions: Iterable[Transmissions]) -> Any:
        frontend = self.world.frontend
        iq = self._noise.at_level(self._noise.samples(streams.rng("noise"), len(on)), on)
        for sent in transmissions:
            gains, signal = sent.received(self.world, self.signal)
            rows: Any = slice(None) if len(sent.trials) == len(iq) else sent.trials
            iq[rows] += like(iq, gains[..., None]) * like(iq, signal)
        if frontend.converter:
            return frontend.converter.digitize(streams.rng("receivers"), iq)
        return iq


def trials_at_once(world: World, representation: Need, group: int, device: str) -> int:
    """A chunk that stays in the cache, if covariances are among so many users each."""
    users = world.frontend.users
    if isinstance(representation, int):
        return _clipped(2**18 // (representation * users * group), 4096)
    if representation == "powers":
        return _clipped(2**17 // users, 8192)
    margin = sum(world.propagation.margins) if world.propagation else 0
    values = users * (world.frontend.samples + margin)
    if values > MAX_VALUES:
        raise ValueError(
            f"samples: where all are drawn, users x samples is limited to {MAX_VALUES:,}"
        )
    return _clipped((2**19 if device == CPU else 2**24) // values, 1024)


def _clipped(trials: int, most: int) -> int:
    return max(1, min(trials, most))
