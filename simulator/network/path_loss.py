"""How power falls with distance, in real units."""

from __future__ import annotations

import math
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from simulator.core.arrays import Real
from simulator.core.compiled import helper
from simulator.core.models import model
from simulator.core.protocols import Catalog
from simulator.core.validation import Number, Positive, checked

LIGHT_MPS = 299_792_458
_NEAREST_M = 1.0
_CARRIERS_HZ = (0.5e9, 100e9)


class Law(NamedTuple):
    """A loss in dB that is the highest of some lines a + b·lg d, with d in three dimensions."""

    lines: Real
    """Rows of (a, b)."""
    height_m: float
    """Of the transmitter over the users."""
    shadowing_db: float
    decorrelation_m: float


@helper
def loss_db_by(law: Law, range_m: Any) -> Any:
    """At distances along the ground."""
    decades = np.log(np.maximum(range_m**2 + law.height_m**2, _NEAREST_M**2)) / (2 * np.log(10))
    loss_db = law.lines[0, 0] + law.lines[0, 1] * decades
    for line in range(1, len(law.lines)):
        loss_db = np.maximum(loss_db, law.lines[line, 0] + law.lines[line, 1] * decades)
    return loss_db


class PathLoss:
    """The base of the models of path loss."""

    def law(self, carrier_hz: float) -> Law:
        """Its formula at one carrier."""
        raise NotImplementedError

    def loss_db(self, distance_m: ArrayLike, carrier_hz: float) -> Any:
        """The median loss at distances along the ground."""
        law = self.law(checked("carrier_hz", carrier_hz, Positive))
        return loss_db_by(law, np.asarray(distance_m, float))


@model(tag="network.FreeSpace")
class FreeSpace(PathLoss):
    """20·lg(4πd/λ), between antennas without gain, and with no shadowing.

    Example:
        >>> round(float(FreeSpace().loss_db(1000, carrier_hz=1e9)), 2)
        92.45
    """

    def law(self, carrier_hz: float) -> Law:
        line = [20 * math.log10(4 * math.pi * carrier_hz / LIGHT_MPS), 20]
        return Law(np.array([line]), 0.0, 0.0, 100.0)


@model(tag="network.Urban")
class _Urban(PathLoss):
    """What the models of 3GPP TR 38.901 have in common."""

    line_of_sight: bool = False
    transmitter_height_m: Annotated[Number, Field(gt=1)] = 25
    user_height_m: Annotated[Number, Field(ge=1.5, le=22.5)] = 1.5

    def law(self, carrier_hz: float) -> Law:
        if not _CARRIERS_HZ[0] <= carrier_hz <= _CARRIERS_HZ[1]:
            raise ValueError(
                f"carrier_hz: {type(self).__name__} holds from 0.5 to 100 GHz, not at "
                f"{carrier_hz:g} Hz"
            )
        height_m = float(self.transmitter_height_m - self.user_height_m)
        clearances = (self.transmitter_height_m - 1) * (self.user_height_m - 1)
        break_m = 4 * clearances * carrier_hz / LIGHT_MPS
        lines = self._lines(math.log10(carrier_hz / 1e9), math.log10(break_m**2 + height_m**2))
        spread = map(float, self._shadowing())
        return Law(np.array(lines[: 2 if self.line_of_sight else 3]), height_m, *spread)

    def _lines(self, lg_ghz: float, lg_break: float) -> list[tuple[float, float]]:
        """In sight before and after the break, and out of sight."""
        raise NotImplementedError

    def _shadowing(self) -> tuple[float, float]:
        raise NotImplementedError


@model(tag="network.UMa")
class UMa(_Urban):
    """The urban macrocell of 3GPP TR 38.901, for 0.5 to 100 GHz and 10 m to 5 km.

    Its shadowing is 4 dB over 37 m in sight, and 6 dB over 50 m out of it.

    Args:
        line_of_sight: Whether every user has one.
        transmitter_height_m: The height of the primary's antenna.
        user_height_m: That of the users'.

    Example:
        >>> UMa().loss_db([100, 1000], carrier_hz=3.5e9).round(2).tolist()
        [103.04, 141.67]
    """

    def _lines(self, lg_ghz: float, lg_break: float) -> list[tuple[float, float]]:
        return [
            (28 + 20 * lg_ghz, 22),
            (28 + 20 * lg_ghz - 9 * lg_break, 40),
            (13.54 + 20 * lg_ghz - 0.6 * (self.user_height_m - 1.5), 39.08),
        ]

    def _shadowing(self) -> tuple[float, float]:
        return (4, 37) if self.line_of_sight else (6, 50)


@model(tag="network.UMi")
class UMi(_Urban):
    """The street canyon of 3GPP TR 38.901, for 0.5 to 100 GHz and 10 m to 5 km.

    Its shadowing is 4 dB over 10 m in sight, and 7.82 dB over 13 m out of it.

    Args:
        line_of_sight: Whether every user has one.
        transmitter_height_m: The height of the primary's antenna.
        user_height_m: That of the users'.

    Example:
        >>> UMi(line_of_sight=True).loss_db([100, 1000], carrier_hz=3.5e9).round(2).tolist()
        [85.31, 119.15]
    """

    transmitter_height_m: Annotated[Number, Field(gt=1)] = 10

    def _lines(self, lg_ghz: float, lg_break: float) -> list[tuple[float, float]]:
        return [
            (32.4 + 20 * lg_ghz, 21),
            (32.4 + 20 * lg_ghz - 9.5 * lg_break, 40),
            (22.4 + 21.3 * lg_ghz - 0.3 * (self.user_height_m - 1.5), 35.3),
        ]

    def _shadowing(self) -> tuple[float, float]:
        return (4, 10) if self.line_of_sight else (7.82, 13)


@model(tag="network.AtCarrier")
class AtCarrier(PathLoss):
    """A model with the carrier of its scenario."""

    path_loss: PathLoss
    carrier_hz: Positive

    def law(self, carrier_hz: float = 0.0) -> Law:
        return self.path_loss.law(self.carrier_hz)


CATALOG: Catalog = {"free-space": FreeSpace, "uma": UMa, "umi": UMi}
