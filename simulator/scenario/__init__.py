"""A scenario: the world, the network and the detector, checked before any work."""

from simulator.scenario.definition import Scenario

__all__ = ["Scenario"]
