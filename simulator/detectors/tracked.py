"""A hidden Markov model of the primary, learned from a detector's own unlabelled scores.

An idle score's deflection is standard normal. A busy one's is a mixture of shifted normals, whose
shares are learned, so that fading is covered too. A frame tells only the cell that its deflection
lies in, and the cells of votes and of tied scores are wide.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from simulator.core.arrays import Real, Weights
from simulator.core.compiled import kernel
from simulator.core.models import model
from simulator.detectors.calibration import CELL_EDGES
from simulator.detectors.memory import Memory, Step, Trained, listed
from simulator.detectors.reception import Reception
from simulator.detectors.scoring import Scorer

_SHIFTS = np.array([0.3, 0.6, 1.0, 1.5, 2.0, 2.5, 3.0, 4.0, 5.5, 8.0])
_ROUNDS = 40
_STEERING_GAIN = 0.5


@model(tag="detectors.Tracked")
class Tracked(Memory):
    """Carries any detector's evidence from frame to frame, with a hidden Markov filter.

    The score is the log-odds that the channel is busy. The transition rates and the law of busy
    scores are learned by Baum–Welch from a run of the scenario, without labels. Where the users
    hop or sleep, the score is steered: a slowly moving offset holds the target under any policy.

    Args:
        detector: Any single-frame detector.

    Example:
        >>> import simulator as sim
        >>> scenario = sim.Scenario(detector=Tracked(sim.detectors.Energy()), snr_db=-18)
        >>> sim.simulate(scenario).metrics.pd > 0.98
        True
    """

    @property
    def steering_gain(self) -> float:
        return _STEERING_GAIN

    def evidence(self, scorer: Scorer, reception: Reception) -> Real:
        return scorer.cells(reception)

    def fit(self, evidence: Real) -> Weights:
        seen = ~np.isnan(evidence[..., 0])
        likelihoods = _likelihood_ratios(evidence[seen], np.eye(len(_SHIFTS)))
        shares = np.full(len(_SHIFTS), 1 / len(_SHIFTS))
        switching = np.array([0.02, 0.02])
        ratios = np.ones(seen.shape)
        busy = np.empty(seen.shape)
        for _ in range(_ROUNDS):
            ratios[seen] = likelihoods @ shares
            switches = np.ones(2)  # one of each as a prior, so that neither rate becomes 0
            _smooth(ratios, switching, busy, switches)
            frames = 2 + np.array([(1 - busy).sum(), busy.sum()])
            switching = np.minimum(switches / frames, 0.5)
            shares = shares * ((busy[seen] / ratios[seen]) @ likelihoods) + 1e-3
            shares /= shares.sum()
        return {"switching": switching, "shares": shares}

    def prepare(self, trained: Trained, reception: Reception) -> list[Any]:
        cells = self.evidence(trained.scorer, reception)
        decided = ~np.isnan(cells[:, 0])
        ratios = np.full((len(cells), 1), np.nan)
        ratios[decided] = _likelihood_ratios(cells[decided], trained.weights["shares"][:, None])
        return listed(np.log(ratios[:, 0]))

    def start(self, trained: Trained) -> Step:
        onset, ending = trained.weights["switching"].tolist()
        steady = onset / (onset + ending)
        persistence = 1 - onset - ending
        beliefs: dict[int, tuple[int, float]] = {}

        def step(channel: int, frame: int, log_ratio: float) -> float:
            then, belief = beliefs.get(channel, (frame, steady))
            prior = steady + (belief - steady) * persistence ** (frame - then)
            log_odds = math.log(prior / (1 - prior)) + log_ratio
            beliefs[channel] = frame, 1 / (1 + math.exp(-log_odds))
            return log_odds

        return step


def _likelihood_ratios(cells: Real, mixtures: Real) -> Real:
    """Each cell's chance when busy over that when idle, for mixtures (shifts, mixtures)."""
    from scipy.special import ndtr, ndtri

    upper, lower = cells.astype(int).T
    below_edge = ndtr(-ndtri(CELL_EDGES)[:, None] - _SHIFTS) @ mixtures
    busy_chance = np.maximum(below_edge[upper] - below_edge[lower], 1e-30)
    return busy_chance / (CELL_EDGES[lower] - CELL_EDGES[upper])[:, None]


@kernel
def _smooth(ratios: Real, switching: Real, busy: Real, switches: Real) -> None:
    """Fill in each frame's chance of being busy, and add up the expected onsets and endings."""
    onset = switching[0]
    ending = switching[1]
    for channel in range(len(ratios)):
        belief = onset / (onset + ending)
        for frame in range(ratios.shape[1]):
            prior = belief * (1 - ending) + (1 - belief) * onset
            belief = prior * ratios[channel, frame] / (prior * ratios[channel, frame] + 1 - prior)
            busy[channel, frame] = belief
        for frame in range(ratios.shape[1] - 2, -1, -1):
            filtered = busy[channel, frame]
            after = busy[channel, frame + 1]
            prior = filtered * (1 - ending) + (1 - filtered) * onset
            ended = filtered * ending * (1 - after) / (1 - prior)
            switches[0] += (1 - filtered) * onset * after / prior
            switches[1] += ended
            busy[channel, frame] = ended + filtered * (1 - ending) * after / prior
