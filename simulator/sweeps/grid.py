"""From axes to the scenario at each point."""

import dataclasses
import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from simulator.core.models import label, suggest
from simulator.detectors import Model
from simulator.scenario import Scenario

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
    ) -> "Grid":
        """Every point is built and checked here, so that a bad one is named before any work."""
        known = [field.name for field in dataclasses.fields(Scenario)]
        for name in fields.keys() - known:
            raise ValueError(f"{name}: Scenario has no such field. {suggest(name, known)}")
        axes = {
            name: _values(name, given) for name, given in fields.items() if _is_axis(name, given)
        }
        fixed = {name: given for name, given in fields.items() if name not in axes}
        bases, names = _bases(scenarios)
        if len(bases) * math.prod(map(len, axes.values())) > MAX_POINTS:
            raise ValueError(f"{', '.join(axes)}: a sweep is limited to {MAX_POINTS:,} points")
        points = []
        for (index, base), *values in itertools.product(enumerate(bases), *axes.values()):
            changes = dict(zip(axes, values, strict=True))
            try:
                points.append(base.replace(**fixed, **changes))
                check(points[-1])
                _refuse_idle_axes(points[-1], axes)
            except ValueError as error:
                where = {"scenario": names[index], **changes} if names else changes
                place = ", ".join(f"{name}={label(value)}" for name, value in where.items())
                raise ValueError(f"at {place}: {error}" if place else str(error)) from None
        coordinates = {"scenario": names} if names else {}
        coordinates |= {name: _coordinates(name, values) for name, values in axes.items()}
        each = len(points) // len(bases)
        return cls(coordinates, points, points[::each])


def _refuse_idle_axes(point: Scenario, axes: dict[str, list[Any]]) -> None:
    """An axis that cannot act would label equal numbers as if they differed."""
    trained = isinstance(point.detector, Model)
    frozen = trained and point.detector.is_frozen
    idle = {"train_snr_db": trained, "pd": frozen, "pfa": frozen or point.pd or point.own_boundary}
    for name in axes.keys() & idle.keys():
        if idle[name] and len(axes[name]) > 1:
            cause = "a trained model keeps" if name == "train_snr_db" else "something else fixes"
            raise ValueError(f"{name}: this axis has no effect, since {cause} what it would set")


def _bases(scenarios: Scenarios) -> tuple[list[Scenario], list[Any]]:
    if isinstance(scenarios, Scenario):
        return [scenarios], []
    given: Any = scenarios.values() if isinstance(scenarios, Mapping) else scenarios
    bases = list(given) if isinstance(given, Iterable) else []
    if not bases or not all(isinstance(base, Scenario) for base in bases):
        raise ValueError("scenario: must be a Scenario, or a list or dict of them")
    return bases, list(map(str, scenarios)) if isinstance(scenarios, Mapping) else list(
        range(len(bases))
    )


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


def _coordinates(name: str, values: list[Any]) -> list[Any]:
    if all(isinstance(value, Real) for value in values):
        if len(set(values)) < len(values):
            raise ValueError(f"{name}: the axis holds a value twice")
        return values
    seen: Counter[str] = Counter()
    labels = []
    for text in map(label, values):
        seen[text] += 1
        labels.append(text if seen[text] == 1 else f"{text} #{seen[text]}")
    return labels
