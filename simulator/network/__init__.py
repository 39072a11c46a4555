"""How reports travel: the control channel, who talks to whom, and users that fail."""

from simulator.network.cooperation import (
    CATALOG,
    CENTER,
    Averaging,
    Centralized,
    Consensus,
    Relayed,
    Routing,
)
from simulator.network.delivery import Reports
from simulator.network.links import Failures, Link

__all__ = [
    "CATALOG",
    "CENTER",
    "Averaging",
    "Centralized",
    "Consensus",
    "Failures",
    "Link",
    "Relayed",
    "Reports",
    "Routing",
]
