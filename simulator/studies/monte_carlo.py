"""Independent busy and idle trials at each point, tallied in batches that add up."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from simulator.core.arrays import Int, count_true, ratio
from simulator.core.intervals import bounded_mean
from simulator.core.pooling import Pool, Sums
from simulator.detectors import Model
from simulator.detectors.calibration import LEVELS, Calibration
from simulator.detectors.reception import Reception, Reporting
from simulator.learning.workers import Job, Workers
from simulator.sampling.sampler import Sampler, trials_of
from simulator.studies.cases import Case, drops_differ, thresholds_among

_CHUNKS_IN_A_BATCH = 16
_LEAST_JOBS = 16
_MOST_SHARING = 128
"""Each tally that shares a draw holds some of its observations, so this bounds the memory."""


class Counts(NamedTuple):
    """Of one model's verdicts on some trials."""

    undecided: int = 0
    strict: int = 0
    """Busy verdicts at the strict end of the threshold's interval."""
    nominal: int = 0
    lenient: int = 0
    by_rank: Any = 0
    """The decided trials, by the first of `LEVELS` at which they would count as busy."""

    @classmethod
    def of(cls, model: Model, reception: Reception) -> Counts:
        evidence = model.scorer.assess(reception)
        verdicts = evidence.verdicts(partial(reception.streams.rng, "ties"))
        ranks = evidence.each(Calibration.ranks)
        decided = ranks[~np.isnan(ranks)].astype(int)
        return cls(
            len(ranks) - len(decided),
            count_true(verdicts.strict),
            count_true(verdicts.nominal),
            count_true(verdicts.lenient),
            np.bincount(decided, minlength=len(LEVELS) + 1),
        )

    @property
    def decided(self) -> int:
        return int(np.sum(self.by_rank))

    def plus(self, other: Counts) -> Counts:
        return Counts(*map(np.add, self, other, strict=True))

    def sums(self, overall: bool) -> Sums:
        """The rate of busy verdicts. Overall, an undecided trial is one of them."""
        extra = self.undecided if overall else 0
        trials = self.decided + extra
        least = self.strict + extra
        hits = self.nominal + extra
        most = self.lenient + extra
        return Sums([hits], [trials], least, most, trials, follows_drop=True)


@dataclass(eq=False)
class Tally:
    """One model on the busy or the idle trials of one repeat and drop."""

    key: str
    sampler: Sampler
    model: Model
    reporting: Reporting
    counts: Counts = field(default_factory=Counts)

    def is_precise(self, precision: float) -> bool:
        decided = self.counts.decided
        _, low, high = bounded_mean(ratio(self.counts.nominal, decided), decided)
        return not high - low > 2 * precision


Tallies = list[list[Tally]]
"""The tallies that one point pools for its Pd or its Pfa, by repeat and drop."""


def measure(
    points: list[list[list[Case]]],
    trials: int,
    precision: float | None,
    target_pd: float,
    workers: Workers,
) -> list[dict[str, Any]]:
    """The variables of each point, from its cases by repeat and drop."""
    rates: dict[Any, Tallies] = {}
    busy = [_shared_rate(rates, cases, True, workers) for cases in points]
    idle = [_shared_rate(rates, cases, False, workers) for cases in points]
    _tally(list(rates.values()), trials, precision, workers)
    return [_variables(*point, target_pd) for point in zip(points, busy, idle, strict=True)]


def _shared_rate(
    rates: dict[Any, Tallies], cases: list[list[Case]], busy: bool, workers: Workers
) -> Tallies:
    """Points with the same trials and model share a rate, as all SNRs share their Pfa."""
    rate = []
    for repeat in cases:
        tallies = (_new_tally(case, busy, workers) for case in repeat)
        # Drops have the same idle trials too, unless an impostor is on the air in them.
        rate.append(list({tally.key: tally for tally in tallies}.values()))
    return rates.setdefault(tuple(tally.key for repeat in rate for tally in repeat), rate)


def _new_tally(case: Case, busy: bool, workers: Workers) -> Tally:
    world = case.setup.world.when(busy)
    sampler = Sampler(
        world, case.model.base.needs, case.streams, device=workers.device, is_paired=True
    )
    reporting = case.setup.reporting
    return Tally(workers.keys(sampler, case.model, reporting), sampler, case.model, reporting)


