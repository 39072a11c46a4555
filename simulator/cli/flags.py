"""The flags that set a scenario's fields: one value each for `run`, and many for `sweep`."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, TypeVar, get_args, get_type_hints

from cyclopts import Parameter
from pydantic import Field

from simulator import Places, Scenario, attacks, network, noise, recordings
from simulator.core.validation import Count, checked
from simulator.scenario.refusals import MAX_PRIMARIES

T = TypeVar("T")
Many = Annotated[list[T] | None, Parameter(consume_multiple=True)]
_Channels = Annotated[Count, Field(le=MAX_PRIMARIES)]
_OPEN_GROUND = Places(shadowing_db=0)
_NESTED: dict[str, tuple[str, dict[str, Any]]] = {
    "bits": ("detector__bits", {}),
    "link_loss": ("link__loss", {}),
    "liars": ("attack__users", {"attack": attacks.Liars()}),
    "shadowing_db": ("places__shadowing_db", {"places": Places()}),
    "speed_mps": ("mobility__speed_mps", {"mobility": "random-waypoint", "places": _OPEN_GROUND}),
    "packets_per_s": ("demand__packets_per_s", {"demand": "poisson"}),
    "clusters": ("cooperation__count", {}),
}
"""For each flag, the field of a field that it sets, and the parts to add if they are missing."""


@Parameter(name="*")
@dataclass(kw_only=True)
class Flags:
    """What the command line says of a scenario.

    Args:
        users: Secondary users.
        snr_db: SNR in dB. For `run`, one value or one for each user.
        received_dbm: The primary's power at each user, in place of the SNR.
        noise_figure_db: The receivers' noise figure, which that power needs.
        samples: Samples for each user and decision.
        sample_rate_hz: Samples per second. Recordings are resampled to it.
        frame_s: Seconds from one sensing to the next.
        signal: A name from `coopsense list`, or a recording.
        channel: A name from `coopsense list`.
        noise: A name from `coopsense list`, or an idle recording.
        format: For a recording whose extension does not tell, such as cs16.
        uncertainty_db: Gaussian noise whose power is known within ± this many dB.
        detector: A name from `coopsense list`, or a saved model (.npz).
        pfa: The false-alarm probability to hold.
        pd: Hold this detection probability instead.
        real_samples: Real samples, not complex ones.
        bits: The bits in a report, for a detector that quantises, such as fused.
        link_loss: The share of reports that are lost.
        liars: How many users report the opposite of what they find.
        shadowing_db: Give the users places, with shadowing of this deviation.
        speed_mps: Let them move between random waypoints, so that their path loss changes.
        cooperation: Who shares a verdict: a name from `coopsense list`.
        clusters: Split the users into so many groups.
        licensed_channels: How many there are, each with the traffic of the first.
        policy: What picks among them: a name from `coopsense list`.
        mac: How users share a channel: a name from `coopsense list`.
        packets_per_s: Give each user a queue, at which packets arrive at this rate.
        perfect_sensing: Replace every verdict by the truth, as a bound.
    """

    users: int | None = None
    snr_db: Many[float] = None
    received_dbm: float | None = None
    noise_figure_db: float | None = None
    samples: int | None = None
    sample_rate_hz: float | None = None
    frame_s: float | None = None
    signal: str | None = None
    channel: str | None = None
    noise: str | None = None
    format: str | None = None
    uncertainty_db: float | None = None
    detector: str | None = None
    pfa: float | None = None
    pd: float | None = None
    real_samples: bool | None = None
    bits: int | None = None
    link_loss: float | None = None
    liars: int | None = None
    shadowing_db: float | None = None
    speed_mps: float | None = None
    cooperation: str | None = None
    clusters: int | None = None
    licensed_channels: int | None = None
    policy: str | None = None
    mac: str | None = None
    packets_per_s: float | None = None
    perfect_sensing: bool | None = None

    def applied_to(self, scenario: Scenario) -> Scenario:
        fields = self.fields(scenario)
        if len(fields.get("snr_db", ())) == 1:
            (fields["snr_db"],) = fields["snr_db"]
        return scenario.replace(**fields)

    def fields(self, scenario: Scenario) -> dict[str, Any]:
        """The flags that were set, as changes to this scenario or as axes."""
        given = {name: value for name, value in vars(self).items() if value is not None}
        if {"clusters", "cooperation"} <= given.keys():
            raise ValueError("--clusters sets the cooperation, so leave out --cooperation")
        if {"pd", "pfa"} <= given.keys():
            raise ValueError("a threshold holds either --pd or --pfa, so leave one out")
        if "licensed_channels" in given:
            given["traffic"] = _each(partial(_traffics, scenario), given.pop("licensed_channels"))
        if "clusters" in given:
            _each(lambda count: checked("--clusters", count, Count), given["clusters"])
            given["cooperation"] = network.Clusters(1)
        for flag, (name, parts) in _NESTED.items():
            if flag in given:
                given |= {field: x for field, x in parts.items() if not getattr(scenario, field)}
                given[name] = given.pop(flag)
        if given.pop("format", None):
            for name in given.keys() & {"signal", "noise"}:
                given[name] = _each(self._opened, given[name])
        if "uncertainty_db" in given:
            if "noise" in given:
                raise ValueError("--uncertainty-db makes the noise Gaussian, so leave out --noise")
            given["noise"] = _each(noise.Gaussian, given.pop("uncertainty_db"))
        return given

    def _opened(self, name: str) -> Any:
        return recordings.read_samples(name, format=self.format) if "." in name else name


def _traffics(scenario: Scenario, count: int) -> list[Any]:
    if scenario.primaries:
        raise ValueError("--licensed-channels: the scenario's primaries already say which they use")
    return [scenario.traffics[0]] * checked("--licensed-channels", count, _Channels)


def _each(convert: Any, value: Any) -> Any:
    return list(map(convert, value)) if isinstance(value, list) else convert(value)


def _as_axes() -> Any:
    """The same flags, each taking a list of values."""
    as_they_are = ("snr_db", "format", "real_samples", "perfect_sensing")
    axes: list[Any] = [
        (name, kind if name in as_they_are else Many[get_args(kind)[0]], None)  # type: ignore[misc]
        for name, kind in get_type_hints(Flags, include_extras=True).items()
    ]
    made = dataclasses.make_dataclass("Axes", axes, bases=(Flags,), kw_only=True)
    made.__module__ = __name__
    made.__doc__ = Flags.__doc__
    return Parameter(name="*")(made)


Axes = _as_axes()
