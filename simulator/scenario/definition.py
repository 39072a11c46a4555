"""The scenario's fields, and the narrow specs that hold in every drop."""

from __future__ import annotations

import dataclasses
from dataclasses import KW_ONLY
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BeforeValidator, Field

from simulator import access, channels, detectors, network, signals
from simulator import mac as macs
from simulator import noise as noises
from simulator import traffic as traffics
from simulator.attacks import Falsifier, Impostor
from simulator.core.display import html_table, label
from simulator.core.models import fields_of, is_built_in, model
from simulator.core.protocols import implements
from simulator.core.validation import (
    Count,
    Decibels,
    NonNegative,
    Number,
    Positive,
    Rate,
    checked,
    naming,
)
from simulator.detectors import Model
from simulator.detectors.atsc import at_rate
from simulator.detectors.calibration import Target
from simulator.detectors.memory import AnyDetector
from simulator.detectors.reception import Reporting
from simulator.events.schedule import Schedule
from simulator.network.control import ControlChannel, plan
from simulator.network.places import Drop, Places
from simulator.sampling.receivers import Receivers
from simulator.sampling.strength import Strength
from simulator.sampling.world import Frontend, Propagation, World
from simulator.scenario import fields, nested, refusals, stand_ins, units
from simulator.scenario.geography import Geography
from simulator.scenario.primary import Primary

MAX_USERS = 10_000
_SAMPLE_BITS = 16
_USUAL_SNR_DB = -16.0
_Primaries = Annotated[
    tuple[Primary, ...],
    Field(min_length=1, max_length=refusals.MAX_PRIMARIES),
    BeforeValidator(lambda value: [value] if isinstance(value, Primary) else value),
]


