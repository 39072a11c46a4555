"""The few metrics that matter for a run's scenario, in words and with their units."""

from __future__ import annotations

import math
from collections.abc import Callable

from simulator.events.metrics import Metrics, Row
from simulator.scenario import Scenario

HEADINGS = ("Metric", "Value", "95 % interval", "With perfect sensing")


def _percent(share: float) -> str:
    return f"{100 * share:.1f} %" if not 0 < share < 0.01 else f"{100 * share:.2g} %"


def _time(seconds: float) -> str:
    return f"{1000 * seconds:.3g} ms" if seconds < 0.9995 else f"{seconds:,.2f} s"


def _number(value: float) -> str:
    return f"{value:.3g}"


_WORDS: dict[str, tuple[str, Callable[[float], str]]] = {
    "pd": ("Busy frames detected (Pd)", _percent),
    "pfa": ("False alarms in idle frames (Pfa)", _percent),
    "pd_overall": ("Pd, with undecided frames as busy", _percent),
    "pfa_overall": ("Pfa, with undecided frames as busy", _percent),
    "hole_utilization": ("Idle time put to use", _percent),
    "interference": ("Busy time interfered with", _percent),
    "detection_delay_s": ("Time to notice a primary's return", _time),
    "report_time_s": ("Time that reporting takes", _time),
    "throughput": ("Throughput (airtime over all time)", _percent),
    "fairness": ("Fairness (1 is equal shares)", _number),
    "collision_rate": ("Transmissions that collided", _percent),
    "packet_delay_s": ("Mean packet delay", _time),
    "packet_delay_p95_s": ("95th percentile of that delay", _time),
    "drop_rate": ("Packets dropped", _percent),
}


def in_words(metrics: Metrics, scenario: Scenario) -> list[Row]:
    """A row for each."""
    names = ["pd", "pfa"]
    if metrics.undecided_busy + metrics.undecided_idle:
        names += ["pd_overall", "pfa_overall"]
    names += ["hole_utilization", "interference"]
    if scenario.is_plain:
        names += ["detection_delay_s"]
    if metrics.report_time_s:
        names += ["report_time_s"]
    if scenario.channels > 1 or not scenario.is_plain:
        names += ["throughput"]
    if scenario.has_groups:
        names += ["fairness"]
    if metrics.collisions:
        names += ["collision_rate"]
    if scenario.demand:
        names += ["packet_delay_s", "packet_delay_p95_s", "drop_rate"]
    return [_row(metrics, name) for name in names]


def _row(metrics: Metrics, name: str) -> Row:
    words, with_unit = _WORDS[name]

    def text(suffix: str) -> str:
        value = getattr(metrics, name + suffix, math.nan)
        return "" if math.isnan(value) else with_unit(value)

    interval = f"{text('_low')} to {text('_high')}" if text("") and text("_low") else ""
    return Row(words, text("") or "nothing to count", interval, text("_perfect"))
