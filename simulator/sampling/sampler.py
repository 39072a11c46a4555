"""Draw what the users observe: directly where that is exact, and otherwise sample by sample."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from simulator.attacks import Impostor
from simulator.core import covariance
from simulator.core.arrays import Bool, Int, Real, power, returned, to_real, window_edges
from simulator.core.devices import CPU
from simulator.core.models import is_built_in, tagged
from simulator.core.own import fresh_copy
from simulator.core.randomness import Streams
from simulator.detectors.observation import Need, Observation
from simulator.recordings.replay import Purpose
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
        if isinstance(self.representation, int):
            return _clipped(2**18 // (self.representation * users**2), 4096)
        if self.representation == "powers":
            return _clipped(2**17 // users, 8192)
        margin = sum(self.world.propagation.margins) if self.world.propagation else 0
        values = users * (self.world.frontend.samples + margin)
        if values > MAX_VALUES:
            raise ValueError(
                f"samples: where all are drawn, users x samples is limited to {MAX_VALUES:,}"
            )
        return _clipped((2**19 if self.device == CPU else 2**24) // values, 1024)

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
    def _noise(self) -> Any:
        return self.world.frontend.noise_for(self.purpose)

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
        noise_powers = self._noise_powers(rng, on)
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

    def _noise_powers(self, rng: np.random.Generator, on: Bool) -> Real:
        shape = (len(on), self.world.frontend.users)
        powers = returned("noise: `powers`", self._noise.powers(rng, *shape), shape, kinds="iuf")
        if powers.min() < 0:
            raise ValueError("noise: `powers` returned a negative power")
        return powers * self._noise_level(on)[:, None] if hasattr(self._noise, "level") else powers

    def _noise_level(self, on: Bool) -> Real:
        return returned("noise: `level`", self._noise.level(on), on.shape, kinds="iuf")

    def _samples(self, streams: Streams, on: Bool, transmissions: Iterable[Transmissions]) -> Any:
        frontend = self.world.frontend
        iq = self._noise_samples(streams.rng("noise"), on)
        for sent in transmissions:
            gains, signal = sent.received(self.world, self.signal)
            rows: Any = slice(None) if len(sent.trials) == len(iq) else sent.trials
            iq[rows] += _like(iq, gains[..., None]) * _like(iq, signal)
        if frontend.converter:
            return frontend.converter.digitize(streams.rng("receivers"), iq)
        return iq

    def _noise_samples(self, rng: np.random.Generator, on: Bool) -> Any:
        frontend = self.world.frontend
        shape = (len(on), frontend.users, frontend.samples)
        if self.device != CPU and frontend.is_white:
            return self._white_noise_on_device(rng, on, shape)
        iq = self._noise.samples(rng, *shape)
        if not self._noise_is_built_in:
            iq = returned("noise: `samples`", iq, shape).copy()  # it may keep its array
        iq = to_real(iq) if frontend.real else iq
        iq = iq.astype(np.float32 if frontend.real else np.complex64, copy=False)
        if hasattr(self._noise, "level"):
            iq *= np.sqrt(self._noise_level(on), dtype=np.float32)[:, None, None]
        return iq

    @cached_property
    def _noise_is_built_in(self) -> bool:
        return is_built_in(self._noise)

    def _white_noise_on_device(self, rng: np.random.Generator, on: Bool, shape: Any) -> Any:
        import torch

        deviations = np.sqrt(self._noise_powers(rng, on))
        generator = torch.Generator(self.device).manual_seed(int(rng.integers(2**63)))
        kind = torch.float32 if self.world.frontend.real else torch.complex64
        iq = torch.randn(shape, generator=generator, dtype=kind, device=self.device)
        return iq.mul_(_like(iq, deviations[..., None]))


def _clipped(trials: int, most: int) -> int:
    return max(1, min(trials, most))


def _like(iq: Any, values: Any) -> Any:
    """`values` in the type of `iq`, and on its device."""
    if isinstance(iq, np.ndarray):
        return values.astype(iq.dtype, copy=False)
    return iq.new_tensor(np.ascontiguousarray(values))
