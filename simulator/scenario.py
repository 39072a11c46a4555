"""A scenario: the world, the network and the detector, checked before any work."""

import dataclasses
import inspect
import os
from dataclasses import KW_ONLY
from functools import cached_property
from typing import Annotated, Any

import numpy as np
from pydantic import Field, PlainValidator

from simulator import access, attacks, channels, detectors, network, signals
from simulator import noise as noises
from simulator import traffic as traffics
from simulator.core.display import html_table
from simulator.core.models import (
    Count,
    Decibels,
    NonNegative,
    Positive,
    Rate,
    checked,
    label,
    model,
    plug,
    resolve,
)
from simulator.delivery import Network
from simulator.detectors import storage
from simulator.detectors.composition import AnyDetector, Detector
from simulator.detectors.observation import Need
from simulator.detectors.voting import Votes, refuse_below_floor
from simulator.places import Places
from simulator.ranges import Uniform
from simulator.receivers import Receivers
from simulator.recordings import Recording, read

MAX_USERS = 10_000
MAX_COVARIANCE_USERS = 128
MAX_VALUES = 2**27
"""Users times samples, where every sample is drawn."""
MAX_WAVEFORM = 2_000_000
"""Samples of any other signal, of which thousands of waveforms are drawn."""
EXACT_COUNTS = 32
"""Up to here, every count of arrived reports has its own fit and calibration."""
_SAMPLE_BITS = 16


def _snr(value: Any) -> Any:
    if isinstance(value, Uniform):
        return Uniform(*checked("", (value.low, value.high), tuple[Decibels, Decibels]))
    if np.ndim(value):
        return checked("", list(value), tuple[Decibels, ...])
    return checked("", value, Decibels)


def _from_file_or(module: Any, *arguments: str) -> PlainValidator:
    """Signals and noises both have `samples`, and differ in its arguments."""

    def validate(value: Any) -> Any:
        if isinstance(value, os.PathLike | Recording) or (isinstance(value, str) and "." in value):
            return module.Recorded(read(value))
        value = resolve(value, module.CATALOG, "samples")
        try:
            inspect.signature(value.samples).bind(*arguments)
        except TypeError:
            raise ValueError(
                f"must be from {module.__name__}, or have samples({', '.join(arguments)})"
            ) from None
        return value

    return PlainValidator(validate)


def _traffic(value: Any) -> Any:
    if not isinstance(value, list | tuple):
        return resolve(value, traffics.CATALOG, "periods")
    if not 0 < len(value) <= 1000:
        raise ValueError("give one model for each of 1 to 1,000 licensed channels")
    return tuple(resolve(one, traffics.CATALOG, "periods") for one in value)


def to_detector(value: Any) -> Any:
    """The detector or model that `value` is, names, or is the path of."""
    if isinstance(value, str | os.PathLike) and str(value).lower().endswith(".npz"):
        return storage.load(value)
    is_maker = isinstance(value, type) or any(value is x for x in detectors.CATALOG.values())
    if callable(value) and not is_maker:
        raise ValueError("wrap a function of your own in detectors.Custom(function)")
    if not (isinstance(value, str) or is_maker or hasattr(value, "base")):
        raise ValueError(f"must be one detector, its name or a trained model, not {value!r:.60}")
    return resolve(value, detectors.CATALOG, "base")


def _attack(value: Any) -> Any:
    return None if value is None else resolve(value, attacks.CATALOG, "claims", "probability")


