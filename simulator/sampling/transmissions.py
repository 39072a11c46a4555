"""What one transmitter sends in a batch of windows, and what reaches the users of it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from simulator import channels
from simulator.channels.protocols import is_flat, moves
from simulator.core import tensors
from simulator.core.arrays import Bool, Complex, Int, Real, mean_power
from simulator.core.devices import CPU
from simulator.core.randomness import Streams
from simulator.sampling import arrival
from simulator.sampling.world import World
from simulator.signals import Signal, drawing

_TINY = 1e-30


@dataclass(frozen=True)
class Activity:
    """What the primary does in each window of a batch."""

    on: Bool
    """Whether it is on for any part of the window."""
    switching: Int = field(default_factory=lambda: np.zeros(0, int))
    """The windows with a switch in them."""
    gate: Callable[[Int], Bool] | None = None
    """For some of those windows, the samples in which it is on: (windows, samples)."""
    start_s: Real | None = None


class Transmissions(NamedTuple):
    """What one transmitter sends in a chunk."""

    trials: Int
    amplitudes: Real
    """At each user, in those trials."""
    activity: Activity
    streams: Streams
    """For this chunk."""
    lasting_streams: Streams
    """For fading that continues through a run."""

    def received(self, world: World, signal: Signal, device: str = CPU) -> tuple[Complex, Complex]:
        """Gains (trials, users), and samples, whose product is what each user gets at 0 dB."""
        assert world.propagation
        waveform = self._waveform(world, signal)
        switching = self.activity.switching
        if self.activity.gate:
            margins = [(0, 0), world.propagation.margins]
            gate = np.pad(self.activity.gate(switching), margins, "edge")
            waveform = waveform.copy()
            waveform[np.searchsorted(self.trials, switching)] *= gate
        if device != CPU and arrival.takes_tensors(world.propagation, world.frontend):
            waveform = tensors.to_device(waveform.astype(np.complex64, copy=False), device)
        return self._arriving(world, waveform)

    def fading(self, world: World, signal: Signal) -> Complex:
        """The gains that it meets, (trials, users). Of echoes or Doppler, their RMS."""
        assert world.propagation
        channel = world.propagation.channel
        if is_flat(channel):
            return arrival.flat_gains(channel, self.streams, len(self.trials), world.frontend)
        waveform = self._waveform(world, signal)
        _, arrived = self._arriving(world, waveform)
        before, _ = world.propagation.margins
        sent = waveform[:, before : before + world.frontend.samples]
        return np.sqrt(mean_power(arrived) / (mean_power(sent)[:, None] + _TINY))

    def _waveform(self, world: World, signal: Signal) -> Complex:
        assert world.propagation
        frontend = world.frontend
        sizes = (len(self.trials), frontend.samples, world.propagation.margins, frontend.real)
        return drawing.with_margins(signal, self.streams.rng("signal"), *sizes)

    def _arriving(self, world: World, waveform: Complex) -> tuple[Complex, Complex]:
        way = world.propagation
        assert way
        start_s = self.activity.start_s
        start_s = None if start_s is None else start_s[self.trials]
        timing = channels.Timing(way.sample_rate_hz, start_s)
        # A channel that moves is one process for the whole run, not one for each chunk.
        continues = start_s is not None and moves(way.channel)
        fading_streams = self.lasting_streams if continues else self.streams
        return arrival.arriving(waveform, way, world.frontend, timing, self.streams, fading_streams)
