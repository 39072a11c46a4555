import numpy as np

import simulator as sim

SMALL = sim.Scenario(users=3, samples=400, snr_db=-9, signal="gaussian", detector="energy")
SIGNIFICANCE = 1e-3


def tolerance(rate, *trials):
    """Four standard errors of a rate, with an independent error from each count of trials."""
    return 4 * np.sqrt(rate * (1 - rate) * sum(1 / count for count in trials))


def normal(rng, *shape):
    return (rng.standard_normal(shape) + 1j * rng.standard_normal(shape)) / np.sqrt(2)


def covers(result, name, value, widen=2):
    """Whether `value` is within the result's own 95 % interval, made `widen` times as wide."""
    found, low, high = (np.asarray(result[name + end]) for end in ("", "_low", "_high"))
    return np.all(
        (found - widen * (found - low) <= value) & (value <= found + widen * (high - found))
    )
