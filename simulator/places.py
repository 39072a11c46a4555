"""Where the users and the primary stand, and what that does to each user's SNR."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from simulator.core.arrays import Real
from simulator.core.models import NonNegative, Number, Positive, model

Point = tuple[Number, Number]
_NEAREST_M = 1.0


@dataclass(frozen=True)
class Drop:
    """One draw of places and shadowing."""

    users_m: Real
    primary_m: Real
    gain_db: Real
    """What each user receives beyond the scenario's `snr_db`."""


@model
class Places:
    """Path loss and correlated log-normal shadowing. `snr_db` is the median at `reference_m`."""

    users_m: tuple[Point, ...] | None = None
    """None scatters the users over a square of side `area_m` around the origin."""
    primary_m: Point | None = (-1000, 0)
    """None puts the primary anywhere in that square."""
    area_m: Positive = 500
    reference_m: Positive = 1000
    exponent: NonNegative = 3
    shadowing_db: NonNegative = 6
    """The standard deviation."""
    decorrelation_m: Positive = 100
    """Two users' shadowing has correlation exp(-distance / this)."""

    def drop(self, rng: Generator, users: int) -> Drop:
        scattered = self.area_m * (rng.random((users + 1, 2)) - 0.5)
        users_m = scattered[1:] if self.users_m is None else np.array(self.users_m)
        primary_m = scattered[0] if self.primary_m is None else np.array(self.primary_m)
        range_m = np.maximum(np.linalg.norm(users_m - primary_m, axis=1), _NEAREST_M)
        apart_m = np.linalg.norm(users_m[:, None] - users_m, axis=2)
        # The small diagonal lets two users stand on one spot.
        correlation = np.exp(-apart_m / self.decorrelation_m) + 1e-10 * np.eye(users)
        shadowing_db = self.shadowing_db * np.linalg.cholesky(correlation) @ rng.normal(size=users)
        path_loss_db = 10 * self.exponent * np.log10(range_m / self.reference_m)
        return Drop(users_m, primary_m, shadowing_db - path_loss_db)
