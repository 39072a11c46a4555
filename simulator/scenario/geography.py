"""Where everyone is in one drop, and what each transmitter's signal meets on its way."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from simulator.core.arrays import Real
from simulator.core.randomness import Streams
from simulator.events.setup import Motion
from simulator.mobility import Mobility
from simulator.network.places import Drop, Places, Point
from simulator.network.terrain import Terrain


@dataclass(frozen=True)
class Geography:
    """Shadowing is drawn at the users alone, unless it `is_mapped` over the whole plane."""

    places: Places
    users: int
    primaries_m: list[Point | None]
    impostor: Any
    mobility: Mobility | None
    carrier_hz: float
    is_mapped: bool
    seed: int
    number: int

    def drop(self, primary: int = 0) -> Drop:
        """At the start of a run, as to one primary. The number after the last is the impostor's."""
        if self.is_mapped:
            position_m = self.terrain.transmitters_m[primary]
            return Drop(self.users_m, position_m, self.terrain.gains_db(primary, self.users_m))
        if primary < len(self.primaries_m):
            return self._unmapped
        rng = Streams(self.seed).rng("impostor", self.number)
        return self.places.another_transmitter(rng, self._unmapped, self._impostor_m)

    @cached_property
    def users_m(self) -> Real:
        """Where the users start."""
        if self.motion:
            return self.motion.start()(np.zeros(1))[0]
        return np.array(self._dropped_m if self.is_mapped else self._unmapped.users_m, float)

    @cached_property
    def motion(self) -> Motion | None:
        if self.mobility is None:
            return None
        return Motion(self.mobility, self._dropped_m, self.terrain, self._streams)

    @cached_property
    def terrain(self) -> Terrain:
        given = [point or self.places.primary_m for point in self.primaries_m]
        given += [self._impostor_m] * (self.impostor is not None)
        scattered = self.places.scattered(self._streams.rng("transmitters"), (len(given),))
        points = [
            drawn if own is None else own for own, drawn in zip(given, scattered, strict=True)
        ]
        return Terrain(self.places, np.array(points, float), self.carrier_hz, self._streams)

    @property
    def _streams(self) -> Streams:
        return Streams(self.seed).child("drop", self.number)

    @property
    def _impostor_m(self) -> Point | None:
        return getattr(self.impostor, "position_m", None)

    @cached_property
    def _dropped_m(self) -> Real:
        users_m, _ = self.places.positions(self._streams.rng(), self.users, count=1)
        return users_m[0].astype(float)

    @cached_property
    def _unmapped(self) -> Drop:
        return self.places.drop(self._streams.rng(), self.users)
