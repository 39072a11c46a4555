"""What the users observe: the one sampler of training, simulations, sweeps and `sample`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from simulator import channels, noise, signals
from simulator.attacks import Emulator
from simulator.core import covariance
from simulator.core.arrays import Bool, Complex, Int, Real, from_db, to_db, to_real, window_edges
from simulator.core.devices import CPU
from simulator.core.models import Count, checked, declares, is_built_in
from simulator.core.randomness import Streams
from simulator.detectors.observation import Need, Observation
from simulator.places import Drop
from simulator.ranges import Uniform
from simulator.recordings.replay import Purpose
from simulator.scenario import MAX_VALUES, Scenario

_OTHER_DROPS = 256
MAX_SAMPLE_BYTES = 2**33


@dataclass(frozen=True)
class Activity:
    """What the primary does in each window of a batch."""

    on: Bool
    """Whether it is on for any part of the window."""
    partly: Int = field(default_factory=lambda: np.zeros(0, int))
    """The windows with a switch in them."""
    gate: Callable[[Int], Bool] | None = None
    """For some of those windows, the samples in which it is on: (windows, samples)."""
    start_s: Real | None = None


def has_shortcut(scenario: Scenario, need: Need, busy: bool) -> bool:
    """Whether powers or covariances can be drawn directly, exactly as samples would give them."""
    if need == "samples" or not declares(scenario.noise, "powers", instead_of="samples"):
        return False
    long_enough = (
        scenario.samples > 1 if need == "powers" else scenario.samples // need > scenario.users
    )
    one_gain = channels.is_flat(scenario.channel) and scenario.receivers.synchronised
    silent = not busy and not isinstance(scenario.attack, Emulator)
    return long_enough and scenario.receivers.transparent and (silent or one_gain)


def drop_of(scenario: Scenario, seed: int, drop: int = 0) -> Drop | None:
    """The places in which a run or a sweep is evaluated."""
    if scenario.places is None:
        return None
    return scenario.places.drop(Streams(seed).rng("drop", drop), scenario.users)


def independent_decisions(scenario: Scenario, busy: bool) -> float:
    """How many decisions one third of the scenario's recordings can supply without overlap."""
    sampler = Sampler(scenario, "powers", Streams(0), busy=None)
    limits = [
        part.available // scenario.samples for part in signals.recordings_in(sampler.signal) if busy
    ]
    if isinstance(sampler.noise, noise.Recorded):
        limits.append(sampler.noise.available // (scenario.samples * scenario.users))
    return min(limits, default=np.inf)


class Sampler:
    """Draws observations in chunks, each from its own streams and sized to stay in the cache."""

    def __init__(
        self,
        scenario: Scenario,
        need: Need,
        streams: Streams,
        busy: bool | None,
        purpose: Purpose = "evaluate",
        drop: int = 0,
        device: str = CPU,
    ) -> None:
        """`busy` is the primary's state in every trial, or None if it varies."""
        self.scenario, self.busy, self.purpose = scenario, busy, purpose
        self.drop, self.device, self.real = drop, device, scenario.real_samples
        self.holds: Need = need if has_shortcut(scenario, need, busy is not False) else "samples"
        self.signal, self.noise = (
            signals.prepared(part, scenario.sample_rate_hz, purpose, self.real)
            for part in (scenario.signal, scenario.noise)
        )
        silent = busy is False and not isinstance(scenario.attack, Emulator)
        snr = () if silent else (scenario.snr_db, drop)
        self.streams = streams.child(purpose, busy, scenario.users, scenario.samples, *snr)

    @cached_property
    def chunk(self) -> int:
        """Trials drawn at once."""
        users = self.scenario.users
        if isinstance(self.holds, int):
            return int(np.clip(2**18 // (self.holds * users**2), 1, 4096))
        if self.holds == "powers":
            return int(np.clip(2**17 // users, 1, 8192))
        values = users * (self.scenario.samples + self.scenario.margin)
        if values > MAX_VALUES:
            raise ValueError(
                f"samples: where all are drawn, users x samples is limited to {MAX_VALUES:,}"
            )
        return int(np.clip((2**19 if self.device == CPU else 2**24) // values, 1, 1024))

    def trials(self, count: int, first_chunk: int = 0) -> Iterator[tuple[Observation, Streams]]:
        """Independent trials, a chunk at a time, each with streams for its other draws."""
        for index, start in enumerate(range(0, count, self.chunk), first_chunk):
            on = np.full(min(self.chunk, count - start), bool(self.busy))
            yield self.observe(index, Activity(on)), self.streams.child(index)

    def observe(self, chunk: int, activity: Activity) -> Observation:
        scenario, streams, trials = self.scenario, self.streams.child(chunk), len(activity.on)
        sending, amplitudes = self._senders(streams, activity.on)
        level = self.noise.level(activity.on)[:, None] if hasattr(self.noise, "level") else None
        if self.holds == "samples":
            iq = self._samples(streams, activity, sending, amplitudes, level)
            return Observation.of(iq, self.device)
        edges = window_edges(scenario.samples, 1 if self.holds == "powers" else self.holds)
        gains = np.zeros((trials, scenario.users), float if self.real else complex)
        energies = np.zeros((trials, len(edges) - 1))
        if len(sending):
            gains[sending] = amplitudes * self._gains(streams, len(sending))
            rng = streams.rng("signal")
            energies[sending] = signals.window_energies(
                self.signal, rng, len(sending), edges, self.real
            )
            partly, gate = activity.partly, activity.gate
            if gate:
                energies[partly] = signals.drawn_energies(
                    self.signal, rng, len(partly), edges, self.real, lambda rows: gate(partly[rows])
                )
        rng = streams.rng("noise")
        powers = _shaped("noise: `powers`", self.noise.powers(rng, *gains.shape), gains.shape)
        powers = powers if level is None else powers * level
        if self.holds == "powers":
            data = covariance.draw_powers(rng, gains, energies, powers, scenario.samples, self.real)
        else:
            data = covariance.draw(rng, gains, energies, powers, edges, self.real)
        return Observation(data, self.holds, scenario.samples, self.real)

    def _senders(self, streams: Streams, on: Bool) -> tuple[Int, Real]:
        """The trials in which something is on the air, and its amplitude at each user."""
        attack, snr = self.scenario.attack, self.scenario.snr_db
        emulated = isinstance(attack, Emulator) and ~on & (
            streams.rng("attack").random(len(on)) < attack.probability
        )
        sending = np.flatnonzero(on | emulated)
        if not len(sending):
            return sending, np.zeros((0, 1))
        drawn = isinstance(snr, Uniform)
        snr_db = (
            snr.draw(streams.rng("snr"), len(sending))[:, None] if drawn else np.array(snr, ndmin=2)
        )
        if self.scenario.places:
            pool = self._place_gains_db
            snr_db = snr_db + pool[streams.rng("place").integers(len(pool), size=len(sending))]
        if isinstance(attack, Emulator) and attack.snr_db is not None:
            snr_db = np.where(on[sending, None], snr_db, attack.snr_db)
        return sending, np.sqrt(from_db(np.minimum(snr_db, 100)))

    @cached_property
    def _place_gains_db(self) -> Real:
        """The drop of an evaluation or of a run in time, or many others to train on."""
        places, users = self.scenario.places, self.scenario.users
        assert places
        if self.purpose == "evaluate" or self.busy is None:
            drop = drop_of(self.scenario, self.streams.seed, self.drop)
            assert drop
            return drop.gain_db[None]
        rng = self.streams.rng("other drops")
        gains_db = np.array([places.drop(rng, users).gain_db for _ in range(_OTHER_DROPS)])
        if self.purpose == "fit":  # so that the received SNR covers the training span
            gains_db -= to_db(from_db(gains_db).mean(axis=1, keepdims=True))
        return gains_db

    def _gains(self, streams: Streams, trials: int) -> Complex:
        shape = (trials, self.scenario.users)
        gains = _shaped(
            "channel: `gains`", self.scenario.channel.gains(streams.rng("channel"), *shape), shape
        )
        return np.copysign(np.abs(gains), gains.real) if self.real else gains

    def _samples(
        self,
        streams: Streams,
        activity: Activity,
        sending: Int,
        amplitudes: Real,
        level: Real | None,
    ) -> Any:
        scenario, rng = self.scenario, streams.rng("noise")
        shape = (len(activity.on), scenario.users, scenario.samples)
        paths = self._received(streams, activity, sending, amplitudes) if len(sending) else None
        white = declares(self.noise, "powers", instead_of="samples")
        if self.device != CPU and white and scenario.receivers.transparent:
            powers = self.noise.powers(rng, *shape[:2]) * (1 if level is None else level)
            return _mixed_on_device(rng, powers, shape, self.real, sending, paths, self.device)
        iq = _shaped("noise: `samples`", self.noise.samples(rng, *shape), shape)
        own = not is_built_in(type(self.noise))  # it may keep its array
        iq = (to_real(iq) if self.real else iq).astype(
            np.float32 if self.real else np.complex64, copy=own
        )
        if level is not None:
            iq *= np.sqrt(level[..., None], dtype=np.float32)
        if paths:
            rows = slice(None) if len(sending) == len(iq) else sending
            iq[rows] += paths[0] * paths[1]
        if scenario.receivers.transparent:
            return iq
        return scenario.receivers.digitize(streams.rng("receivers"), iq)

    def _received(
        self, streams: Streams, activity: Activity, sending: Int, amplitudes: Real
    ) -> tuple[Complex, Complex]:
        """Two factors whose product is the signal at each user, (trials, users, samples)."""
        scenario, channel, receivers = self.scenario, self.scenario.channel, self.scenario.receivers
        trials, length = len(sending), scenario.samples + scenario.margin
        lead = scenario.margin - receivers.margin
        waveform = signals.waveforms(self.signal, streams.rng("signal"), trials, length, self.real)
        if activity.gate:
            gate = np.pad(
                activity.gate(activity.partly), [(0, 0), (lead, receivers.margin)], "edge"
            )
            waveform = waveform.copy()
            waveform[np.searchsorted(sending, activity.partly)] *= gate
        if channels.is_flat(channel):
            gains, arriving = amplitudes * self._gains(streams, trials), waveform[:, None]
        else:
            start_s = None if activity.start_s is None else activity.start_s[sending]
            continues = start_s is not None and getattr(channel, "moves", False)
            rng = (self.streams if continues else streams).rng("channel")
            arriving = channel.apply(
                rng, waveform, scenario.users, channels.Timing(scenario.sample_rate_hz, start_s)
            )
            gains, arriving = (
                amplitudes,
                _shaped("channel: `apply`", arriving, (trials, scenario.users, length)),
            )
        if not receivers.synchronised:
            rng = streams.rng("offsets")
            arriving = receivers.offset(rng, arriving, scenario.users, scenario.sample_rate_hz)
        arriving = arriving[..., lead : lead + scenario.samples]
        if self.real:
            return gains[..., None].astype(np.float32), to_real(arriving)
        return gains[..., None].astype(np.complex64), arriving


def _shaped(method: str, values: Any, shape: tuple[int, ...]) -> Any:
    if np.shape(values) != shape:
        raise ValueError(f"{method} must return shape {shape}, not {np.shape(values)}")
    return np.asarray(values)


def _mixed_on_device(
    rng: np.random.Generator,
    powers: Real,
    shape: tuple[int, ...],
    real: bool,
    sending: Int,
    paths: Any,
    device: str,
) -> Any:
    import torch

    generator = torch.Generator(device).manual_seed(int(rng.integers(2**63)))
    kind = torch.float32 if real else torch.complex64
    iq = torch.randn(shape, generator=generator, dtype=kind, device=device)
    iq *= torch.tensor(np.sqrt(powers[..., None]), dtype=torch.float32, device=device)
    if paths:
        gains, arriving = (torch.tensor(factor, dtype=kind, device=device) for factor in paths)
        iq[torch.tensor(sending, device=device)] += gains * arriving
    return iq


def sample(scenario: Scenario, trials: int = 1, busy: ArrayLike = True, seed: int = 0) -> Complex:
    """What the users receive, (trials, users, samples).

    For a labelled data set, pass the labels as `busy`: one for each trial.
    """
    trials, labels = checked("trials", trials, Count), np.asarray(busy)
    if labels.shape not in ((), (trials,)) or not np.isin(labels, (0, 1)).all():
        raise ValueError(
            f"busy: must be True, False, or one of them for each of the {trials} trials"
        )
    kind = np.dtype(np.float32 if scenario.real_samples else np.complex64)
    if trials * scenario.users * scenario.samples * kind.itemsize > MAX_SAMPLE_BYTES:
        raise ValueError(
            "trials: the array would exceed 8 GiB; draw it in parts, with different seeds"
        )
    state = None if labels.ndim else bool(labels)
    sampler = Sampler(scenario, "samples", Streams(seed).child("sample"), state)
    labels = np.broadcast_to(labels.astype(bool), trials)
    iq = np.empty((trials, scenario.users, scenario.samples), kind)
    for chunk, start in enumerate(range(0, trials, sampler.chunk)):
        rows = slice(start, start + sampler.chunk)
        iq[rows] = sampler.observe(chunk, Activity(labels[rows])).iq
    return iq
