"""From axes to the scenario at each point."""

from __future__ import annotations

import dataclasses
import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from simulator.channels.protocols import follows_motion
from simulator.core.display import label
from simulator.core.models import is_built_in
from simulator.core.validation import suggest
from simulator.detectors import informed
from simulator.scenario import Scenario
from simulator.scenario.nested import root_of
from simulator.scenario.units import has_powers

Scenarios = Scenario | Sequence[Scenario] | Mapping[str, Scenario]
MAX_POINTS = 200_000
_DIGITS = 12


@dataclass(frozen=True)
class Grid:
    coordinates: dict[str, list[Any]]
    points: list[Scenario]
    """In the order of a C array over the coordinates."""
    bases: list[Scenario]
    """The first point of each given scenario."""

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.coordinates.values()))

    @classmethod
    def of(
        cls, scenarios: Scenarios, fields: dict[str, Any], check: Callable[[Scenario], None]
    ) -> Grid:
        """Every point is built and checked here, so that a bad one is named before any work."""
        known = [field.name for field in dataclasses.fields(Scenario)]
        for name in {root_of(name) for name in fields} - set(known):
            raise ValueError(f"{name}: Scenario has no such field. {suggest(name, known)}")
        axes = {name: _values(name, x) for name, x in fields.items() if _is_axis(name, x)}
        fixed = {name: value for name, value in fields.items() if name not in axes}
        bases = _bases(scenarios)
        if len(bases) * math.prod(map(len, axes.values())) > MAX_POINTS:
            raise ValueError(f"{', '.join(axes)}: a sweep is limited to {MAX_POINTS:,} points")
        points = []
        for base_name, *values in itertools.product(bases, *axes.values()):
            changes = dict(zip(axes, values, strict=True))
            try:
                points.append(bases[base_name].replace(**fixed, **changes))
                check(points[-1])
            except ValueError as error:
                where = changes if base_name is None else {"scenario": base_name, **changes}
                place = ", ".join(f"{name}={label(value)}" for name, value in where.items())
                raise ValueError(f"at {place}: {error}" if place else str(error)) from None
        coordinates = {} if None in bases else {"scenario": list(bases)}
        coordinates |= {name: _coordinates(name, values) for name, values in axes.items()}
        return cls(coordinates, points, points[:: len(points) // len(bases)])

    def refuse_idle_axes(self, over_time: bool) -> None:
        """An axis that cannot act would label equal numbers as if they differed."""
        for name, values in self.coordinates.items():
            causes = [_why_idle(name, point, over_time) for point in self.points]
            # A target labels every point. Any other axis may serve some points only.
            is_idle = any(causes) if name in ("pd", "pfa") else all(causes)
            if is_idle and len(values) > 1:
                cause = next(filter(None, causes))
                raise ValueError(f"{name}: this axis has no effect, since {cause}")


def _why_idle(name: str, point: Scenario, over_time: bool) -> str | None:
    is_frozen = bool(point.trained and point.trained.is_frozen)
    base = point.detector.base
    is_fixed = base.sender().quantizer.fixed_threshold is not None
    has_levels = base.sender().quantizer.learns and not base.features.is_informed
    learns = base.classifier or base.untrained_local or has_levels
    root = root_of(name)
    match root:
        case "pfa" if is_fixed and not point.untrained.memory:
            return "the local threshold is fixed"
        case "attack" if name.endswith("claim_db") and not base.takes_power_claims:
            return "liars claim no power in these reports"
        case "train_under_attack" if not point.attacks:
            return "there is no attack"
        case "pd" | "pfa" if is_frozen or (name == "pfa" and point.target.name != "pfa"):
            return "something else fixes what it would set"
        case "train_snr_db" if (point.trained and point.trained.has_weights) or not learns:
            return "there is no classifier left to train"
        case "traffic" | "policy" | "handoff_s" | "frame_s" | "mac" | "demand" if not over_time:
            return "independent trials have no time. Use duration_s (--duration-s) instead"
        case "policy" | "handoff_s" if point.channels == 1 and is_built_in(getattr(point, root)):
            return "there is only one licensed channel"
        case "places" if name.endswith("primary_m") and point.primaries:
            is_unused = all(primary.position_m for primary in point.primaries)
            return "each of the primaries has its own place" if is_unused else None
        case "consumption" if not (over_time and point.demand):
            return "energy is counted for the packets of a demand, over time"
        case "carrier_hz" if not (point.mobility and follows_motion(point.channel)):
            has_loss = point.places and point.places.path_loss
            return None if has_loss else "no path loss or fading here depends on it"
        case "snr_db" | "received_dbm" | "transmit_dbm" if point.primaries and not point.impostor:
            is_unused = all((x.snr_db, x.transmit_dbm) != (None, None) for x in point.primaries)
            return "each of the primaries has its own" if is_unused else None
        case "signal" if point.primaries and not point.impostor:
            is_unused = all(primary.signal is not None for primary in point.primaries)
            return "each of the primaries has its own" if is_unused else None
        case "noise_figure_db" if not has_powers(point):
            return "no power is given in dBm"
        case "sample_rate_hz" if not (
            over_time or point.world.depends_on_rate or has_powers(point)
        ):
            return "nothing in these trials is given in hertz or recorded"
    return None


def _bases(scenarios: Scenarios) -> dict[Any, Scenario]:
    """By their labels on the axis "scenario". A single one has the label None."""
    if isinstance(scenarios, Scenario):
        return {None: scenarios}
    if isinstance(scenarios, Mapping):
        bases: dict[Any, Any] = {str(name): base for name, base in scenarios.items()}
    else:
        bases = dict(enumerate(scenarios)) if isinstance(scenarios, Iterable) else {}
    if not bases or not all(isinstance(base, Scenario) for base in bases.values()):
        raise ValueError("scenario: must be a Scenario, or a list or dict of them")
    return bases


def _is_axis(name: str, given: Any) -> bool:
    if name == "train_snr_db" and isinstance(given, tuple) and given and isinstance(given[0], Real):
        return False
    listed = isinstance(given, list | tuple | range) or hasattr(given, "__next__")
    return listed or (hasattr(given, "__array__") and np.ndim(given) > 0)


def _values(name: str, given: Any) -> list[Any]:
    if hasattr(given, "__next__") or isinstance(given, range):
        given = list(itertools.islice(given, MAX_POINTS + 1))
    values = np.asarray(given).tolist() if hasattr(given, "__array__") else list(given)
    if not values:
        raise ValueError(f"{name}: the axis is empty")
    # So that .sel(snr_db=-14.9) finds what np.arange made.
    return [_rounded(value) if isinstance(value, float) else value for value in values]


def _rounded(value: float) -> float:
    return 0.0 if abs(value) < 1e-13 else float(f"{value:.{_DIGITS}g}")


def _label(name: str, value: Any) -> str:
    """A name stays as it was given, unless that would hide that a detector is informed."""
    if name == "detector" and isinstance(value, str) and value.lower() in informed.CATALOG:
        return f"{value} (informed)"
    return label(value)


def _coordinates(name: str, values: list[Any]) -> list[Any]:
    if all(isinstance(value, Real) for value in values):
        if len(set(values)) < len(values):
            raise ValueError(f"{name}: the axis holds a value twice")
        return values
    seen: Counter[str] = Counter()
    labels = []
    for value in values:
        text = _label(name, value)
        seen[text] += 1
        labels.append(text if seen[text] == 1 else f"{text} #{seen[text]}")
    return labels
