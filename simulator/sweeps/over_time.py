"""The event simulation at each point."""

import dataclasses
from functools import partial
from typing import Any

import numpy as np

from simulator.core.intervals import Estimate, ratio_spread, share_below
from simulator.metrics import Metrics
from simulator.scenario import Scenario
from simulator.simulation import run_trained
from simulator.sweeps.cases import Case, Job, Workplace

_WEIGHTS = {"pd": "busy_frames", "pfa": "idle_frames", "detection_delay_s": "returns_noticed"}


def run_all(cases: list[Case], duration_s: float, place: Workplace) -> list[dict[str, Any]]:
    """The metrics of each case."""
    metrics: list[dict[str, Any]] = []
    fields = [field.name for field in dataclasses.fields(Scenario) if field.name != "detector"]

    def job(case: Case) -> Job:
        world = (getattr(case.scenario, name) for name in fields)
        key = place.identify(
            *world, case.model, case.seed, case.drop, float(duration_s), place.device
        )
        return Job(
            [key],
            partial(_run, case, duration_s, place.device),
            lambda _, value: metrics.append(value),
        )

    place.finish([job(case) for case in cases], len(cases))
    return metrics


def _run(case: Case, duration_s: float, device: str, wanted: list[int]) -> list[Any]:
    run = run_trained(case.scenario, case.model, duration_s, case.seed, case.drop, device)
    return [run.metrics.as_dict()]


def summarize(runs: np.ndarray, target_pd: float) -> dict[str, Any]:
    """A point's variables from its runs' metrics, (repeats, drops). Counts add up."""
    if runs.size == 1:
        return runs.item()
    table = {name: np.array([[run[name] for run in row] for row in runs]) for name in runs[0, 0]}
    found: dict[str, Any] = {}
    for field in dataclasses.fields(Metrics):
        name, values = field.name, table[field.name]
        if name.endswith(("_low", "_high")):
            continue
        if field.type is int:
            found[name] = values.sum()
            continue
        weights = np.where(np.isnan(values), 0, table[_WEIGHTS[name]] if name in _WEIGHTS else 1)
        parts = np.nan_to_num(values) * weights
        with np.errstate(invalid="ignore"):
            found[name] = parts.sum(axis=(0, 1)) / weights.sum(axis=(0, 1))
            if f"{name}_low" not in table:
                continue
            spreads = [
                ratio_spread(parts.sum(axis=axis), weights.sum(axis=axis)) for axis in (0, 1)
            ]
            # Repeats narrow a run's own interval, unless they all reuse one short recording.
            counted = (
                table["independent_idle"].sum() == table["idle_frames"].sum()
                and table["independent_busy"].sum() == table["busy_frames"].sum()
            )
            own = np.nan_to_num(table[f"{name}_high"] - table[f"{name}_low"]).mean() / 2
            floor = own / np.sqrt(len(runs)) if counted else own
            found |= (
                Estimate(found[name], np.nan, np.nan)
                .at_least(np.fmax.reduce([*spreads, floor]))
                .named(name)
            )
            for axis, suffix in ((1, "repeat"), (0, "drop")):
                if runs.shape[1 - axis] > 1:
                    found[f"{name}_by_{suffix}"] = parts.sum(axis=axis) / weights.sum(axis=axis)
    if "pd_by_drop" in found:
        found |= share_below(found["pd_by_drop"], target_pd).named("outage")
    return found
