"""Which of several licensed channels to sense, and use, in each frame."""

from simulator.access.bandits import Bandit, Thompson
from simulator.access.hopping import Fixed, RoundRobin, Sequential
from simulator.access.myopic import Myopic
from simulator.access.protocols import Learner, Outcome, Policy
from simulator.core.protocols import Catalog

__all__ = [
    "CATALOG",
    "Bandit",
    "Fixed",
    "Learner",
    "Myopic",
    "Outcome",
    "Policy",
    "RoundRobin",
    "Sequential",
    "Thompson",
]

CATALOG: Catalog = {
    "fixed": Fixed,
    "round-robin": RoundRobin,
    "bandit": Bandit,
    "myopic": Myopic,
    "thompson": Thompson,
    "sequential": Sequential,
}
