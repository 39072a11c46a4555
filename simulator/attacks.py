"""Users who lie, and an impostor that plays the primary."""

from typing import Literal

import numpy as np

from simulator.core.arrays import Bool, Real, from_db
from simulator.core.models import Catalog, Decibels, Index, Positive, Share, model


@model
class Liars:
    """Users who falsify their reports.

    A vote is simply replaced. Any other report is rescaled, so that it claims a power
    `claim_db` above the nominal noise (busy) or below it (idle).
    """

    users: Index | tuple[Index, ...] = 1
    """Which users lie. A number means the first so many."""
    says: Literal["busy", "idle", "opposite"] = "opposite"
    claim_db: Positive = 3

    @property
    def indices(self) -> list[int]:
        return list(self.users if isinstance(self.users, tuple) else range(self.users))

    def claims(self, finds_busy: Bool) -> Bool:
        """What each user says, given what it finds. Shape (trials, users)."""
        said = finds_busy.copy()
        found = finds_busy[:, self.indices]
        said[:, self.indices] = ~found if self.says == "opposite" else self.says == "busy"
        return said

    def power_factors(self, powers: Real, local_threshold: float) -> Real:
        """By how much each user scales its measured power."""
        claimed = from_db(np.where(self.claims(powers > local_threshold), 1, -1) * self.claim_db)
        factors = np.ones(powers.shape)
        factors[:, self.indices] = (claimed / powers)[:, self.indices]
        return factors


@model
class Emulator:
    """Sends the primary's kind of signal through the same kind of channel while it is idle."""

    probability: Share = 0.5
    """The chance that it attacks a wholly idle window."""
    snr_db: Decibels | None = None
    """None matches the primary's SNR."""


CATALOG: Catalog = {"liars": Liars, "emulator": Emulator}
