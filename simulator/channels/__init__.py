"""How the primary's signal reaches each user. Every channel has mean power gain 1."""

from functools import partial

from simulator.channels.echoes import TDL, Multipath
from simulator.channels.flat import AWGN, LineOfSight, Nakagami, Rayleigh, Rician
from simulator.channels.protocols import Channel, FlatChannel, Timing
from simulator.core.protocols import Catalog

__all__ = [
    "AWGN",
    "CATALOG",
    "TDL",
    "Channel",
    "FlatChannel",
    "LineOfSight",
    "Multipath",
    "Nakagami",
    "Rayleigh",
    "Rician",
    "Timing",
]

CATALOG: Catalog = {
    "awgn": AWGN,
    "rayleigh": Rayleigh,
    "rician": Rician,
    "nakagami": Nakagami,
    "multipath": Multipath,
    "line-of-sight": LineOfSight,
    **{f"tdl-{profile.lower()}": partial(TDL, profile) for profile in ("A", "B", "C", "D", "E")},
}
