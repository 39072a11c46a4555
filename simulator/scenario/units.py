"""From powers in dBm to the SNR, which is all that the simulation needs."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from simulator.core.validation import Decibels, checked

if TYPE_CHECKING:
    from simulator.scenario.definition import Scenario

POWERS = ("received_dbm", "transmit_dbm")
LEVELS = ("snr_db", *POWERS)
"""The fields of which one sets how strong the primary is."""
_THERMAL_DBM_PER_HZ = 10 * math.log10(1.380649e-23 * 290 * 1e3)
_DIGITS = 9


def noise_dbm(scenario: Scenario, signal: Any) -> float:
    """The noise at 290 K in the band that this signal's SNR refers to."""
    if scenario.noise_figure_db is None:
        raise ValueError("noise_figure_db: powers in dBm need the receivers' noise figure")
    sampled_hz = scenario.sample_rate_hz / (2 if scenario.real_samples else 1)
    band_hz = getattr(signal, "snr_bandwidth_hz", None) or sampled_hz
    return _THERMAL_DBM_PER_HZ + 10 * math.log10(band_hz) + scenario.noise_figure_db


def received_dbm(scenario: Scenario, transmit_dbm: float) -> float:
    """The median at the places' `reference_m`."""
    if not (scenario.places and scenario.places.path_loss):
        raise ValueError(
            "transmit_dbm: it needs places=Places(path_loss=...), or else give received_dbm"
        )
    return transmit_dbm - scenario.places.at(scenario.carrier_hz).reference_loss_db


def snr_db(scenario: Scenario, usual_db: float) -> Any:
    """The scenario's own, or what its power comes to. `usual_db` stands for none given."""
    given = [name for name in POWERS if getattr(scenario, name) is not None]
    if not given:
        return scenario.snr_db
    if len(given) > 1:
        raise ValueError("transmit_dbm: it sets the received power, so leave out received_dbm")
    power_dbm = getattr(scenario, given[0])
    if given == ["transmit_dbm"]:
        power_dbm = received_dbm(scenario, power_dbm)
    found_db = _snr_of(scenario, scenario.signal, power_dbm, given[0])
    if scenario.snr_db not in (usual_db, found_db):
        raise ValueError(f"snr_db: {given[0]} sets it, so leave it out")
    return found_db


def snr_db_of_primary(scenario: Scenario, primary: Any) -> float | None:
    """None if it takes the scenario's."""
    signal = primary.signal or scenario.signal
    if primary.transmit_dbm is not None:
        power_dbm = received_dbm(scenario, primary.transmit_dbm)
    elif primary.snr_db is None and any(getattr(scenario, name) is not None for name in POWERS):
        power_dbm = scenario.snr_db + scenario.noise_dbm  # type: ignore[operator]
    else:
        return primary.snr_db
    return _snr_of(scenario, signal, power_dbm, "primaries")


def _snr_of(scenario: Scenario, signal: Any, power_dbm: float, field: str) -> float:
    found_db = round(power_dbm - noise_dbm(scenario, signal), _DIGITS)
    return checked(f"{field}: the SNR in dB that it comes to", found_db, Decibels)


def has_powers(scenario: Scenario) -> bool:
    """Whether any level is given in dBm."""
    own = [primary.transmit_dbm for primary in scenario.primaries or ()]
    return any(x is not None for x in (scenario.received_dbm, scenario.transmit_dbm, *own))


def with_one_level(scenario: Scenario, changes: dict[str, Any], usual_db: float) -> dict[str, Any]:
    """The changes, such that a new level replaces the old one, of whatever kind."""
    given = [name for name in LEVELS if changes.get(name) is not None]
    if len(given) > 1:
        raise ValueError(f"{given[0]}: {given[1]} sets it, so leave it out")
    if given:
        return {"snr_db": usual_db, **dict.fromkeys(POWERS)} | changes
    keeps_power = any(changes.get(name, getattr(scenario, name)) is not None for name in POWERS)
    return {"snr_db": usual_db} | changes if keeps_power else changes
