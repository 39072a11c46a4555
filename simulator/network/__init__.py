"""How reports travel: the control channel, who talks to whom, and users that fail."""

from simulator.core.protocols import Catalog
from simulator.network.cooperation import (
    CENTER,
    Averaging,
    Centralized,
    Consensus,
    Relayed,
    Routing,
)
from simulator.network.delivery import Reports
from simulator.network.grouping import Alone, Clusters, Grouping, Neighbours
from simulator.network.links import Failures, Link
from simulator.network.path_loss import FreeSpace, UMa, UMi

__all__ = [
    "CATALOG",
    "CENTER",
    "Alone",
    "Averaging",
    "Centralized",
    "Clusters",
    "Consensus",
    "Failures",
    "FreeSpace",
    "Grouping",
    "Link",
    "Neighbours",
    "Relayed",
    "Reports",
    "Routing",
    "UMa",
    "UMi",
]

CATALOG: Catalog = {
    "centralized": Centralized,
    "relayed": Relayed,
    "consensus": Consensus,
    "alone": Alone,
}
