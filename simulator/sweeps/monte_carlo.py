"""Independent busy and idle trials at each point, tallied in batches that add up."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from simulator import conditions
from simulator.attacks import Emulator
from simulator.core.arrays import Int, ratio
from simulator.core.intervals import detection_rate, ratio_spread, share_below, wilson
from simulator.core.randomness import Streams
from simulator.detectors import Model
from simulator.detectors.calibration import LEVELS, Calibration
from simulator.detectors.voting import Votes
from simulator.sampling import Sampler, independent_decisions
from simulator.scenario import Scenario
from simulator.sweeps.cases import Case, Job, Workplace

_CHUNKS_IN_A_BATCH = 16
# A tally is one array: undecided trials, busy verdicts at three thresholds, and trials by rank.
_UNDECIDED, _HITS, _RANKS = 0, slice(1, 4), slice(4, None)
_TALLY_SIZE = 4 + len(LEVELS) + 1


@dataclass
class Tally:
    """One model on one world's busy or idle trials. Many points may share it."""

    key: str
    model: Model
    scenario: Scenario
    counts: Int = field(default_factory=lambda: np.zeros(_TALLY_SIZE, np.int64))

    def is_precise(self, precision: float) -> bool:
        decided = self.counts[_RANKS].sum()
        _, low, high = wilson(ratio(self.counts[_HITS][1], decided), decided)
        return not high - low > 2 * precision


@dataclass
class World:
    """Draws that several detectors share."""

    sampler: Sampler
    tallies: dict[str, Tally] = field(default_factory=dict)

    @property
    def batch(self) -> int:
        return self.sampler.chunk * _CHUNKS_IN_A_BATCH


def tally_all(
    cases: list[Case], trials: int, precision: float | None, place: Workplace
) -> list[tuple[Int, Int]]:
    """The (busy, idle) counts of each case."""
    worlds: dict[str, World] = {}
    tallies = [[_enrol(worlds, case, busy, place) for busy in (True, False)] for case in cases]
    # Rounds do not depend on the workers, so neither does the trial at which a point stops.
    first, last = 0, 1 if precision else trials
    while rounds := [
        (world, range(first, min(last, -(-trials // world.batch))), active)
        for world in worlds.values()
        if first * world.batch < trials
        and (
            active := [
                t
                for t in world.tallies.values()
                if not (first and precision and t.is_precise(precision))
            ]
        )
    ]:
        jobs = (
            job
            for world, batches, active in rounds
            for job in _jobs(world, batches, active, trials)
        )
        place.finish(jobs, sum(len(batches) for _, batches, _ in rounds))
        first, last = last, last + 1 + last // 2
    return [(busy.counts, idle.counts) for busy, idle in tallies]


def _enrol(worlds: dict[str, World], case: Case, busy: bool, place: Workplace) -> Tally:
    scenario, need = case.scenario, case.scenario.needs
    emulated = isinstance(scenario.attack, Emulator)
    drawn = conditions.idle_world(scenario)
    if busy or emulated:
        drawn = [
            *conditions.busy_world(scenario),
            scenario.snr_db,
            case.drop,
            emulated and scenario.attack,
        ]
    sampler = Sampler(scenario, need, Streams(case.seed), busy, drop=case.drop, device=place.device)
    world_key = place.identify(*drawn, sampler.holds, sampler.chunk, busy, case.seed, place.device)
    world = worlds.setdefault(world_key, World(sampler))
    key = world_key + place.identify(case.model, scenario.liars, *conditions.faults(scenario))
    return world.tallies.setdefault(key, Tally(key, case.model, scenario))


def _jobs(world: World, batches: range, tallies: list[Tally], trials: int) -> Iterator[Job]:
    def deliver(place: int, counts: list[int]) -> None:
        tallies[place].counts += counts

    judges = [(tally.model, tally.scenario) for tally in tallies]
    for batch in batches:
        size = min(world.batch, trials - batch * world.batch)
        keys = [f"{tally.key} {batch} {size}" for tally in tallies]
        yield Job(keys, partial(_count, world.sampler, judges, batch, size), deliver)


def _count(
    sampler: Sampler, judges: list[tuple[Model, Scenario]], batch: int, size: int, wanted: list[int]
) -> list[Any]:
    tallies = np.zeros((len(wanted), _TALLY_SIZE), np.int64)
    for observation, streams in sampler.trials(size, batch * _CHUNKS_IN_A_BATCH):
        for tally, (model, scenario) in zip(
            tallies, (judges[place] for place in wanted), strict=True
        ):
            delivery = scenario.control.draw_independent(streams, len(observation))
            evidence = model.assess(observation, delivery, scenario.liars)
            ranks = evidence.each(Calibration.ranks)
            decided = ranks[~np.isnan(ranks)].astype(int)
            tally[_UNDECIDED] += len(ranks) - len(decided)
            tally[_HITS] += evidence.verdicts(partial(streams.rng, "ties")).sum(axis=1)
            tally[_RANKS] += np.bincount(decided, minlength=len(LEVELS) + 1)
    return tallies.tolist()


def summarize(scenario: Scenario, counts: Int, target_pd: float) -> dict[str, Any]:
    """A point's variables from its counts, (repeats, drops, busy and idle, tally)."""
    repeats, drops = counts.shape[:2]
    hits, decided = counts[..., _HITS], counts[..., _RANKS].sum(axis=-1)
    found: dict[str, Any] = {}
    for side, (rate, state, events) in enumerate(
        (("pd", "busy", "detections"), ("pfa", "idle", "false_alarms"))
    ):
        # Drops share their idle trials, unless an emulator is on the air in them.
        used = slice(None) if state == "busy" or isinstance(scenario.attack, Emulator) else slice(1)
        said, total, own = hits[:, used, side], decided[:, used, side], counts[:, used, side]
        spreads = [
            ratio_spread(said[..., 1].sum(axis=axis), total.sum(axis=axis)) for axis in (0, 1)
        ]
        independent = int(min(total.sum(), independent_decisions(scenario, state == "busy")))
        found |= detection_rate(
            said.sum(axis=(0, 1)), total.sum(), independent, np.fmax.reduce(spreads)
        ).named(rate)
        found |= {
            events: said[..., 1].sum(),
            f"{state}_trials": total.sum(),
            f"undecided_{state}": own[..., _UNDECIDED].sum(),
            f"independent_{state}": independent,
        }
        with np.errstate(invalid="ignore"):
            found[f"roc_{rate}"] = np.cumsum(own[..., _RANKS].sum(axis=(0, 1)))[:-1] / total.sum()
            if repeats > 1:
                found[f"{rate}_by_repeat"] = said[..., 1].sum(axis=1) / total.sum(axis=1)
            if drops > 1 and state == "busy":
                found["pd_by_drop"] = said[..., 1].sum(axis=0) / total.sum(axis=0)
                found |= share_below(found["pd_by_drop"], target_pd).named("outage")
    # A reversed vote is tied to the one local threshold in force, so no curve can be traced.
    if isinstance(scenario.detector.base.features, Votes) and (
        scenario.liars or np.any(scenario.control.flip)
    ):
        found["roc_pd"] = found["roc_pfa"] = np.full(len(LEVELS), np.nan)
    found["auc"] = np.trapezoid(np.r_[0, found["roc_pd"], 1], np.r_[0, found["roc_pfa"], 1])
    found["accuracy"] = (found["pd"] + 1 - found["pfa"]) / 2
    return found