@model(tag="scenario.Scenario")
class Scenario:
    """Everything that a run depends on, but for its seed. A model may be given by its name.

    Args:
        users: The secondary users.
        snr_db: Mean received signal power over nominal noise power, across the sampled band. One
            number, one for each user, or a `Uniform` range that each decision draws from.
        samples: What each user takes for one decision.
        sample_rate_hz: Samples per second.
        frame_s: The time from one sensing to the next.
        signal: What the primary sends: from `signals`, your own, or a recording.
        channel: The fading on the way to each user: from `channels`, or your own.
        noise: What the receivers add: from `noise`, your own, or an idle recording.
        traffic: When the primary is on: one model, or one for each licensed channel.
        detector: From `detectors`, or a trained model, or the path of a saved one.
        pfa: The false-alarm probability to hold.
        pd: Hold this detection probability at `snr_db`, instead of `pfa`.
        own_boundary: Decide at the classifier's own boundary, instead of holding either.
        real_samples: Real signal, gains and noise, instead of complex ones.
        train_snr_db: The (low, high) of the users' mean SNR in training. None covers the span in
            which detection is neither hopeless nor trivial.
        places: Positions, path loss and shadowing.
        receivers: The faults of the users' radios.
        link: The control channel that reports travel on.
        cooperation: Who talks to whom, in one group or in several: from `network`, or your own.
        failures: Users that go down and come back.
        attack: From `attacks`, or your own, or a list of several.
        policy: What picks among several licensed channels: from `access`, or your own.
        handoff_s: The time that a change of channel takes from the frames on the new one.
        train_under_attack: Fit and calibrate with the attack present, instead of without.
        primaries: A list of `Primary`, each with its own place and channel, in place of `traffic`.
        mobility: How the users move: from `mobility`, or your own.
        carrier_hz: The frequency that sets a `path_loss`, and the pace of a moving user's fading.
        mac: How users share a channel that they found idle: from `mac`.
        demand: Each user's packets: from `demand`, or your own. With None it always has some.
        consumption: The power that a radio draws.
        perfect_sensing: Replace every verdict in a run by the truth, as a bound to compare with.
        received_dbm: The primary's mean power at a user, in place of `snr_db`. With places it is
            the median at their `reference_m`.
        transmit_dbm: The power that it radiates, in place of either. It needs a `path_loss`.
        noise_figure_db: The receivers' noise figure, which turns those powers into `snr_db`.

    Example:
        >>> scenario = Scenario(users=3, snr_db=-15, channel="rayleigh")
        >>> scenario.replace(detector="energy")
        Scenario(users=3, snr_db=-15, channel=Rayleigh(), detector=energy)
    """

    _: KW_ONLY
    users: Annotated[Count, Field(le=MAX_USERS)] = 5
    snr_db: fields.SNRField = _USUAL_SNR_DB
    samples: Annotated[Count, Field(le=10**8)] = 5000
    sample_rate_hz: Annotated[Positive, Field(le=1e12)] = 1e6
    frame_s: Annotated[Positive, Field(ge=1e-8, le=1e6)] = 0.05
    signal: fields.SignalField = signals.OFDM()
    channel: fields.ChannelField = channels.AWGN()
    noise: fields.NoiseField = noises.Gaussian()
    traffic: fields.TrafficField = traffics.OnOff()
    detector: fields.DetectorField = detectors.IGDNN()
    pfa: Rate = 0.1
    pd: Rate | None = None
    own_boundary: bool = False
    real_samples: bool = False
    train_snr_db: tuple[Decibels, Decibels] | None = None
    places: Places | None = None
    receivers: Receivers = Receivers()
    link: network.Link = network.Link()
    cooperation: fields.CooperationField = network.Centralized()
    failures: network.Failures | None = None
    attack: fields.AttackField = None
    policy: fields.PolicyField = access.RoundRobin()
    handoff_s: Annotated[NonNegative, Field(le=1e9)] = 0
    train_under_attack: bool = False
    primaries: _Primaries | None = None
    mobility: fields.MobilityField = None
    carrier_hz: Annotated[Positive, Field(le=1e13)] = 600e6
    mac: fields.MacField = macs.Scheduled()
    demand: fields.DemandField = None
    consumption: macs.Consumption = macs.Consumption()
    perfect_sensing: bool = False
    received_dbm: Number | None = None
    transmit_dbm: Number | None = None
    noise_figure_db: Annotated[NonNegative, Field(le=100)] | None = None

    if TYPE_CHECKING:  # a field is given in many forms, and then has the one type above

        def __init__(self, **fields: Any) -> None: ...

    def replace(self, **changes: Any) -> Scenario:
        """A copy with some fields changed. A new target or level replaces the old one, of any kind.

        Args:
            **changes: The new value of each field to change. A field of a field is named with two
                underscores, as in `link__loss=0.1`.
        """
        changes = units.with_one_level(self, nested.resolved(self, changes), _USUAL_SNR_DB)
        if "pfa" in changes or changes.get("pd") or changes.get("own_boundary"):
            changes = {"pd": None, "own_boundary": False} | changes
        return dataclasses.replace(self, **changes)

    def describe(self) -> dict[str, Any]:
        """Every field as a number or as text."""
        return {
            name: value if isinstance(value, int | float | None) else label(value)
            for name, value in fields_of(self).items()
        }

    def __repr__(self) -> str:
        return label(self)

    def _repr_html_(self) -> str:
        return html_table(self.describe())

    @property
    def sensing_s(self) -> float:
        """The time that sensing takes of each frame."""
        return self.samples / self.sample_rate_hz

    @property
    def noise_dbm(self) -> float:
        """The noise power that `snr_db` refers to, if there is a `noise_figure_db`."""
        return units.noise_dbm(self, self.signal)

    @property
    def primaries_snr_db(self) -> list[float | None]:
        """That of each of the `primaries`, or None where it is the scenario's."""
        return [units.snr_db_of_primary(self, primary) for primary in self.primaries or ()]

    @property
    def traffics(self) -> tuple[traffics.Traffic, ...]:
        """The traffic of each primary."""
        if self.primaries:
            return tuple(primary.traffic for primary in self.primaries)
        return self.traffic if isinstance(self.traffic, tuple) else (self.traffic,)

    @property
    def channel_of(self) -> tuple[int, ...]:
        """The licensed channel of each primary."""
        if self.primaries:
            return tuple(primary.channel for primary in self.primaries)
        return tuple(range(len(self.traffics)))

    @property
    def channels(self) -> int:
        """How many licensed channels there are."""
        return max(self.channel_of) + 1

    @cached_property
    def has_groups(self) -> bool:
        """Whether the users are split into groups."""
        return implements(self.cooperation, network.Grouping)

    @property
    def is_mapped(self) -> bool:
        """Whether what a user hears depends on where it is, or on which primaries are on."""
        return bool(self.primaries or self.mobility)

    @property
    def is_plain(self) -> bool:
        """Whether it is one group at rest that hears one primary, as an independent trial is."""
        return not (self.is_mapped or self.has_groups)

    @cached_property
    def stand_in(self) -> Scenario:
        """The plain scenario that the detector of its largest group is trained on."""
        if not self.has_groups:
            return self if self.is_plain else self.replace(**stand_ins.of_one_primary(vars(self)))
        grouping: Any = self.cooperation
        with naming("cooperation"):
            size = min(checked("largest", grouping.largest(self.users), Count), self.users)
        return self.stand_in_for(size, stand_ins.slowest_link(self.link, size))

    def stand_in_for(self, size: int, link: network.Link) -> Scenario:
        """That of a group of this size, on this link."""
        changes = stand_ins.of_one_primary(vars(self))
        changes |= stand_ins.of_one_group(vars(self), size, link)
        try:
            return self.replace(**changes)
        except ValueError as error:
            raise ValueError(f"{error} (this cooperation makes groups of {size})") from None

    def require_plain(self, advice: str) -> None:
        """Refuse independent trials where they could not stand for the network."""
        for name in ("primaries", "mobility", "perfect_sensing"):
            if getattr(self, name):
                raise ValueError(f"{name}: it acts only in a run over time. {advice}")
        if self.has_groups:
            raise ValueError(f"cooperation: groups exist only in a run over time. {advice}")

    @property
    def attacks(self) -> tuple[Any, ...]:
        """Each attack."""
        if self.attack is None:
            return ()
        return self.attack if isinstance(self.attack, tuple) else (self.attack,)

    @property
    def impostor(self) -> Any:
        """The attacker that plays the primary, if there is one."""
        return next((one for one in self.attacks if implements(one, Impostor)), None)

    @property
    def trained(self) -> Model | None:
        """The detector, if it is a trained model."""
        return self.detector if isinstance(self.detector, Model) else None

    @property
    def untrained(self) -> AnyDetector:
        """The detector, without what it may have learned."""
        return self.detector.detector if isinstance(self.detector, Model) else self.detector

    @property
    def target(self) -> Target:
        """What the threshold is to hold."""
        if self.own_boundary:
            return Target("own_boundary")
        return Target("pd", self.pd) if self.pd else Target("pfa", self.pfa)

    @cached_property
    def control(self) -> ControlChannel:
        """The control channel, as this detector's reports use it in the largest group."""
        if not self.is_plain:
            return self.stand_in.control
        numbers = self.samples * (1 if self.real_samples else 2)
        packet = self.detector.base.packet(numbers * (self.receivers.bits or _SAMPLE_BITS))
        with naming("cooperation"):
            cooperation: Any = self.cooperation
            return plan(self.users, packet, self.link, cooperation, self.failures)

    @cached_property
    def reporting(self) -> Reporting:
        """All that can happen to the reports."""
        falsifiers = tuple(one for one in self.attacks if implements(one, Falsifier))
        return Reporting(self.control.faults, falsifiers)

    @cached_property
    def schedule(self) -> Schedule:
        """What happens when, in a run."""
        times_s = (self.frame_s, self.sensing_s, self.control.duration_s, self.handoff_s)
        return Schedule(self.traffics, self.channel_of, self.policy, *times_s)

    @cached_property
    def world(self) -> World:
        """What the users observe without an attacker, in any drop."""
        noise_rate_hz = self.sample_rate_hz if hasattr(self.noise, "prepared") else 0.0
        sizes = (self.users, self.samples, self.real_samples)
        strength = Strength(self.snr_db, self.places and self.places.at(self.carrier_hz))
        return World(
            Frontend(*sizes, self.noise, noise_rate_hz, self.receivers.converter),
            Propagation(self.signal, self.channel, self.sample_rate_hz, self.receivers.offsets),
            strength,
            told=strength if self.detector.base.features.is_informed else None,
        )

    def drop(self, seed: int, number: int = 0) -> Drop | None:
        """Where the users start in one drop, with the first primary, if there are places.

        Args:
            seed: That of the run or the sweep.
            number: Which of a sweep's drops.
        """
        geography = self.geography(seed, number)
        return geography.drop() if geography else None

    def geography(self, seed: int, number: int = 0) -> Geography | None:
        """All places and paths of that drop."""
        if self.places is None:
            return None
        primaries_m = [getattr(one, "position_m", None) for one in self.primaries or ()]
        return Geography(
            self.places.at(self.carrier_hz),
            self.users,
            primaries_m or [None] * len(self.traffics),
            self.impostor,
            self.mobility,
            self.carrier_hz,
            self.is_mapped,
            seed,
            number,
        )

    def __post_init__(self) -> None:
        vars(self)["snr_db"] = units.snr_db(self, _USUAL_SNR_DB)
        vars(self)["detector"] = at_rate(self.detector, self.sample_rate_hz)
        refusals.check(self)


def current(value: Any) -> Scenario:
    """A scenario, with its specs made anew if it holds the user's objects, which may change."""
    if not isinstance(value, Scenario):
        raise ValueError(f"scenario: must be a Scenario, not {value!r:.60}")
    return value if is_built_in(value) else value.replace()
