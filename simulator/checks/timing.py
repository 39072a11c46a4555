"""Probes of the models that act over time."""

from __future__ import annotations

import itertools
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.random import Generator

from simulator.access import Outcome
from simulator.checks.repeating import repeatable
from simulator.core.own import fresh_copy
from simulator.core.validation import checked, naming
from simulator.events import tuning
from simulator.events.clock import checked_period
from simulator.events.packets import checked_arrivals
from simulator.events.schedule import Schedule
from simulator.events.setup import Motion
from simulator.mobility import Speed

_STEPS = 2048


def try_traffic(traffic: Any) -> list[tuple[bool, float]]:
    def first_periods(rng: Generator) -> list[tuple[bool, float]]:
        periods = fresh_copy("traffic", traffic).periods(rng)
        if not hasattr(periods, "__iter__"):
            raise ValueError(f"traffic: `periods` must yield periods, not return {periods!r:.60}")
        return list(map(checked_period, itertools.islice(periods, _STEPS)))

    return repeatable("traffic", first_periods)


def try_policy(policy: Any, schedule: Schedule) -> list[Any]:
    def first_choices(rng: Generator) -> list[Any]:
        verdicts = (rng.random(_STEPS) < 0.5).tolist()
        further: tuning.Further = {}
        choices = tuning.tuned(tuning.started(schedule, rng), schedule, 0, further)
        chosen: list[int] = []
        with suppress(tuning.OutOfChoices):  # a short run may not need as many
            channel = next(choices)
            for busy in verdicts:
                chosen += [channel, *further.pop(0, [])]
                sent_s = schedule.frame_s / 2 * (not busy and channel >= 0)
                outcome = Outcome(channel, not sent_s, sent_s, sent_s, int(bool(sent_s)), 0, 1)
                channel = choices.send(outcome if schedule.hears_outcomes else outcome.busy)
        return chosen

    chosen = repeatable("policy", first_choices)
    planned = tuning.plan(schedule, range(len(chosen))) if chosen else None
    if planned is not None and planned.tolist() != chosen:
        raise ValueError("policy: its `planned_channels` differs from its `choices`")
    return chosen


def try_mobility(mobility: Any, motion: Motion) -> Any:
    with naming("mobility"):
        checked("speed_mps", getattr(mobility, "speed_mps", None), Speed)
    return repeatable("mobility", lambda _: motion.start()(np.array([0.0, 0.1, 1, 10])))


def try_demand(demand: Any, users: int) -> Any:
    def first_packets(rng: Generator) -> Any:
        return checked_arrivals(fresh_copy("demand", demand), rng, users, 0.0, 1.0)

    return repeatable("demand", first_packets)
