"""The event simulation at each point."""

from __future__ import annotations

from functools import partial
from typing import Any

from simulator.events.pooled import Runs
from simulator.events.totals import Totals
from simulator.learning.workers import Job, Workers
from simulator.studies.cases import Case, drops_differ, thresholds_among
from simulator.studies.runs import RunTask


def measure(
    points: list[list[list[Case]]], duration_s: float, target_pd: float, workers: Workers
) -> list[dict[str, Any]]:
    """The variables of each point, from its cases by repeat and drop."""
    totals: dict[Case, Totals] = {}

    def deliver(case: Case, place: int, value: Any) -> None:
        totals[case] = Totals(*value)

    def job(case: Case) -> Job:
        task = RunTask.of(case, duration_s, workers.device)
        return Job([workers.keys(task)], partial(_run, task), partial(deliver, case))

    jobs = [job(case) for cases in points for repeat in cases for case in repeat]
    workers.finish(jobs, len(jobs))
    return [_variables(cases, totals, target_pd) for cases in points]


def _run(task: RunTask, wanted: list[int]) -> list[Totals]:
    return [task.run(task.engine())]


def _variables(
    cases: list[list[Case]], totals: dict[Case, Totals], target_pd: float
) -> dict[str, Any]:
    runs = Runs(
        [[totals[case] for case in repeat] for repeat in cases],
        cases[0][0].setup.world,
        thresholds_among(cases),
        drops_differ(cases),
    )
    found = runs.metrics().as_dict()
    if len(cases) > 1:
        found |= {f"{name}_by_repeat": pool.by_repeat() for name, pool in runs.pools.items()}
    if len(cases[0]) > 1:
        found |= {f"{name}_by_drop": pool.by_drop() for name, pool in runs.pools.items()}
        found |= runs.pools["pd"].outage(target_pd).named("outage")
    return found
