"""Users who lie, and an impostor that plays the primary."""

from __future__ import annotations

from typing import Literal, Protocol, runtime_checkable

import numpy as np
from numpy.random import Generator

from simulator.core.arrays import Bool, Real, from_db
from simulator.core.models import model
from simulator.core.protocols import Catalog
from simulator.core.validation import Decibels, Index, Number, Positive, Share
from simulator.setting import Setting

__all__ = ["CATALOG", "Emulator", "Falsifier", "Impostor", "Liars", "PowerFalsifier"]


@runtime_checkable
class Falsifier(Protocol):
    """An attack on the reports. `claims` replaces votes.

    To act on any other report, it must be a `PowerFalsifier` too.
    The optional `indices` lists the attackers, also for `plot.network_map`. The optional
    `is_active(rng, trials, users, start_s)` returns a mask (trials, users), outside which reports
    stay honest. `start_s` has each frame's time in a run, and is None for independent trials.

    A call gets one or more frames of a run in order, or a batch of independent trials. With several
    licensed channels it may skip frames. Each run and each batch has a fresh copy of the attack.
    """

    def claims(self, rng: Generator, finds_busy: Bool) -> Bool:
        """What each user says, given what its own test finds. Both are (trials, users)."""


@runtime_checkable
class PowerFalsifier(Protocol):
    """A falsifier that also reaches reports other than votes, which are rescaled to its claims."""

    def claimed_powers(self, rng: Generator, powers: Real, finds_busy: Bool) -> Real:
        """The mean power that each user claims, given what it measured. All are (trials, users)."""


@runtime_checkable
class Impostor(Protocol):
    """An attack on the air: it sends the primary's kind of signal through its kind of channel.

    The attributes `snr_db` and `position_m` are optional, and mean what they do for `Emulator`.
    """

    def transmits(self, rng: Generator, trials: int) -> Bool:
        """Whether it is on the air in each window, if the primary is not. Shape (trials,)."""


@model(tag="attacks.Liars")
class Liars(Falsifier, PowerFalsifier):
    """Users who falsify their reports.

    A vote is replaced. Any other report is rescaled, so that it claims another power. Where a
    `Fused` report is not a power, a liar sends the highest or the lowest level instead.

    Args:
        users: Which users lie, counted from 0. A number means the first so many.
        says: "busy", "idle", or the "opposite" of what the liar finds.
        claim_db: How far above the nominal noise (busy) or below it (idle) a claimed power lies.
        probability: The chance that a liar lies in a frame. Each decides on its own.
        spells_s: (honest, lying) in seconds. A run starts with an honest spell, and all liars
            switch together. An independent trial falls at a random time.

    Example:
        >>> Liars(users=2).claims(np.random.default_rng(0), np.array([[True, False, True]]))
        array([[False,  True,  True]])
    """

    users: Index | tuple[Index, ...] = 1
    says: Literal["busy", "idle", "opposite"] = "opposite"
    claim_db: Positive = 3
    probability: Share = 1
    spells_s: tuple[Positive, Positive] | None = None

    @property
    def indices(self) -> list[int]:
        """The liars' numbers."""
        return list(self.users if isinstance(self.users, tuple) else range(self.users))

    def require(self, setting: Setting) -> None:
        if isinstance(self.users, int) and self.users > setting.users:
            raise ValueError(f"{self.users} liars cannot be among the {setting.users} users")
        last = max(self.indices, default=0)
        if last >= setting.users:
            raise ValueError(
                f"user {last} is not among the {setting.users} users, who count from 0"
            )

    def is_active(self, rng: Generator, trials: int, users: int, start_s: Real | None) -> Bool:
        """Whether each user would lie in each frame if it were a liar, (trials, users)."""
        active = np.ones((trials, users), bool)
        if self.probability < 1:
            active = rng.random((trials, users)) < self.probability
        if self.spells_s:
            cycle_s = sum(self.spells_s)
            phase_s = rng.uniform(0, cycle_s, trials) if start_s is None else start_s % cycle_s
            active &= phase_s[:, None] >= self.spells_s[0]
        return active

    def claims(self, rng: Generator, finds_busy: Bool) -> Bool:
        liars = self.indices
        said = finds_busy.copy()
        said[:, liars] = ~finds_busy[:, liars] if self.says == "opposite" else self.says == "busy"
        return said

    def claimed_powers(self, rng: Generator, powers: Real, finds_busy: Bool) -> Real:
        says_busy = self.claims(rng, finds_busy.copy())
        lies = says_busy != finds_busy  # a subclass may make others lie too
        lies[:, self.indices] = True
        return np.where(
            lies, np.where(says_busy, *from_db([self.claim_db, -self.claim_db])), powers
        )


@model(tag="attacks.Emulator")
class Emulator(Impostor):
    """Sends the primary's kind of signal through the same kind of channel while it is idle.

    Args:
        probability: The chance that it attacks a wholly idle window.
        snr_db: Its SNR at each user or, with places, the median at their `reference_m` from it.
            None takes the scenario's.
        position_m: With places, where it stands. None draws that in the users' square. Its
            shadowing is its own.

    Example:
        >>> Emulator(probability=1).transmits(np.random.default_rng(0), trials=2)
        array([ True,  True])
    """

    probability: Share = 0.5
    snr_db: Decibels | None = None
    position_m: tuple[Number, Number] | None = None

    def require(self, setting: Setting) -> None:
        setting.require_places("position_m", self.position_m)

    def transmits(self, rng: Generator, trials: int) -> Bool:
        return rng.random(trials) < self.probability


CATALOG: Catalog = {"liars": Liars, "emulator": Emulator}
