"""Hold a memory's target however the users hop or sleep.

A memory raises most of its false alarms just after busy frames. How often it meets those depends on
the policy, so no fixed threshold holds for all policies. The center therefore keeps an account: a
frame adds its verdict less the asked rate, weighted by the chance that the target applies to it.
The scores are moved until that account balances.

That chance comes from a hidden Markov filter on the frames so far. Its laws are tabulated on a
simulated run, as a threshold is, and it gives no evidence to the score.
"""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Callable

import numpy as np

from simulator.core.arrays import Bool, Real, Weights
from simulator.detectors.calibration import Target

type Step = Callable[[int, int, float], float]

_BIN_LEVELS = 1 / (1 + np.exp(-np.arange(-7, 7.1, 0.5)))
"""The quantiles that part the bins of evidence. They crowd in the tails, where thresholds lie."""
_LEAST_COUNT = 0.01
_BORROWED_FRAMES = 100
"""A channel's busy law starts from so many frames of all channels' law."""
_HALVING_EVENTS = 30
"""The gain halves in the time of about so many false alarms, or of misses if Pd is held."""
_MOST_EVENTS = 300
"""From there on it stays, so that a policy that changes late is still followed."""


def steering_from(
    evidence: Real, busy: Bool, target: Target, threshold: float, stayed: bool
) -> Weights:
    """What `steered` needs, from a run's evidence and states, both (channels, frames).

    `threshold` holds the target under some policy, which `stayed` on channel 0 throughout or not.
    """
    seen = ~np.isnan(evidence)
    of_idle = evidence[seen & ~busy]
    of_busy = evidence[seen & busy]
    quantiles = [np.quantile(values, _BIN_LEVELS) for values in (of_idle, of_busy) if len(values)]
    edges = np.unique(quantiles)
    idle_law = _law(of_idle, edges, _LEAST_COUNT)
    borrowed = _BORROWED_FRAMES * _law(of_busy, edges, _LEAST_COUNT)
    by_channel = zip(evidence, seen & busy, strict=True)
    busy_laws = np.array([_law(values[kept], edges, borrowed) for values, kept in by_channel])
    return {
        "edges": edges,
        "ratios": busy_laws / idle_law,
        "onsets": _leaving_chances(~busy),
        "endings": _leaving_chances(busy),
        "threshold": np.array(threshold),
        "stayed": np.array(stayed),
        "rate": np.array(target.rate),
        "holds_pd": np.array(target.is_busy),
    }


def steered(step: Step, steering: Weights, gain: float) -> Step:
    """That step, with its scores moved at first by `gain` for each verdict too many or too few."""
    threshold = float(steering["threshold"])
    holds_pd = bool(steering["holds_pd"])
    busy_chance = _filter(steering)
    book = _account(float(steering["rate"]), gain)
    offset = 0.0
    # Steering costs detections, and is needless while the users listen as in calibration.
    is_waiting = bool(steering["stayed"])
    next_frame = 0

    def steered_step(channel: int, frame: int, evidence: float) -> float:
        nonlocal offset, is_waiting, next_frame
        score = step(channel, frame, evidence) - offset
        is_waiting = is_waiting and channel == 0 and frame == next_frame
        next_frame = frame + 1
        if not (is_waiting or math.isnan(score)):
            chance = busy_chance(channel, frame, evidence)
            offset = book(score > threshold, chance if holds_pd else 1 - chance)
        return score

    return steered_step


def _filter(steering: Weights) -> Step:
    """A step that gives the chance that the channel is busy."""
    edges = steering["edges"].tolist()
    switching = steering["onsets"] + steering["endings"]
    steadies = (steering["onsets"] / switching).tolist()
    laws = list(zip(steadies, (1 - switching).tolist(), steering["ratios"].tolist(), strict=True))
    beliefs: dict[int, tuple[int, float]] = {}

    def busy_chance(channel: int, frame: int, evidence: float) -> float:
        # A frozen model may meet more channels than it knows.
        steady, persistence, ratios = laws[channel % len(laws)]
        then, belief = beliefs.get(channel, (frame, steady))
        prior = steady + (belief - steady) * persistence ** (frame - then)
        if_busy = prior * ratios[bisect_left(edges, evidence)]
        belief = if_busy / (if_busy + 1 - prior)
        beliefs[channel] = frame, belief
        return belief

    return busy_chance


def _account(rate: float, first_gain: float) -> Callable[[bool, float], float]:
    """A function that books a verdict with its weight, and returns the scores' next offset."""
    variance = rate * (1 - rate)
    events = 0.0
    surplus = 0.0
    offset = 0.0

    def book(says_busy: bool, weight: float) -> float:
        nonlocal events, surplus, offset
        # A restless offset costs detections, so the gain falls as the run goes on.
        gain = first_gain / (1 + events / _HALVING_EVENTS)
        if events < _MOST_EVENTS:
            events += weight * variance
        error = weight * (says_busy - rate)
        surplus += error
        # The second term pays back the surplus, as fast as it can without swinging.
        offset += gain * (error + weight * surplus * gain * variance / 4)
        return offset

    return book


def _law(values: Real, edges: Real, prior_counts: Real | float) -> Real:
    counts = prior_counts + np.bincount(np.searchsorted(edges, values), minlength=len(edges) + 1)
    return counts / counts.sum()


def _leaving_chances(is_in_state: Bool) -> Real:
    """Each channel's chance to leave that state from one frame to the next. It is never 0 or 1."""
    before = is_in_state[:, :-1]
    left = before & ~is_in_state[:, 1:]
    return (left.sum(axis=1) + 0.5) / (before.sum(axis=1) + 1)
