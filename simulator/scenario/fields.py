"""What each field of a scenario accepts, and what it turns that into."""

from __future__ import annotations

import os
from typing import Annotated, Any

import numpy as np
from pydantic import PlainValidator

from simulator import (
    access,
    attacks,
    channels,
    demand,
    detectors,
    mac,
    mobility,
    network,
    noise,
    signals,
    traffic,
)
from simulator.core.protocols import Catalog, from_catalog, implements, plug, resolve
from simulator.core.ranges import Uniform
from simulator.core.validation import Decibels, checked
from simulator.detectors import Detector, Memory, Model, loading
from simulator.recordings import Recording, read_samples
from simulator.sampling.strength import SNR

MAX_CHANNELS = 1000
_ATTACK_METHODS = {
    "claims": attacks.Falsifier,
    "claimed_powers": attacks.PowerFalsifier,
    "transmits": attacks.Impostor,
}


def _snr(value: Any) -> SNR:
    if isinstance(value, Uniform):
        checked("", (value.low, value.high), tuple[Decibels, Decibels])
        return value
    if np.ndim(value):
        return checked("", list(value), tuple[Decibels, ...])
    return checked("", value, Decibels)


def _from_file_or(module: Any, protocol: type) -> PlainValidator:
    def validate(value: Any) -> Any:
        if isinstance(value, os.PathLike | Recording) or (isinstance(value, str) and "." in value):
            return module.Recorded(read_samples(value))
        return resolve(value, module.CATALOG, protocol)

    return PlainValidator(validate)


def _traffic(value: Any) -> Any:
    if not isinstance(value, list | tuple):
        return resolve(value, traffic.CATALOG, traffic.Traffic)
    if not 0 < len(value) <= MAX_CHANNELS:
        raise ValueError(f"give one model for each of 1 to {MAX_CHANNELS:,} licensed channels")
    return tuple(resolve(one, traffic.CATALOG, traffic.Traffic) for one in value)


def to_detector(value: Any) -> Detector | Memory | Model:
    """The detector or model that `value` is, names, or is the path of."""
    if isinstance(value, str | os.PathLike) and str(value).lower().endswith(".npz"):
        return loading.load(value)
    value = from_catalog(value, detectors.CATALOG)
    if isinstance(value, Detector | Memory | Model):
        return value
    if isinstance(value, detectors.VoteRule):
        raise ValueError("wrap a rule of your own in detectors.Vote(rule)")
    if hasattr(value, "fit") or hasattr(value, "state_dict"):
        raise ValueError("wrap a classifier of your own in detectors.Learned(features, classifier)")
    if callable(value):
        raise ValueError("wrap a function of your own in detectors.Custom(function)")
    raise ValueError(f"must be one detector, its name or a trained model, not {value!r:.60}")


def _attack(value: Any) -> Any:
    if not isinstance(value, list | tuple):
        return None if value is None else _one_attack(value)
    several = tuple(map(_one_attack, value))
    if sum(hasattr(attack, "transmits") for attack in several) > 1:
        raise ValueError("only one attacker can play the primary")
    return several or None


def _one_attack(value: Any) -> Any:
    attack = resolve(value, attacks.CATALOG, attacks.Falsifier, attacks.Impostor)
    for method, protocol in _ATTACK_METHODS.items():
        if hasattr(attack, method):  # no part of it may be ignored
            resolve(attack, {}, protocol)
    return attack


def _optional(catalog: Catalog, protocol: type) -> PlainValidator:
    return PlainValidator(lambda x: None if x is None else resolve(x, catalog, protocol))


def _policy(value: Any) -> Any:
    is_policy = implements(value, access.Policy) or implements(value, access.Learner)
    if hasattr(value, "predict") and not is_policy:
        raise ValueError("wrap a trained agent in sim.envs.Agent(model)")
    return resolve(value, access.CATALOG, access.Policy, access.Learner)


def _mac(value: Any) -> mac.Mac:
    value = from_catalog(value, mac.CATALOG)
    if not isinstance(value, mac.Mac):
        raise ValueError(f"must be mac.Scheduled(), Aloha() or CSMA(), not {value!r:.60}")
    return value


type SNRField = Annotated[SNR, PlainValidator(_snr)]
type SignalField = Annotated[signals.Signal, _from_file_or(signals, signals.Signal)]
type NoiseField = Annotated[noise.Noise, _from_file_or(noise, noise.Noise)]
type ChannelField = Annotated[
    channels.FlatChannel | channels.Channel,
    plug(channels.CATALOG, channels.FlatChannel, channels.Channel),
]
type TrafficField = Annotated[
    traffic.Traffic | tuple[traffic.Traffic, ...], PlainValidator(_traffic)
]
type DetectorField = Annotated[Detector | Memory | Model, PlainValidator(to_detector)]
type CooperationField = Annotated[
    network.Routing | network.Averaging | network.Grouping,
    plug(network.CATALOG, network.Routing, network.Averaging, network.Grouping),
]
type Attack = attacks.Falsifier | attacks.Impostor
type AttackField = Annotated[Attack | tuple[Attack, ...] | None, PlainValidator(_attack)]
type PolicyField = Annotated[access.Policy | access.Learner, PlainValidator(_policy)]
type MobilityField = Annotated[
    mobility.Mobility | None, _optional(mobility.CATALOG, mobility.Mobility)
]
type DemandField = Annotated[demand.Demand | None, _optional(demand.CATALOG, demand.Demand)]
type MacField = Annotated[mac.Mac, PlainValidator(_mac)]
