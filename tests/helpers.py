import numpy as np
from scipy import stats

import simulator as sim

SMALL = sim.Scenario(users=3, samples=400, snr_db=-9, signal="gaussian", detector="energy")
SIGNIFICANCE = 1e-3
DEVIATIONS = 3.5
DIRECT, SAMPLED = 50_000, 4000
"""The trials that set a threshold, where they are drawn directly and where samples are."""


def tolerance(rate, *trials):
    """3.5 standard errors of a rate, with an independent error from each count of trials."""
    return DEVIATIONS * np.sqrt(rate * (1 - rate) * sum(1 / count for count in trials))


def normal(rng, *shape):
    return (rng.standard_normal(shape) + 1j * rng.standard_normal(shape)) / np.sqrt(2)


def values_of(result):
    return result.as_dict() if isinstance(result, sim.Metrics) else result


def variance(result, name, value, calibration=DIRECT, held=0.1):
    """Of a measured Pd or Pfa, from the sample sizes alone, and never from its own interval."""
    result, value = values_of(result), np.asarray(value)
    state = "busy" if name == "pd" else "idle"
    trials = np.asarray(result[f"{state}_trials" if "busy_trials" in result else f"{state}_frames"])
    # A threshold's error moves a rate in proportion to the density of its scores there.
    slope = stats.norm.pdf(stats.norm.ppf(value)) / stats.norm.pdf(stats.norm.ppf(held))
    return (value * (1 - value) + 1 / trials) / trials + slope**2 * held * (1 - held) / calibration


def agrees(result, name, value, calibration=DIRECT, held=0.1):
    """Whether a measured Pd or Pfa is `value`, with a threshold that was set to hold `held`."""
    error = np.asarray(values_of(result)[name]) - value
    return np.all(error**2 <= DEVIATIONS**2 * variance(result, name, value, calibration, held))


def agree(first, second, name, calibration=DIRECT, held=0.1):
    """Whether two measurements of a Pd or Pfa are of one value."""
    a, b = (np.asarray(values_of(result)[name]) for result in (first, second))
    both = sum(variance(result, name, (a + b) / 2, calibration, held) for result in (first, second))
    return np.all((a - b) ** 2 <= DEVIATIONS**2 * both)


def covers(result, name, value):
    """Whether `value` is within the result's own interval. Only tests of intervals use this."""
    result = values_of(result)
    return np.all((result[f"{name}_low"] <= value) & (value <= result[f"{name}_high"]))
