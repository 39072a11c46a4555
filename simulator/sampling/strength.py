"""How strongly each user hears one transmitter, before fading."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from simulator.core.arrays import Real, from_db, to_db
from simulator.core.models import tagged
from simulator.core.protocols import declares
from simulator.core.randomness import Streams
from simulator.core.ranges import Uniform
from simulator.network.places import Places

type SNR = float | tuple[float, ...] | Uniform

HIGHEST_DB = 100
_CORRELATIONS_AT_ONCE = 2**21
_ONE_BY_ONE = 256


@tagged("sampling.Strength")
@dataclass(frozen=True, eq=False)
class Strength:
    """A user's SNR is `snr_db`, plus its `gain_db`, plus what `places` draw for the trial."""

    snr_db: SNR
    places: Places | None = None
    """If given, each trial is in a drop of its own."""
    gain_db: Real | float = 0.0
    drop: int = 0
    """The number of the drop that `gain_db` is from. Each drop has its own random streams."""
    keeps_mean: bool = False
    """Whether gains only set the users apart, so that their mean power is what `snr_db` says."""

    def spanning(self, span_db: Uniform) -> Strength:
        """For training: the same differences between the users, at a mean SNR from `span_db`."""
        own_db = np.array(self.snr_db if isinstance(self.snr_db, tuple) else [0.0])
        # Rounded, so that the same differences at another level share their training.
        differences_db = np.round(own_db - own_db.max(), 6) + 0.0
        gain_db = self.gain_db + (differences_db if differences_db.any() else 0.0)
        return replace(self, snr_db=span_db, gain_db=gain_db, keeps_mean=True)

    def distinct_drops(self, trials: int, users: int) -> int:
        """How many drops a batch gets. In a large network, one for each trial costs too much."""
        if not self.places:
            return trials
        if not declares(self.places, "drops", instead_of="drop"):
            return min(trials, _ONE_BY_ONE)
        if self.places.users_m:  # one layout, so one matrix of correlations serves them all
            return trials
        return min(trials, max(1, _CORRELATIONS_AT_ONCE // users**2))

    def amplitudes(self, streams: Streams, trials: int, users: int) -> Real:
        """√SNR, in a shape that broadcasts to (trials, users)."""
        gain_db = np.array(self.gain_db, ndmin=2)
        if self.places:
            gain_db = gain_db + self._place_gains_db(self.places, streams, trials, users)
        if self.keeps_mean:
            gain_db = gain_db - to_db(from_db(gain_db).mean(axis=1, keepdims=True))
        if isinstance(self.snr_db, Uniform):
            snr_db = self.snr_db.draw(streams.rng("snr"), trials)[:, None]
        else:
            snr_db = np.array(self.snr_db, ndmin=2)
        return np.sqrt(from_db(np.minimum(snr_db + gain_db, HIGHEST_DB)))

    def _place_gains_db(self, places: Places, streams: Streams, trials: int, users: int) -> Real:
        rng = streams.rng("places")
        count = self.distinct_drops(trials, users)
        if declares(places, "drops", instead_of="drop"):
            gains_db = places.drops(rng, users, count).gain_db
        else:
            gains_db = np.array([places.drop(rng, users).gain_db for _ in range(count)])
        return gains_db[np.arange(trials) % count]
