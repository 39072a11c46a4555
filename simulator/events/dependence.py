"""Which slow processes each share of a run depends on, and how many states they went through.

A minute in fading that hardly moves is one look at the fading, however many frames it has.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from simulator.core.arrays import count_true
from simulator.detectors.calibration import Target
from simulator.detectors.memory import AnyDetector
from simulator.events.clock import Timetable
from simulator.events.setup import Setup

_NEGLIGIBLE = 1e-3


class Dependence(NamedTuple):
    reception: bool
    """Whether it follows the fading and the drop."""
    failures: bool
    traffic: bool = False

    def slow_states(self, setup: Setup, timetables: list[Timetable], seconds: float) -> float:
        """How many independent states the slowest of them had in so many seconds of the run."""
        assert setup.world.propagation
        fading_s = setup.world.propagation.coherence_s if self.reception else 0
        failures_s = setup.reporting.faults.coherence_s if self.failures else 0
        # Each group has its own fading and failures.
        looks = 1 if setup.groups.overlap else len(setup.groups)
        times_s = (fading_s, failures_s)
        states = [looks * (1 + seconds / time_s) for time_s in times_s if time_s]
        if self.traffic:
            each = zip(setup.schedule.traffics, timetables, strict=True)
            random = [timetable for model, timetable in each if getattr(model, "is_random", True)]
            states += [1 + count_true(timetable.switches) for timetable in random]
        return float(min(states, default=np.inf))


def dependences(setup: Setup, detector: AnyDetector, target: Target) -> dict[str, Dependence]:
    """For each share that `Metrics` gives with an interval."""
    faults = setup.reporting.faults
    # A threshold for each count of reports holds its rate whoever is up.
    is_held = not (
        detector.base.has_one_threshold(faults) or detector.memory or setup.reporting.falsifiers
    )
    holds_pfa = is_held and target.name == "pfa" and not setup.world.impostor
    is_seldom_silent = faults.chance_of_fewer(detector.base.features.least_users) < _NEGLIGIBLE
    idle_hears = bool(setup.world.impostor or detector.memory)
    idle_fails = not (holds_pfa and is_seldom_silent)
    hops = setup.schedule.channels > 1
    has_ranges = any(np.isfinite(site.protected_m) for site in setup.sites)
    reuses = has_ranges or bool(setup.medium.mac.range_m)
    access = Dependence(idle_hears or hops or reuses, idle_fails or hops, traffic=True)
    of_access = (
        "throughput",
        "packet_delay_s",
        "delivered_per_s",
        "drop_rate",
        "energy_per_packet_j",
    )
    return dict.fromkeys(of_access, access) | {
        "pd": Dependence(reception=True, failures=True),
        "pd_overall": Dependence(reception=True, failures=True),
        "interference": Dependence(reception=True, failures=True),
        "pfa": Dependence(idle_hears, failures=not holds_pfa),
        "pfa_overall": Dependence(idle_hears, idle_fails),
        "hole_utilization": access._replace(traffic=hops or reuses or bool(setup.medium.demand)),
        "collision_rate": access._replace(traffic=False),
        "fairness": access._replace(failures=bool(faults.failures), traffic=False),
    }
