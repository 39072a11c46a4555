"""The combinations of fields that a network of individual users cannot honour."""

from __future__ import annotations

from collections import Counter
from typing import Any

from simulator import traffic
from simulator.core.protocols import overrides
from simulator.network.links import PER_USER
from simulator.network.places import Places
from simulator.signals.drawing import MAX_WAVEFORM

MAX_PRIMARIES = 1000
MAX_ON_A_CHANNEL = 64


def check_network(scenario: Any) -> None:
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


def _check_neighbours(scenario: Any) -> None:
    if any(isinstance(getattr(scenario.link, name), tuple) for name in PER_USER):
        raise ValueError(
            "link: among neighbours, who reports to whom changes, so all need the same values"
        )
    if scenario.untrained.memory and (scenario.mobility or scenario.channels > 1):
        raise ValueError(
            f"detector: {scenario.detector.label} remembers its reporters, and neighbours change "
            "as they move or hop. Use Clusters or Alone"
        )
