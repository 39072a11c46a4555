"""From an observation, through the network's faults, to the features of what arrived."""

from collections.abc import Iterator

import numpy as np

from simulator.attacks import Liars
from simulator.core.arrays import Array, Int, Real
from simulator.delivery import Delivery
from simulator.detectors.features import Features
from simulator.detectors.observation import Observation

_LIARS_DEFLECTION = 1.2816
"""A liar's own test of the channel has a false-alarm probability of 0.1."""


def reported(features: Features, observation: Observation, liars: Liars | None = None) -> Array:
    """Every user's report, as sent."""
    if liars:
        spread = np.sqrt((2 if observation.real else 1) / observation.samples)
        factors = liars.power_factors(observation.powers, 1 + _LIARS_DEFLECTION * spread)
        observation = observation.scaled(factors)
    report = features.report
    with np.errstate(divide="ignore", invalid="ignore"):
        return observation.shared(report, lambda: report(observation))


def by_count(
    features: Features, reports: Array, users: int, delivery: Delivery
) -> Iterator[tuple[int, Int | slice, Array]]:
    """(count, trials, their arrived reports) for each count that is enough to decide on."""
    if delivery.weights is not None:
        assert delivery.arrived is not None
        rows = np.flatnonzero(delivery.arrived.any(axis=1))
        if len(rows):
            yield (
                users,
                rows,
                np.einsum("tu,tu...->t...", delivery.weights[rows], reports[rows])[:, None],
            )
    elif delivery.arrived is None:
        yield users, slice(None), reports
    else:
        counts = delivery.arrived.sum(axis=1)
        for count in np.unique(counts[counts >= features.least_users]).tolist():
            rows = np.flatnonzero(counts == count)
            senders = np.nonzero(delivery.arrived[rows])[1].reshape(len(rows), count)
            yield count, rows, features.report.select(reports[rows], senders)


def extracted(features: Features, arrived: Array, reference: Array | None) -> Real:
    """The features of the arrived reports, which must all be finite."""
    with np.errstate(divide="ignore", invalid="ignore"):
        values = features(arrived, reference)
    if not np.isfinite(values).all():
        raise ValueError(
            "detector: a feature came out NaN or infinite. Look for a user whose samples are all "
            "zero, or for a model or function of your own that returns NaN"
        )
    return values
