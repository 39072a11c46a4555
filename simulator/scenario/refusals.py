"""The combinations of fields that a scenario cannot honour."""

from __future__ import annotations

import dataclasses
from collections import Counter
from typing import TYPE_CHECKING, Any

from simulator import traffic
from simulator.core.models import fields_of
from simulator.core.protocols import overrides
from simulator.core.validation import naming
from simulator.network.links import PER_USER
from simulator.network.places import Places
from simulator.recordings.replay import prepared
from simulator.setting import Setting
from simulator.signals.drawing import MAX_WAVEFORM

if TYPE_CHECKING:
    from simulator.scenario.definition import Scenario

MAX_PRIMARIES = 1000
MAX_ON_A_CHANNEL = 64
_OF_SEVERAL = ("traffic", "attack", "primaries")
_ROUNDING = 1 + 1e-9


def check(scenario: Scenario) -> None:
    """Refuse with the field and the cause."""
    _check_own_fields(scenario)
    if not scenario.is_plain:
        _check_network(scenario)
    _ask_the_models(scenario)
    _check_reporting_time(scenario)


def _check_own_fields(scenario: Scenario) -> None:
    if scenario.sensing_s > scenario.frame_s * _ROUNDING:
        raise ValueError(
            f"frame_s: {scenario.frame_s:g} s is shorter than sensing, which takes "
            f"samples / sample_rate_hz = {scenario.sensing_s:g} s"
        )
    if scenario.train_snr_db and scenario.train_snr_db[0] > scenario.train_snr_db[1]:
        raise ValueError(f"train_snr_db: must be (low, high), not {scenario.train_snr_db}")
    if scenario.own_boundary and scenario.pd:
        raise ValueError("own_boundary: it sets the threshold, so leave out pd")
    if scenario.places and scenario.places.path_loss:
        scenario.places.path_loss.law(scenario.carrier_hz)
    memory = scenario.untrained.memory
    if scenario.train_under_attack and memory and memory.calibrates_itself:
        raise ValueError(
            f"train_under_attack: {memory.label} sets its thresholds for those that it trusts, "
            "so it trains without attackers"
        )
    if scenario.samples > getattr(scenario.signal, "most_samples", MAX_WAVEFORM):
        raise ValueError(f"samples: beyond {MAX_WAVEFORM:,}, use signal=signals.Gaussian()")


def _ask_the_models(scenario: Scenario) -> None:
    assert scenario.world.propagation
    setting = Setting(
        scenario.users,
        scenario.samples,
        scenario.real_samples,
        scenario.sample_rate_hz,
        margin=sum(scenario.world.propagation.margins),
        channels=scenario.channels,
        has_places=scenario.places is not None,
    )
    setting.require_one_each("snr_db", scenario.snr_db)
    named = [
        (name, one)
        for name, value in fields_of(scenario).items()
        for one in (value if name in _OF_SEVERAL and type(value) is tuple else [value])
    ]
    named += [("primaries", primary.signal) for primary in scenario.primaries or ()]
    for name, one in named:
        if name != "detector" and hasattr(one, "require"):
            with naming(name):
                setting.check(
                    prepared(one, scenario.sample_rate_hz, "evaluate", scenario.real_samples)
                )
    # A detector's refusals name the field that does not suit it.
    setting = dataclasses.replace(setting, users=scenario.stand_in.users)
    for stage in (scenario.detector.base, scenario.untrained.memory, scenario.trained):
        setting.check(stage)
    scenario.untrained.require_target(scenario.target)
    scenario.detector.base.require_network(scenario.reporting, scenario.target)


def _check_reporting_time(scenario: Scenario) -> None:
    control = scenario.control
    if scenario.sensing_s + control.duration_s > scenario.frame_s * _ROUNDING:
        left_s = scenario.frame_s - scenario.sensing_s
        raise ValueError(
            f"link: {scenario.stand_in.users} reports of {control.bits:,} bits take "
            f"{control.duration_s:g} s, and the frame leaves {left_s:g} s. "
            "Raise rate_bps or frame_s, or set deadline_s"
        )
    looks = min(getattr(scenario.policy, "most_looks", 1), scenario.channels)
    if looks > scenario.schedule.most_looks:
        raise ValueError(
            f"policy: frame_s leaves time to sense {scenario.schedule.most_looks} of its {looks} "
            "channels, with their reports and hand-offs"
        )


def _check_network(scenario: Scenario) -> None:
    """Of a scenario with `primaries`, `mobility` or groups."""
    if scenario.primaries:
        _check_primaries(scenario)
    if scenario.mobility and not scenario.places:
        raise ValueError("mobility: it needs places=Places(...), or nobody has a position")
    if scenario.places and scenario.is_mapped:
        _require_plain_places(scenario.places)
    if getattr(scenario.cooperation, "range_m", 0) and scenario.has_groups:
        _check_neighbours(scenario)
    if scenario.train_under_attack:
        raise ValueError(
            "train_under_attack: with primaries, mobility or groups, detectors train without it"
        )
    is_even = not (scenario.is_mapped or scenario.places or isinstance(scenario.snr_db, tuple))
    if scenario.pd and not is_even:
        raise ValueError("pd: the SNR differs across this network, so only pfa can be held")
    if scenario.detector.base.features.is_informed and not is_even:
        raise ValueError(
            f"detector: the threshold of {scenario.detector.label} follows the SNRs, which differ "
            "across this network"
        )


def _check_primaries(scenario: Any) -> None:
    if scenario.traffic != traffic.OnOff():
        raise ValueError("traffic: each of the primaries has its own, so leave this one out")
    scenario.primaries_snr_db  # noqa: B018
    most = max(Counter(primary.channel for primary in scenario.primaries).values())
    if most > MAX_ON_A_CHANNEL:
        raise ValueError(f"primaries: the limit on one channel is {MAX_ON_A_CHANNEL}")
    has_own = most > 1 or any(primary.signal for primary in scenario.primaries)
    if has_own and scenario.samples > MAX_WAVEFORM:
        raise ValueError(f"samples: with these primaries, the limit is {MAX_WAVEFORM:,}")


def _require_plain_places(places: Places) -> None:
    if any(overrides(places, method, of=Places) for method in ("drop", "drops")):
        raise ValueError(
            "places: primaries and mobility need a map of the whole area, so your own `drop` "
            "would be ignored"
        )


def _check_neighbours(scenario: Scenario) -> None:
    if any(isinstance(getattr(scenario.link, name), tuple) for name in PER_USER):
        raise ValueError(
            "link: among neighbours, who reports to whom changes, so all need the same values"
        )
    if scenario.untrained.memory and (scenario.mobility or scenario.channels > 1):
        raise ValueError(
            f"detector: {scenario.detector.label} remembers its reporters, and neighbours change "
            "as they move or hop. Use Clusters or Alone"
        )
