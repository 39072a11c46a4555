"""Draw what the users observe: directly where that is exact, and otherwise sample by sample."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from simulator.attacks import Impostor
from simulator.core import covariance
from simulator.core.arrays import (
    Bool,
    Complex,
    Int,
    Real,
    mean_power,
    power,
    returned,
    window_edges,
)
from simulator.core.cells import Cells
from simulator.core.covariance import Terms
from simulator.core.devices import CPU
from simulator.core.models import tagged
from simulator.core.own import fresh_copy
from simulator.core.randomness import Streams
from simulator.detectors.observation import Need, Observation, parts_of
from simulator.recordings.replay import Purpose
from simulator.sampling.mixtures import Arriving, DirectCovariances, DirectPowers, Mixture, Sampled
from simulator.sampling.noises import NoiseSource
from simulator.sampling.transmissions import Activity, Transmissions
from simulator.sampling.world import World
from simulator.signals import drawing
from simulator.signals.drawing import Cut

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
    is_paired: bool = False
    """Whether other SNRs get the same draws, as the points of a curve do."""

    @cached_property
    def representation(self) -> Need:
        """What the observations hold: just what is needed, or else every sample."""
        return self.need if self.world.draws_no_noise(self.need) else "samples"

    @cached_property
    def streams(self) -> Streams:
        """Other sizes, drops and unpaired SNRs get other draws. Other detectors get the same."""
        world = self.world.at_any_snr if self.is_paired else self.world
        heard = world.primary or world.impostor_strength
        level = (bool(world.primary), heard.snr_db, heard.drop) if heard else ()
        return self.root.child(self.purpose, world.frontend.users, world.frontend.samples, *level)

    @cached_property
    def chunk(self) -> int:
        """How many trials are drawn at once."""
        world = self.world
        is_cheap = world.has_shortcut(self.need)
        drawn = self.need if is_cheap else "samples"
        return trials_at_once(world, drawn, world.frontend.users, self.device)

    @cached_property
    def chunks_at_once(self) -> int:
        """How many chunks one observation holds. What is left of a chunk of samples is small."""
        if not self.is_paired or self.need == "samples":
            return 1
        most = trials_at_once(self.world, self.need, self.world.frontend.users, self.device)
        return max(most // self.chunk, 1)

    @cached_property
    def draws(self) -> Sampler:
        """All that its draws depend on. Paired samplers that agree in this can share them."""
        return replace(self, world=self.world.at_any_snr, need=self.representation)

    def fresh(self) -> Sampler:
        """The same sampler, with a new copy of any impostor."""
        return replace(self) if self.world.impostor else self

    def trials(self, count: int, first_chunk: int = 0) -> Iterator[tuple[Observation, Streams]]:
        """Independent trials, a chunk at a time, each with streams for its other draws.

        They are all busy if the world has a primary, and otherwise all idle.
        """
        return (drawn[1:] for drawn in trials_of([self], count, first_chunk))

    def observe(self, chunk: int, activity: Activity) -> Observation:
        """One chunk of windows."""
        return self.observe_with_truth(chunk, activity)[0]

    def observe_with_truth(
        self, chunk: int, activity: Activity
    ) -> tuple[Observation, list[Transmissions]]:
        """The same, with what was on the air: the primary's first."""
        sent = list(self._transmissions(chunk, activity))
        return self._observed(self._mixture(chunk, activity, sent), chunk, activity, sent), sent

    def _observed(
        self, mixture: Mixture, chunk: int, activity: Activity, sent: list[Transmissions]
    ) -> Observation:
        amplitudes = np.zeros((len(activity.on), self.world.frontend.users))
        for one in sent:
            amplitudes[one.trials] = one.amplitudes
        observation = mixture.observe(
            amplitudes, self.need if self.is_paired else self.representation
        )
        if self.world.told:
            observation.snr = self._told_snr(self.streams.child(chunk, "told"), activity.on, sent)
        return observation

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

    def _mixture(self, chunk: int, activity: Activity, sent: list[Transmissions]) -> Mixture:
        frontend = self.world.frontend
        streams = self.streams.child(chunk)
        rng = streams.rng("noise")
        on = activity.on
        if self.representation == "samples":
            noise = self._noise.at_level(self._noise.samples(rng, len(on)), on)
            arriving = [
                Arriving(one.trials, *one.received(self.world, self.signal, self.device))
                for one in sent
            ]
            return Sampled(noise, arriving, frontend, streams, self.device)
        noise_powers = self._noise.powers(rng, len(on)) * self._noise.level(on)[:, None]
        edges = window_edges(frontend.samples, parts_of(self.representation))
        if not isinstance(self.representation, int):
            roots = self._roots_of_energy(len(on), sent, edges)
            return DirectPowers(rng, roots, noise_powers, frontend)
        gains, signal = self._signal_covariances(len(on), sent, edges)
        terms = Terms.draw(rng, signal, noise_powers, edges, frontend.real)
        return DirectCovariances(terms, gains, frontend)

    def _roots_of_energy(self, trials: int, sent: list[Transmissions], edges: Int) -> Complex:
        """Of each user's signal at 0 dB in each cell, with its gain's phase."""
        frontend = self.world.frontend
        cells = self.representation
        shape = (trials, frontend.users, len(edges) - 1)
        roots = np.zeros(shape, float if frontend.real else complex)
        for one in sent:
            if self.world.is_flat:
                gains = one.fading(self.world, self.signal)
                energies = self._energies(one, edges)[:, None]
            else:
                gains, iq = one.received(self.world, self.signal)
                powers = cells.powers(iq) if isinstance(cells, Cells) else mean_power(iq)[..., None]
                energies = powers * np.diff(edges)
            roots[one.trials] = gains[..., None] * np.sqrt(energies)
        return roots

    def _signal_covariances(
        self, trials: int, sent: list[Transmissions], edges: Int
    ) -> tuple[Complex, Complex]:
        """Each user's gain, and the covariances of the one waveform or of each user's own."""
        users = self.world.frontend.users
        rows = 1 if self.world.is_flat else users
        gains = np.zeros((trials, users), complex)
        signal = np.zeros((trials, len(edges) - 1, rows, rows), complex)
        for one in sent:
            if self.world.is_flat:
                gains[one.trials] = one.fading(self.world, self.signal)
                signal[one.trials, :, 0, 0] = self._energies(one, edges) / np.diff(edges)
            else:
                gains[one.trials], samples = one.received(self.world, self.signal)
                signal[one.trials] = covariance.of_windows(samples, edges)
        return gains, signal

    def _energies(self, sent: Transmissions, edges: Int) -> Real:
        """‖s‖² in each window of each transmission. One with a switch needs a whole waveform."""
        rng = sent.streams.rng("signal")
        cut = Cut(edges, self.world.frontend.real, isinstance(self.representation, Cells))
        energies = drawing.energies_in(cut, self.signal, rng, len(sent.trials))
        switching = sent.activity.switching
        gate = sent.activity.gate
        if gate:
            energies = energies.astype(float)
            energies[np.searchsorted(sent.trials, switching)] = drawing.drawn_energies(
                self.signal, rng, len(switching), cut, lambda rows: gate(switching[rows])
            )
        return energies


