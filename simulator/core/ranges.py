"""A value that is drawn anew for each decision."""

from __future__ import annotations

from numpy.random import Generator

from simulator.core.arrays import Real
from simulator.core.models import model
from simulator.core.validation import Number


@model(tag="ranges.Uniform")
class Uniform:
    """A range from which each decision draws a value, with the same chance everywhere.

    Args:
        low: The least value, in the units of the field that it is given to.
        high: The greatest.

    Example:
        >>> import simulator as sim
        >>> sim.Scenario(snr_db=sim.Uniform(-18, -12))
        Scenario(snr_db=Uniform(low=-18, high=-12))
    """

    low: Number
    high: Number

    def __post_init__(self) -> None:
        if self.low > self.high:
            raise ValueError(f"low: {self.low:g} lies above high, {self.high:g}")

    def draw(self, rng: Generator, trials: int) -> Real:
        """One value for each trial, shape (trials,)."""
        return rng.uniform(self.low, self.high, trials)
