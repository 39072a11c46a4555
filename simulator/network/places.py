"""Where the users and the primary stand, and what that does to each user's SNR."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Annotated, Any

import numpy as np
from numpy.random import Generator
from pydantic import PlainValidator

from simulator.core.arrays import Real
from simulator.core.models import model
from simulator.core.protocols import from_catalog
from simulator.core.validation import NonNegative, Number, Positive
from simulator.network.path_loss import CATALOG, AtCarrier, Law, PathLoss, loss_db_by
from simulator.setting import Setting

Point = tuple[Number, Number]
_USUAL = {"exponent": 3.0, "shadowing_db": 6.0, "decorrelation_m": 100.0}
"""Without a `path_loss`."""


def _usually(name: str) -> Any:
    return field(default=None, metadata={"usual": _USUAL[name]})


def _path_loss(value: Any) -> PathLoss | None:
    value = from_catalog(value, CATALOG)
    if not isinstance(value, PathLoss | None):
        raise ValueError(f"must be network.FreeSpace(), UMa() or UMi(), not {value!r:.60}")
    return value


@dataclass(frozen=True)
class Drop:
    """One draw of places and shadowing.

    Args:
        users_m: Where the users stand, (users, 2).
        primary_m: Where the transmitter stands, (2,).
        gain_db: What each user receives beyond the scenario's `snr_db`, (users,).
    """

    users_m: Real
    primary_m: Real
    gain_db: Real


@model(tag="places.Places")
class Places:
    """Path loss and correlated log-normal shadowing.

    At a distance d, a user's SNR is `snr_db` − 10·`exponent`·log₁₀(d/`reference_m`) + shadowing.

    Args:
        users_m: The users' (x, y) in metres. None scatters them over the square.
        primary_m: The primary's. None puts it anywhere in the square.
        area_m: The side of that square, which lies around the origin.
        reference_m: The distance at which the median SNR is `snr_db`.
        exponent: How fast power falls with distance. By default that is 3.
        shadowing_db: The standard deviation of the shadowing: by default 6, or the path loss's own.
        decorrelation_m: Two users' shadowing has correlation exp(−their distance / this). By
            default it is 100, or the path loss's own.
        path_loss: `network.FreeSpace()`, `UMa()` or `UMi()`, at the scenario's `carrier_hz`, in
            place of the exponent.

    Example:
        >>> places = Places(users_m=[(9000, 0)], primary_m=(-1000, 0), shadowing_db=0)
        >>> places.drop(np.random.default_rng(0), users=1).gain_db
        array([-30.])
    """

    users_m: tuple[Point, ...] | None = None
    primary_m: Point | None = (-1000, 0)
    area_m: Positive = 500
    reference_m: Positive = 1000
    exponent: NonNegative | None = _usually("exponent")
    shadowing_db: NonNegative | None = _usually("shadowing_db")
    decorrelation_m: Positive | None = _usually("decorrelation_m")
    path_loss: Annotated[PathLoss | None, PlainValidator(_path_loss)] = None

    def __post_init__(self) -> None:
        if not self.path_loss:
            vars(self).update({k: x for k, x in _USUAL.items() if getattr(self, k) is None})
        elif self.exponent is not None:
            raise ValueError("exponent: path_loss stands in its place, so leave it None")

    def at(self, carrier_hz: float) -> Places:
        """The same, with its path loss at a scenario's carrier."""
        if self.path_loss is None:
            return self
        return replace(self, path_loss=AtCarrier(self.path_loss, carrier_hz))

    @property
    def law(self) -> Law:
        """How its loss grows with distance, and its shadowing."""
        if isinstance(self.path_loss, AtCarrier):
            law = self.path_loss.law()
        elif self.exponent is None:
            raise ValueError("path_loss: it needs a carrier, so use places.at(carrier_hz)")
        else:
            law = Law(np.array([[0.0, 10 * self.exponent]]), 0.0, 0.0, 0.0)
        given = {"shadowing_db": self.shadowing_db, "decorrelation_m": self.decorrelation_m}
        own: Any = {name: float(value) for name, value in given.items() if value is not None}
        return law._replace(**own)

    @property
    def reference_loss_db(self) -> float:
        """The median loss at `reference_m`."""
        return float(loss_db_by(self.law, float(self.reference_m)))

    def require(self, setting: Setting) -> None:
        setting.require_one_each("users_m", self.users_m)

    def drop(self, rng: Generator, users: int) -> Drop:
        """Draw the places that are not given, and the shadowing."""
        drawn = self.drops(rng, users, count=1)
        return Drop(drawn.users_m[0], drawn.primary_m[0], drawn.gain_db[0])

    def drops(self, rng: Generator, users: int, count: int) -> Drop:
        """So many independent drops at once, on a leading axis."""
        users_m, primary_m = self.positions(rng, users, count)
        return Drop(users_m, primary_m, self._gain_db(rng, users_m, primary_m, count))

    def positions(self, rng: Generator, users: int, count: int) -> tuple[Real, Real]:
        """Those of the users and the primary in so many drops, or in one if they are given."""
        scattered = self.scattered(rng, (count, users + 1))
        users_m = scattered[:, 1:] if self.users_m is None else np.array([self.users_m])
        primary_m = scattered[:, 0] if self.primary_m is None else np.array([self.primary_m])
        return users_m, primary_m

    def another_transmitter(self, rng: Generator, drop: Drop, position_m: Point | None) -> Drop:
        """The same users, and a transmitter with a place and shadowing of its own."""
        place_m = self.scattered(rng, ()) if position_m is None else np.array(position_m)
        gain_db = self._gain_db(rng, drop.users_m[None], place_m[None], count=1)[0]
        return Drop(drop.users_m, place_m, gain_db)

    def scattered(self, rng: Generator, shape: tuple[int, ...]) -> Real:
        """Points anywhere in the square, with x and y on a last axis."""
        return self.area_m * (rng.random((*shape, 2)) - 0.5)

    def _gain_db(self, rng: Generator, users_m: Real, transmitter_m: Real, count: int) -> Real:
        range_m = np.linalg.norm(users_m - transmitter_m[:, None], axis=2)
        normals = rng.normal(size=(count, users_m.shape[1], 1))
        shadowing_db = self.law.shadowing_db * (self._mixing(users_m) @ normals)[..., 0]
        return shadowing_db + self.reference_loss_db - loss_db_by(self.law, range_m)

    def _mixing(self, users_m: Real) -> Real:
        """The matrix that turns independent normals into correlated ones, for each layout."""
        points = users_m @ np.array([1, 1j])
        correlation = np.abs(points[:, :, None] - points[:, None])
        correlation /= -self.law.decorrelation_m
        np.exp(correlation, out=correlation)
        np.einsum("duu->du", correlation)[:] += 1e-10  # lets two users stand on one spot
        return np.linalg.cholesky(correlation)