@model
class Scenario:
    """Everything that a run depends on, but for its seed. A model may be given by its name."""

    _: KW_ONLY
    users: Annotated[Count, Field(le=MAX_USERS)] = 5
    snr_db: Annotated[Any, PlainValidator(_snr)] = -16.0
    """One number, one for each user, or a `Uniform` range that each decision draws from."""
    samples: Annotated[Count, Field(le=10**8)] = 5000
    """For each user and decision."""
    sample_rate_hz: Annotated[Positive, Field(le=1e12)] = 1e6
    frame_s: Annotated[Positive, Field(ge=1e-8, le=1e6)] = 0.05
    signal: Annotated[Any, _from_file_or(signals, "rng", "trials", "samples")] = signals.OFDM()
    channel: Annotated[Any, plug(channels.CATALOG, "gains", "apply")] = channels.AWGN()
    noise: Annotated[Any, _from_file_or(noises, "rng", "trials", "users", "samples")] = (
        noises.Gaussian()
    )
    traffic: Annotated[Any, PlainValidator(_traffic)] = traffics.OnOff()
    """One model, or one for each licensed channel."""
    detector: Annotated[Any, PlainValidator(to_detector)] = detectors.IGDNN()
    pfa: Rate = 0.1
    """The false-alarm probability to hold."""
    pd: Rate | None = None
    """Hold this detection probability at `snr_db`, instead of `pfa`."""
    own_boundary: bool = False
    """Decide at the classifier's own boundary, instead of holding either."""
    real_samples: bool = False
    train_snr_db: tuple[Decibels, Decibels] | None = None
    """None covers the span in which detection is neither hopeless nor trivial."""
    places: Places | None = None
    receivers: Receivers = Receivers()
    link: network.Link = network.Link()
    cooperation: Annotated[Any, plug(network.CATALOG, "layout")] = network.Centralized()
    failures: network.Failures | None = None
    attack: Annotated[Any, PlainValidator(_attack)] = None
    policy: Annotated[Any, plug(access.CATALOG, "choices")] = access.RoundRobin()
    """Picks among several licensed channels."""
    handoff_s: NonNegative = 0
    """The time to retune, which the transmission before a change of channel gives up."""

    def replace(self, **changes: Any) -> "Scenario":
        """A copy with some fields changed. A new target replaces the old one, of whatever kind."""
        if "pfa" in changes or changes.get("pd") or changes.get("own_boundary"):
            changes = {"pd": None, "own_boundary": False} | changes
        return dataclasses.replace(self, **changes)

    @property
    def sensing_s(self) -> float:
        return self.samples / self.sample_rate_hz

    @property
    def traffics(self) -> tuple[traffics.Traffic, ...]:
        return self.traffic if isinstance(self.traffic, tuple) else (self.traffic,)

    @property
    def untrained(self) -> AnyDetector:
        return (
            self.detector.detector if isinstance(self.detector, detectors.Model) else self.detector
        )

    @property
    def needs(self) -> Need:
        """The least that the detector must be given."""
        return self.detector.base.features.report.needs

    @property
    def liars(self) -> attacks.Liars | None:
        return self.attack if isinstance(self.attack, attacks.Liars) else None

    @cached_property
    def control(self) -> Network:
        """The control channel, as this detector's reports use it."""
        bits = (
            (self.receivers.bits or _SAMPLE_BITS) * self.samples * (1 if self.real_samples else 2)
        )
        size = self.detector.base.features.report.bits(bits)
        return Network(self.users, size, self.link, self.cooperation, self.failures)

    def describe(self) -> dict[str, Any]:
        """Every field as a number or as text."""
        values = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        return {k: v if isinstance(v, int | float | None) else label(v) for k, v in values.items()}

    def __repr__(self) -> str:
        return label(self)

    def _repr_html_(self) -> str:
        return html_table(self.describe())

    def __post_init__(self) -> None:
        self._check_sizes()
        self._check_world()
        self._check_detector(self.detector.base)
        self._check_network(self.detector.base)

    def _check_sizes(self) -> None:
        if self.sensing_s > self.frame_s * (1 + 1e-9):
            raise ValueError(
                f"frame_s: {self.frame_s:g} s is shorter than sensing, which takes "
                f"samples / sample_rate_hz = {self.sensing_s:g} s"
            )
        for_each_user = {
            "snr_db": self.snr_db,
            "places: users_m": self.places and self.places.users_m,
            "receivers: frequency_offset_hz": self.receivers.frequency_offset_hz,
            "receivers: timing_offset_samples": self.receivers.timing_offset_samples,
        }
        for name, values in for_each_user.items():
            if isinstance(values, tuple) and len(values) != self.users:
                raise ValueError(f"{name}: has {len(values)} values for {self.users} users")
        if self.liars and max(self.liars.indices, default=0) >= self.users:
            raise ValueError(
                f"attack: user {max(self.liars.indices)} is not among the {self.users} users, "
                "who count from 0"
            )
        if self.train_snr_db and self.train_snr_db[0] > self.train_snr_db[1]:
            raise ValueError(f"train_snr_db: must be (low, high), not {self.train_snr_db}")
        if isinstance(self.policy, access.Fixed) and self.policy.channel >= len(self.traffics):
            raise ValueError(
                f"policy: there is no channel {self.policy.channel}; they count from 0"
            )

    def _check_world(self) -> None:
        if self.samples > MAX_WAVEFORM and not isinstance(self.signal, signals.Gaussian):
            raise ValueError(f"samples: beyond {MAX_WAVEFORM:,}, use signal=signals.Gaussian()")
        if (getattr(self.channel, "doppler_hz", None) or 0) > self.sample_rate_hz / 2:
            raise ValueError("channel: doppler_hz exceeds half of sample_rate_hz")
        recorded: list[tuple[str, Any, int]] = [
            ("signal", part, self.samples + self.margin)
            for part in signals.recordings_in(self.signal)
        ]
        if isinstance(self.noise, noises.Recorded):
            recorded.append(("noise", self.noise, self.users * self.samples))
        for name, part, samples in recorded:
            try:
                part.prepared(self.sample_rate_hz, "evaluate", self.real_samples).require(samples)
            except ValueError as error:
                raise ValueError(f"{name}: {error}") from None

    @property
    def margin(self) -> int:
        """Samples of the signal beyond the window, for echoes and timing offsets."""
        return getattr(self.channel, "memory", 0) + 2 * self.receivers.margin

    def _check_detector(self, detector: Detector) -> None:
        features, name = detector.features, self.detector.label
        needs = features.report.needs
        if self.users < features.least_users:
            raise ValueError(
                f"users: {name} needs at least {features.least_users} users or channels, "
                f"not {self.users}"
            )
        if features.needs_full_rank and self.samples < needs * self.users:
            raise ValueError(
                f"samples: a window of {name} would hold {self.samples // needs} samples, "
                f"fewer than the {self.users} users, so its covariance would be singular"
            )
        if self.samples < features.report.least_samples():
            raise ValueError(f"samples: {name} needs at least {features.report.least_samples()}")
        if (
            isinstance(features.report, detectors.reports.Covariances)
            and self.users > MAX_COVARIANCE_USERS
        ):
            raise ValueError(
                f"users: the limit for covariances, which {name} uses, is {MAX_COVARIANCE_USERS}"
            )
        if self.own_boundary and (
            self.pd or not detector.classifier or self.untrained is not detector
        ):
            raise ValueError(
                "own_boundary: needs a single-frame detector with a classifier, and no pd"
            )
        if isinstance(self.detector, detectors.Model) and (
            detector.classifier or self.detector.is_frozen
        ):
            for field in ("users", "samples", "real_samples"):
                if getattr(self, field) != getattr(self.detector, field):
                    raise ValueError(
                        f"{field}: the model was trained for {getattr(self.detector, field)}, not "
                        f"{getattr(self, field)}. To train anew, pass model.detector"
                    )

    def _check_network(self, detector: Detector) -> None:
        features, name, control = detector.features, self.detector.label, self.control
        if control.averages and not (features.pools and features.report.can_be_averaged):
            raise ValueError(
                f"cooperation: consensus only averages, and {name} needs each user's own report. "
                "Use Energy() or a cyclic detector"
            )
        if self.sensing_s + control.duration_s > self.frame_s * (1 + 1e-9):
            raise ValueError(
                f"link: {self.users} reports of {control.bits:,} bits take "
                f"{control.duration_s:g} s, and the frame leaves "
                f"{self.frame_s - self.sensing_s:g} s. Raise rate_bps or frame_s, or set deadline_s"
            )
        if detector.classifier and len(control.counts) > EXACT_COUNTS + 1:
            raise ValueError(
                f"users: {name} is fitted for each count of arrived reports, so the limit "
                f"with lost reports is {EXACT_COUNTS}"
            )
        if isinstance(features, Votes) and np.any(control.flip) and not (control.lossy or self.pd):
            flips = np.ones(1)
            for chance in np.ravel(control.flip):
                flips = np.convolve(flips, [1 - chance, chance])
            refuse_below_floor(self.pfa, flips[int(features.needed(self.users)) :].sum())
