"""A hidden Markov model of the primary, learned from a detector's own unlabelled scores.

Scores come as deflections, which are standard normal when the channel is idle. When it is busy
they are a mixture of shifted normals, whose shares are learned, so that fading is covered too.
"""

import math

import numpy as np

from simulator.core.arrays import Real, Weights
from simulator.core.compiled import kernel

_SHIFTS = np.array([0.3, 0.6, 1.0, 1.5, 2.0, 2.5, 3.0, 3.5, 4.0])
_ROUNDS = 40


def fit(deflections: Real) -> Weights:
    """Baum-Welch on (channels, frames), with NaN where a channel was not sensed."""
    seen = ~np.isnan(deflections)
    components = _components(deflections[seen])
    shares, switching = np.full(len(_SHIFTS), 1 / len(_SHIFTS)), np.array([0.02, 0.02])
    ratios, busy = np.ones(deflections.shape), np.empty(deflections.shape)
    for _ in range(_ROUNDS):
        ratios[seen] = components @ shares
        switches = np.ones(2)  # one of each as a prior, so that neither rate becomes 0
        _smooth(ratios, switching, busy, switches)
        switching = np.minimum(switches / (2 + np.array([(1 - busy).sum(), busy.sum()])), 0.5)
        shares = shares * ((busy[seen] / ratios[seen]) @ components) + 1e-3
        shares /= shares.sum()
    return {"switching": switching, "shares": shares}


def log_ratios(rhythm: Weights, deflections: Real) -> Real:
    """The log-likelihood ratio of each frame."""
    return np.log(_components(deflections) @ rhythm["shares"])


class Filter:
    """The running log-odds that each channel is busy."""

    def __init__(self, rhythm: Weights) -> None:
        onset, ending = rhythm["switching"].tolist()
        self._steady, self._persistence = onset / (onset + ending), 1 - onset - ending
        self._beliefs: dict[int, tuple[int, float]] = {}

    def step(self, channel: int, frame: int, log_ratio: float) -> float:
        if math.isnan(log_ratio):
            return log_ratio
        then, belief = self._beliefs.get(channel, (frame, self._steady))
        prior = self._steady + (belief - self._steady) * self._persistence ** (frame - then)
        log_odds = math.log(prior / (1 - prior)) + log_ratio
        self._beliefs[channel] = frame, 1 / (1 + math.exp(-log_odds))
        return log_odds


def _components(deflections: Real) -> Real:
    return np.exp(deflections[:, None] * _SHIFTS - _SHIFTS**2 / 2)


@kernel
def _smooth(ratios: Real, switching: Real, busy: Real, switches: Real) -> None:
    """Fill in each frame's chance of being busy, and add up the expected onsets and endings."""
    onset, ending = switching[0], switching[1]
    for channel in range(len(ratios)):
        belief = onset / (onset + ending)
        for frame in range(ratios.shape[1]):
            prior = belief * (1 - ending) + (1 - belief) * onset
            belief = prior * ratios[channel, frame] / (prior * ratios[channel, frame] + 1 - prior)
            busy[channel, frame] = belief
        for frame in range(ratios.shape[1] - 2, -1, -1):
            filtered, after = busy[channel, frame], busy[channel, frame + 1]
            prior = filtered * (1 - ending) + (1 - filtered) * onset
            ended = filtered * ending * (1 - after) / (1 - prior)
            switches[0] += (1 - filtered) * onset * after / prior
            switches[1] += ended
            busy[channel, frame] = ended + filtered * (1 - ending) * after / prior
