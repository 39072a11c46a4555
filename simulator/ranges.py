"""A value that is drawn anew for each decision."""

from numpy.random import Generator

from simulator.core.arrays import Real
from simulator.core.models import Number, model


@model
class Uniform:
    """Any value between `low` and `high`, as in `snr_db=Uniform(-18, -12)`."""

    low: Number
    high: Number

    def __post_init__(self) -> None:
        if self.low > self.high:
            raise ValueError(f"low: {self.low:g} lies above high, {self.high:g}")

    def draw(self, rng: Generator, trials: int) -> Real:
        return rng.uniform(self.low, self.high, trials)
