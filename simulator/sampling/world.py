"""All that observations depend on, in parts, so that work can be given only what it needs."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from simulator.attacks import Impostor
from simulator.channels import Channel, FlatChannel
from simulator.channels.protocols import is_flat, margins, moves
from simulator.core.models import tagged
from simulator.core.protocols import declares
from simulator.detectors.observation import Need, parts_of
from simulator.noise import Noise
from simulator.recordings.replay import Purpose, available, follows_rate, prepared
from simulator.sampling.receivers import Receivers
from simulator.sampling.strength import Strength
from simulator.signals import Signal


@tagged("sampling.Frontend")
@dataclass(frozen=True, eq=False)
class Frontend:
    """The users' radios: all that matters while nothing is on the air."""

    users: int
    samples: int
    real: bool
    noise: Noise
    noise_rate_hz: float = 0.0
    """The rate to which recorded noise is resampled. Other noise does not depend on one."""
    converter: Receivers | None = None

    def noise_for(self, purpose: Purpose) -> Noise:
        return prepared(self.noise, self.noise_rate_hz, purpose, self.real)

    @cached_property
    def is_white(self) -> bool:
        """Whether the noise that detectors get is white and Gaussian."""
        return declares(self.noise, "powers", instead_of="samples") and not self.converter

    def draws_no_noise(self, need: Need, users: int, signals: int) -> bool:
        """Whether the noise's share of powers or covariances can be drawn without its samples.

        A covariance is of so many users, who hear so many different waveforms at once.
        """
        if need == "samples" or not self.is_white:
            return False
        return self.samples // parts_of(need) >= (users + signals if isinstance(need, int) else 2)


@tagged("sampling.Propagation")
@dataclass(frozen=True, eq=False)
class Propagation:
    """What is sent, and what happens to it on the way to the users."""

    signal: Signal
    channel: FlatChannel | Channel
    sample_rate_hz: float
    offsets: Receivers | None = None

    def signal_for(self, purpose: Purpose, real: bool) -> Signal:
        return prepared(self.signal, self.sample_rate_hz, purpose, real)

    @cached_property
    def is_flat(self) -> bool:
        """Whether each user gets the waveform times one gain."""
        return is_flat(self.channel) and not self.offsets

    @property
    def margins(self) -> tuple[int, int]:
        """The samples that echoes and timing offsets need before and after the window."""
        timing = self.offsets.margin if self.offsets else 0
        before, after = margins(self.channel, self.sample_rate_hz)
        return before + timing, after + timing

    @property
    def coherence_s(self) -> float:
        """How long the fading remembers its state. It is 0 if each decision draws it anew."""
        return getattr(self.channel, "coherence_s", np.inf) if moves(self.channel) else 0


@tagged("sampling.World")
@dataclass(frozen=True, eq=False)
class World:
    """The users, and whoever may be on the air."""

    frontend: Frontend
    propagation: Propagation | None = None
    primary: Strength | None = None
    """None if the primary never sends."""
    impostor: Impostor | None = None
    impostor_strength: Strength | None = None
    told: Strength | None = None
    """For an informed detector: the primary's strength, whether it sends or not."""

    def at(self, primary: Strength) -> World:
        """The same with a primary of another strength."""
        return replace(self, primary=primary, told=self.told and primary)

    @cached_property
    def at_any_snr(self) -> World:
        """What the worlds of one curve have in common."""
        strengths = {name: getattr(self, name) for name in ("primary", "impostor_strength", "told")}
        return replace(self, **{k: x and replace(x, snr_db=0.0) for k, x in strengths.items()})

    @cached_property
    def honest(self) -> World:
        """The same without an attacker."""
        return World(self.frontend, self.propagation, self.primary, told=self.told)

    @cached_property
    def idle(self) -> World:
        """The same while the primary is off."""
        return replace(self, primary=None) if self.impostor or self.told else World(self.frontend)

    def when(self, busy: bool) -> World:
        """All that trials depend on which are all busy, or all idle."""
        return self.honest if busy else self.idle

    @property
    def is_flat(self) -> bool:
        """Whether each user gets the waveform, if there is any, times one gain."""
        return not self.propagation or self.propagation.is_flat

    def draws_no_noise(self, need: Need) -> bool:
        """Whether the noise's share of what is needed is drawn directly."""
        users = self.frontend.users
        return self.frontend.draws_no_noise(need, users, 1 if self.is_flat else users)

    def has_shortcut(self, need: Need) -> bool:
        """Whether all of it is, so that no samples are drawn."""
        return self.is_flat and self.draws_no_noise(need)

    @property
    def depends_on_rate(self) -> bool:
        """Whether the sample rate can make a difference to one window."""
        way = self.propagation
        signal_does = way and (not way.is_flat or follows_rate(way.signal))
        return bool(self.frontend.noise_rate_hz or signal_does)

    @cached_property
    def recorded_decisions(self) -> float:
        """How many decisions one third of the recordings in use can supply without overlap."""
        frontend = self.frontend
        limits = [available(frontend.noise_for("evaluate")) / (frontend.samples * frontend.users)]
        if self.propagation:
            signal = self.propagation.signal_for("evaluate", frontend.real)
            limits.append(available(signal) / frontend.samples)
        return float(np.floor(min(limits)))
