"""What the explorer's sliders and menus say: as scenarios and studies, and as Python."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from simulator.core.ranges import Uniform
from simulator.scenario import Scenario

_FRAMES = 400
_BELOW_DB = 14
_ABOVE_DB = 22
_DIRECT_TRIALS = 2000
_SAMPLED_TRIALS = 300


@dataclass(frozen=True)
class Choices:
    start: Scenario
    origin: str
    """The Python that gives `start`."""
    seed: int
    changes: dict[str, Any] = field(default_factory=dict)
    """The fields whose slider or menu has been moved."""
    rival: str | None = None
    """The name of a second detector."""

    @property
    def duration_s(self) -> float:
        return float(f"{_FRAMES * self.start.frame_s:.6g}")

    @property
    def start_db(self) -> float:
        """One number for the SNR that it starts at."""
        snr = self.start.snr_db
        return float(np.mean((snr.low, snr.high) if isinstance(snr, Uniform) else snr))

    @property
    def snrs_db(self) -> range:
        """Those of the curve, which the slider spans too."""
        middle = round(self.start_db)
        return range(middle - _BELOW_DB, middle + _ABOVE_DB + 1, 2)

    def scenarios(self) -> list[Scenario]:
        """One for each detector."""
        first = self.start.replace(**self.changes)
        return [first, first.replace(detector=self.rival)] if self.rival else [first]

    def study(self) -> dict[str, Any]:
        """The arguments of the curve's sweep, but for its detectors."""
        scenarios = self.scenarios()
        settings: dict[str, Any] = {"snr_db": self.snrs_db, "seed": self.seed}
        if any(map(_needs_time, scenarios)):
            return settings | {"duration_s": self.duration_s}
        is_cheap = all(x.world.has_shortcut(x.detector.base.needs) for x in scenarios)
        return settings | {"trials": _DIRECT_TRIALS if is_cheap else _SAMPLED_TRIALS}

    def python(self) -> str:
        """A program that gives the page's numbers and plots."""
        changed = f".replace({_arguments(self.changes)})" if self.changes else ""
        rival = f", {self.rival!r}" if self.rival else ""
        single = "one" if self.scenarios()[0].is_plain else "one.stand_in"
        lines = [
            *["import runpy", ""] * self.origin.startswith("runpy"),
            "import simulator as sim",
            "",
            *["# `scenario` is what you gave to explore."] * (self.origin == "scenario"),
            f"chosen = {self.origin}{changed}",
            f"detectors = [chosen.detector{rival}]",
            "for detector in detectors:",
            "    one = chosen.replace(detector=detector)",
            f"    run = sim.simulate(one, duration_s={self.duration_s:g}, seed={self.seed})",
            "    print(run)",
            "    sim.plot.timeline(run)",
            f"sim.plot.manifold({single}, seed={self.seed})",
            f"result = sim.sweep(chosen, detector=detectors, {_arguments(self.study())})",
            "sim.plot.pd_vs_snr(result)",
        ]
        return "\n".join(lines)


def _needs_time(scenario: Scenario) -> bool:
    has_memory = scenario.untrained.memory is not None
    return has_memory or scenario.perfect_sensing or not scenario.is_plain


def _arguments(values: dict[str, Any]) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in values.items())