def trials_of(
    samplers: list[Sampler], count: int, first_chunk: int = 0
) -> Iterator[tuple[int, Observation, Streams]]:
    """`Sampler.trials` of several with the same `draws`, each chunk with its sampler's place."""
    first = samplers[0]
    waiting: list[list[Observation]] = [[] for _ in samplers]
    for chunk, start in enumerate(range(0, count, first.chunk), first_chunk):
        activity = Activity(np.full(min(first.chunk, count - start), bool(first.world.primary)))
        mixture = None
        for place, sampler in enumerate(samplers):
            sent = list(sampler._transmissions(chunk, activity))
            mixture = mixture or first._mixture(chunk, activity, sent)
            waiting[place].append(sampler._observed(mixture, chunk, activity, sent))
            if len(waiting[place]) == sampler.chunks_at_once or start + first.chunk >= count:
                yield place, Observation.joined(waiting[place]), first.streams.child(chunk)
                waiting[place] = []


def trials_at_once(world: World, representation: Need, group: int, device: str) -> int:
    """A chunk that stays in the cache, if covariances are among so many users each."""
    users = world.frontend.users
    if isinstance(representation, int):
        return _clipped(2**18 // (representation * users * group), 4096)
    if representation != "samples":
        return _clipped(2**17 // (users * parts_of(representation)), 8192)
    margin = sum(world.propagation.margins) if world.propagation else 0
    values = users * (world.frontend.samples + margin)
    if values > MAX_VALUES:
        raise ValueError(
            f"samples: where all are drawn, users x samples is limited to {MAX_VALUES:,}"
        )
    return _clipped((2**19 if device == CPU else 2**24) // values, 1024)


def _clipped(trials: int, most: int) -> int:
    return max(1, min(trials, most))
