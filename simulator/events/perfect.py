"""The same run again, if every verdict had been right."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from simulator.core.randomness import Streams
from simulator.detectors.reception import Reporting
from simulator.events import tuning
from simulator.events.air import Air
from simulator.events.assessing import Assessor
from simulator.events.engine import Engine
from simulator.events.setup import Setup
from simulator.events.tally import Tally
from simulator.network.faults import RouteFaults
from simulator.sampling.strength import Strength
from simulator.sampling.world import World


def perfect_engine(setup: Setup, frames: int, streams: Streams, air: Air | None = None) -> Engine:
    """Of one group."""
    faultless = Reporting(RouteFaults.none(setup.world.frontend.users))
    perfect = replace(setup, reporting=faultless, senses_perfectly=True)
    return Engine(perfect, [], frames, streams, air=air)


def perfect_tally(real: Engine) -> Tally | None:
    """At least its airtime. None for several groups, where it would double a run's time."""
    if real.setup.own_groups:
        return None
    setup = _as_one_user(real.setup) if _are_alike(real) else real.setup
    engine = perfect_engine(setup, real.frames, real.streams, real.air)
    tally = Tally(engine.setup, engine.air, len(engine.ledger.batch_starts))
    if tuning.plan(setup.schedule, range(1)) is None:
        try:
            engine.run([tally])
        except tuning.OutOfChoices:
            return None
        return tally
    # No verdict changes what is sensed, so no frame has to wait for another.
    for block in engine.blocks():
        channels = tuning.plan(setup.schedule, block.frames)
        assert channels is not None
        truth = Assessor(engine.sensing, block, 0).truth(np.arange(len(channels)), channels)
        engine.ledger.open(block)
        engine.ledger.settle(0, channels, channels, truth.is_busy)
        tally.add_airtime(engine.ledger)
    return tally


def _are_alike(real: Engine) -> bool:
    """Whether the users together send just as one would."""
    medium = real.setup.medium
    shares_evenly = medium.mac.rules.takes_turns and not medium.mac.range_m
    return shares_evenly and not (medium.demand or real.air.has_ranges)


def _as_one_user(setup: Setup) -> Setup:
    world = World(replace(setup.world.frontend, users=1), setup.world.propagation, Strength(0))
    return Setup(world, setup.reporting, setup.schedule)
