"""One drop's maps: what each transmitter's signal meets on its way to any place."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from simulator.core.arrays import Complex, Int, Real
from simulator.core.compiled import helper, kernel, lean_kernel
from simulator.core.models import tagged
from simulator.core.randomness import Streams
from simulator.network import waves
from simulator.network.path_loss import LIGHT_MPS, Law, loss_db_by
from simulator.network.places import Places
from simulator.network.waves import value_at


class Maps(NamedTuple):
    """A terrain as kernels take it."""

    transmitters_m: Real
    shadowing: Real
    law: Law
    reference_loss_db: float


NO_MAPS = Maps(
    np.zeros((0, 2)), np.zeros((0, 4, 0), np.float32), Law(np.zeros((1, 2)), 0.0, 0.0, 1.0), 0.0
)


@tagged("network.Terrain")
@dataclass(frozen=True, eq=False)
class Terrain:
    places: Places
    transmitters_m: Real
    """The primaries, and last any impostor."""
    carrier_hz: float
    streams: Streams

    @property
    def wavelength_m(self) -> float:
        return LIGHT_MPS / self.carrier_hz

    @cached_property
    def maps(self) -> Maps:
        law = self.places.law
        rng = self.streams.rng("shadowing")
        fields = np.array([waves.shadowing(rng, law.decorrelation_m) for _ in self.transmitters_m])
        return Maps(self.transmitters_m, fields, law, self.places.reference_loss_db)

    @cached_property
    def _scatter(self) -> Real:
        rng = self.streams.rng("scatter")
        return np.array([waves.scatter(rng, self.wavelength_m) for _ in self.transmitters_m])

    def gains_db(self, transmitter: int, points_m: Real) -> Real:
        """Path loss and shadowing at the points, (..., 2)."""
        gains_db = np.empty(points_m.shape[:-1])
        flat_m = np.ascontiguousarray(points_m, float).reshape(-1, 2)
        _gains_db(self.maps, transmitter, flat_m, gains_db.reshape(-1))
        return gains_db

    def scatter(self, transmitters: Int, points_m: Real) -> Complex:
        """The sum of scattered waves from each row's transmitter at its points, (rows, ..., 2).

        It is 0 in a row whose transmitter is negative.
        """
        values = np.zeros(points_m.shape[:-1], complex)
        flat_m = np.ascontiguousarray(points_m).reshape(len(values), -1, 2)
        _scatter(self._scatter, transmitters.copy(), flat_m, values.reshape(len(values), -1))
        return values


@helper
def gain_db_at(maps: Maps, transmitter: int, east_m: float, north_m: float) -> float:
    across_m = east_m - maps.transmitters_m[transmitter, 0]
    along_m = north_m - maps.transmitters_m[transmitter, 1]
    loss_db = loss_db_by(maps.law, np.sqrt(across_m**2 + along_m**2)) - maps.reference_loss_db
    shadow = value_at(maps.shadowing, transmitter, east_m, north_m, 0.0)
    return maps.law.shadowing_db * shadow - loss_db


@lean_kernel
def _gains_db(maps: Maps, transmitter: int, points_m: Real, gains_db: Real) -> None:
    for point in range(len(points_m)):
        gains_db[point] = gain_db_at(maps, transmitter, points_m[point, 0], points_m[point, 1])


@kernel
def _scatter(tables: Real, transmitters: Int, points_m: Real, values: Complex) -> None:
    for row, transmitter in enumerate(transmitters):
        for point in range(points_m.shape[1] if transmitter >= 0 else 0):
            east_m = points_m[row, point, 0]
            north_m = points_m[row, point, 1]
            real = value_at(tables, transmitter, east_m, north_m, 0.0)
            imaginary = value_at(tables, transmitter, east_m, north_m, -0.25)
            values[row, point] = complex(real, imaginary)