def _tally(rates: list[Tallies], trials: int, precision: float | None, workers: Workers) -> None:
    """Run batches in growing rounds, until each rate is precise or has had its trials.

    All drops and repeats of a rate stop together, so that they weigh the same. Rounds do not
    depend on the workers, so neither does the trial at which a rate stops.
    """
    running = [[tally for repeat in rate for tally in repeat] for rate in rates]
    batches = range(1 if precision else trials)
    while running:
        _run_round([tally for rate in running for tally in rate], batches, trials, workers)
        running = [
            rate
            for rate in running
            if batches.stop * _batch_size(rate[0].sampler) < trials
            and not (precision and all(tally.is_precise(precision) for tally in rate))
        ]
        batches = range(batches.stop, batches.stop + 1 + batches.stop // 2)


def _batch_size(sampler: Sampler) -> int:
    return sampler.chunk * _CHUNKS_IN_A_BATCH


def _run_round(tallies: list[Tally], batches: range, trials: int, workers: Workers) -> None:
    """Tallies that differ only in their SNR or their detector share their draws."""
    sharing: dict[str, list[Tally]] = {}
    for tally in tallies:
        sharing.setdefault(workers.keys(tally.sampler.draws), []).append(tally)

    def batches_of(group: list[Tally]) -> range:
        needed = -(-trials // _batch_size(group[0].sampler))
        return range(batches.start, min(batches.stop, needed))

    groups = _split(list(sharing.values()), 1)
    if workers.jobs != 1:  # too few jobs would leave workers idle
        groups = _split(groups, -(-_LEAST_JOBS // sum(len(batches_of(x)) for x in groups)))
    jobs = (job for group in groups for job in _jobs(group, batches_of(group), trials, workers))
    workers.finish(jobs, sum(len(batches_of(group)) for group in groups))


def _split(groups: list[list[Tally]], least: int) -> list[list[Tally]]:
    """Each in at least so many pieces, if it can be. That changes no number."""
    pieces = []
    for group in groups:
        size = min(-(-len(group) // least), _MOST_SHARING)
        pieces += [group[start : start + size] for start in range(0, len(group), size)]
    return pieces


class Judge(NamedTuple):
    """What a worker needs of a tally."""

    sampler_key: str
    sampler: Sampler
    model: Model
    reporting: Reporting


def _jobs(tallies: list[Tally], batches: range, trials: int, workers: Workers) -> Iterator[Job]:
    def deliver(place: int, counts: list[Any]) -> None:
        tallies[place].counts = tallies[place].counts.plus(Counts(*counts))

    judges = [Judge(workers.keys(x.sampler), x.sampler, x.model, x.reporting) for x in tallies]
    batch_size = _batch_size(tallies[0].sampler)
    for batch in batches:
        size = min(batch_size, trials - batch * batch_size)
        keys = [f"{tally.key} {batch} {size}" for tally in tallies]
        yield Job(keys, partial(_count, judges, batch, size), deliver)


def _count(judges: list[Judge], batch: int, size: int, wanted: list[int]) -> list[Any]:
    """The counts of the wanted judges on one batch, as JSON."""
    totals = dict.fromkeys(wanted, Counts())
    reportings = {place: judges[place].reporting.fresh() for place in wanted}
    by_sampler: dict[str, list[int]] = {}
    for place in wanted:
        by_sampler.setdefault(judges[place].sampler_key, []).append(place)
    panels = list(by_sampler.values())
    samplers = [judges[places[0]].sampler.fresh() for places in panels]
    for panel, observation, streams in trials_of(samplers, size, batch * _CHUNKS_IN_A_BATCH):
        for place in panels[panel]:
            reception = reportings[place].of_trials(observation, streams)
            totals[place] = totals[place].plus(Counts.of(judges[place].model, reception))
    return [[np.asarray(value).tolist() for value in counts] for counts in totals.values()]


def _variables(
    cases: list[list[Case]], busy: Tallies, idle: Tallies, target_pd: float
) -> dict[str, Any]:
    found = _of_rate(cases, busy, "pd", "busy", "detections")
    found |= _of_rate(cases, idle, "pfa", "idle", "false_alarms")
    if len(cases[0]) > 1:
        pool = _pool(cases, busy)
        found["pd_by_drop"] = pool.by_drop()
        found |= pool.outage(target_pd).named("outage")
    first = cases[0][0]
    reporting = first.setup.reporting
    # Where votes are tied to the one local threshold in force, no curve can be traced.
    quantizer = first.model.scorer.sender.quantizer
    if quantizer.has_threshold and (
        reporting.reverses_votes or quantizer.fixed_threshold is not None
    ):
        found["roc_pd"] = found["roc_pfa"] = np.full(len(LEVELS), np.nan)
    found["auc"] = np.trapezoid(np.r_[0, found["roc_pd"], 1], np.r_[0, found["roc_pfa"], 1])
    found["accuracy"] = (found["pd_overall"] + 1 - found["pfa_overall"]) / 2
    return found


def _pool(cases: list[list[Case]], rate: Tallies, overall: bool = False) -> Pool:
    return Pool(
        [[tally.counts.sums(overall) for tally in repeat] for repeat in rate],
        thresholds_among(cases),
        rate[0][0].sampler.world.recorded_decisions,
        len(rate[0]) > 1 and drops_differ(cases),
    )


def _of_rate(
    cases: list[list[Case]], rate: Tallies, name: str, state: str, events: str
) -> dict[str, Any]:
    pool = _pool(cases, rate)
    total = Counts(*map(sum, zip(*(tally.counts for row in rate for tally in row), strict=True)))
    estimate = pool.estimate()
    overall = _pool(cases, rate, overall=True).estimate() if total.undecided else estimate
    by_rank: Int = total.by_rank
    found: dict[str, Any] = estimate.named(name) | overall.named(f"{name}_overall")
    found[events] = total.nominal
    found[f"{state}_trials"] = total.decided
    found[f"undecided_{state}"] = total.undecided
    found[f"independent_{state}"] = int(min(total.decided, pool.recorded))
    found[f"roc_{name}"] = np.cumsum(by_rank)[:-1] / (total.decided or np.nan)
    if len(rate) > 1:
        found[f"{name}_by_repeat"] = pool.by_repeat()
    return found
