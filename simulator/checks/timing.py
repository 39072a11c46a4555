"""Probes of traffic and policies."""

from __future__ import annotations

import itertools
from contextlib import suppress
from typing import Any

from numpy.random import Generator

from simulator.checks.repeating import repeatable
from simulator.core.own import fresh_copy
from simulator.events.clock import checked_period
from simulator.events.tuning import OutOfChoices, tuned

_STEPS = 2048


def try_traffic(traffic: Any) -> list[tuple[bool, float]]:
    def first_periods(rng: Generator) -> list[tuple[bool, float]]:
        periods = fresh_copy("traffic", traffic).periods(rng)
        if not hasattr(periods, "__iter__"):
            raise ValueError(f"traffic: `periods` must yield periods, not return {periods!r:.60}")
        return list(map(checked_period, itertools.islice(periods, _STEPS)))

    return repeatable("traffic", first_periods)


def try_policy(policy: Any, channels: int) -> list[int]:
    def first_choices(rng: Generator) -> list[int]:
        verdicts: list[Any] = [None, *(rng.random(_STEPS) < 0.5).tolist()]
        choices = tuned(policy, rng, channels, handoff_frames=0)
        chosen = []
        with suppress(OutOfChoices):  # a short run may not need as many
            for verdict in verdicts:
                chosen.append(choices.send(verdict))
        return chosen

    return repeatable("policy", first_choices)
