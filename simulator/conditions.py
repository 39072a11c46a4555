"""Which fields of a scenario each kind of work depends on. Work is shared where they are equal."""

from typing import Any

from simulator.detectors import Reputation, Tracked
from simulator.detectors.voting import Votes
from simulator.scenario import EXACT_COUNTS, Scenario

_COUNT_STEP = 1.1


def idle_world(scenario: Scenario) -> list[Any]:
    """All that idle observations depend on, attackers aside."""
    receivers, is_recorded = scenario.receivers, hasattr(scenario.noise, "prepared")
    converter = [receivers.dc_offset_db, receivers.bits, receivers.headroom_db]
    rate = is_recorded and scenario.sample_rate_hz
    return [
        scenario.users,
        scenario.samples,
        scenario.real_samples,
        scenario.noise,
        rate,
        *converter,
    ]


def busy_world(scenario: Scenario) -> list[Any]:
    """All that busy observations depend on, the SNR and attackers aside."""
    parts = [scenario.signal, scenario.channel, scenario.receivers, scenario.places]
    return [*idle_world(scenario), scenario.sample_rate_hz, *parts]


def faults(scenario: Scenario) -> list[Any]:
    """All that decides which reports arrive, and how."""
    control = scenario.control
    if control.is_faithful:
        return []
    rounds = control.averages and control.rounds
    return [
        control.survival,
        control.flip,
        control.on_time,
        rounds,
        scenario.cooperation,
        scenario.failures,
    ]


def of_fit(scenario: Scenario) -> list[Any]:
    if not scenario.detector.base.classifier:
        return [scenario.detector, *idle_world(scenario), counts(scenario)]
    control = scenario.control
    mixing = faults(scenario) if control.averages or control.favours_some else []
    return [
        scenario.detector,
        *busy_world(scenario),
        scenario.train_snr_db,
        counts(scenario),
        *mixing,
    ]


def of_threshold(scenario: Scenario, seed: int, drop: int) -> list[Any]:
    target = ["pd", scenario.pd] if scenario.pd else [scenario.own_boundary or scenario.pfa]
    target.append(scenario.detector.base.features)  # the user's own function may have changed
    if isinstance(scenario.untrained, Tracked):  # an idle frame remembers the busy ones before it
        rhythm = [scenario.snr_db, scenario.traffic, scenario.frame_s, scenario.policy]
        placed = scenario.places and [seed, drop]
        return [*target, *busy_world(scenario), *faults(scenario), *rhythm, placed]
    world = [scenario.snr_db, *busy_world(scenario)] if scenario.pd else idle_world(scenario)
    mixed = _has_one_threshold(scenario) or scenario.control.favours_some
    return [*target, *world, *(faults(scenario) if mixed else [])]


def _has_one_threshold(scenario: Scenario) -> bool:
    """Voters and consensus cannot know how many reports will arrive."""
    return scenario.control.averages or isinstance(scenario.detector.base.features, Votes)


def counts(scenario: Scenario) -> list[int]:
    """The counts of reports that get a fit and a calibration."""
    possible = scenario.control.counts
    if isinstance(scenario.untrained, Reputation):
        possible = range(scenario.users + 1)
    elif _has_one_threshold(scenario):
        return [scenario.users]
    count, chosen = max(scenario.detector.base.features.least_users, possible[0]), {scenario.users}
    while count <= possible[-1]:
        chosen.add(count)
        step = 1 if count < EXACT_COUNTS else _COUNT_STEP
        count = max(count + 1, min(int(count * step), possible[-1]))
    return sorted(chosen)
