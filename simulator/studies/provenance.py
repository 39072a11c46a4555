"""What made a result, kept with it."""

from __future__ import annotations

import json
import platform
from functools import cache
from typing import Any

from simulator.scenario import Scenario

FORMAT = "coopsense-result"
VERSION = 1


@cache
def _versions() -> str:
    from importlib.metadata import version

    libraries = ("coopsense", "numpy", "scipy", "numba", "torch", "scikit-learn", "simpy")
    return json.dumps(
        {"python": platform.python_version(), **{name: version(name) for name in libraries}}
    )


def attributes(scenario: Scenario | list[Scenario], seed: int, **settings: Any) -> dict[str, Any]:
    """Attributes for a Dataset. netCDF takes no None, bool or dict, so most are JSON text."""
    swept = {name: "an axis" for name in settings.get("axes", ()) if name != "scenario"}
    described: Any
    if isinstance(scenario, list):
        described = [one.describe() | swept for one in scenario]
    else:
        described = scenario.describe() | swept
    return {
        "format": FORMAT,
        "format_version": VERSION,
        "scenario": json.dumps(described),
        "seed": int(seed) if seed < 2**63 else str(seed),
        "settings": json.dumps(settings),
        "versions": _versions(),
    }
