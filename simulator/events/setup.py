"""What a run depends on."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from simulator.channels.protocols import follows_motion
from simulator.core.arrays import Int, Real, returned
from simulator.core.cells import Cells
from simulator.core.models import tagged
from simulator.core.own import fresh_copy
from simulator.core.randomness import Streams
from simulator.demand import Demand
from simulator.detectors.observation import Need
from simulator.detectors.reception import Reporting
from simulator.events.groups import Groups
from simulator.events.schedule import Schedule
from simulator.mac import Mac, Scheduled
from simulator.mobility import Mobility, Positions
from simulator.network.terrain import Terrain
from simulator.sampling.world import World

_FLAT_CYCLES = 0.05
"""Over so many wavelengths, the fading's power keeps a correlation of 0.95."""


@tagged("events.Site")
@dataclass(frozen=True, eq=False)
class Site:
    """One transmitter in one drop."""

    world: World
    """With its signal and its strength. For moving users, the terrain's gain comes on top."""
    position_m: tuple[float, float] = (0.0, 0.0)
    protected_m: float = np.inf


@tagged("events.Motion")
@dataclass(frozen=True, eq=False)
class Motion:
    """The users' paths in one drop, and what they move over."""

    mobility: Mobility
    dropped_m: Real
    terrain: Terrain
    streams: Streams
    members: Int | None = None
    """If given, only these users' paths are wanted."""

    def start(self) -> Positions:
        """The paths from time 0 on, checked."""
        mobility = fresh_copy("mobility", self.mobility)
        area_m = self.terrain.places.area_m
        positions = mobility.start(self.streams.rng("paths"), self.dropped_m.copy(), area_m)
        if not callable(positions):
            raise ValueError(f"mobility: `start` must return a function, not {positions!r:.60}")

        def checked(times_s: Real) -> Real:
            shape = (len(times_s), *self.dropped_m.shape)
            found = returned("mobility: its positions", positions(times_s), shape, kinds="iuf")
            found = found if self.members is None else found[:, self.members]
            return np.require(found, float, ["C", "W"])

        return checked

    def cycles_in(self, seconds: float) -> float:
        """The wavelengths that a user covers."""
        return self.mobility.speed_mps * seconds / self.terrain.wavelength_m


@tagged("events.Medium")
@dataclass(frozen=True, eq=False)
class Medium:
    """What the users send, and how they share a channel."""

    mac: Mac = field(default_factory=Scheduled)
    demand: Demand | None = None


@tagged("events.Setup")
@dataclass(frozen=True, eq=False)
class Setup:
    """Everything of a run but its detector, its length and its random streams."""

    world: World
    reporting: Reporting
    """With several groups, its faults are those of the largest."""
    schedule: Schedule
    hops: Int | int = 1
    """How often each report of a group is sent."""
    medium: Medium = Medium()
    own_sites: tuple[Site, ...] = ()
    """Without them, every primary is the world's."""
    own_groups: Groups | None = None
    """Without them, all users are one group."""
    users_m: Real | None = None
    """Where the users start."""
    motion: Motion | None = None
    senses_perfectly: bool = False

    @cached_property
    def groups(self) -> Groups:
        return self.own_groups or Groups.one(self.reporting.faults)

    @cached_property
    def sites(self) -> tuple[Site, ...]:
        """The primaries, and last any impostor."""
        world = self.world
        sites = self.own_sites or (Site(world.honest),) * len(self.schedule.traffics)
        if not world.impostor:
            return sites
        return (*sites, Site(replace(world.honest, primary=world.impostor_strength)))

    @property
    def follows_motion(self) -> bool:
        """Whether fading is a function of where a user is."""
        assert self.world.propagation
        return bool(self.motion) and follows_motion(self.world.propagation.channel)

    @property
    def cycles_in_window(self) -> float:
        """The wavelengths over which fading changes in a window, or 0 if too few to count."""
        if not (self.motion and self.follows_motion):
            return 0
        cycles = self.motion.cycles_in(self.schedule.sensing_s)
        return cycles if cycles > _FLAT_CYCLES else 0

    @property
    def is_flat(self) -> bool:
        """Whether each user gets a window's waveform times one gain."""
        return self.world.is_flat and not self.cycles_in_window

    def representation(self, need: Need) -> Need:
        """What is drawn of each window: just what is needed, or else every sample."""
        groups = self.groups
        signals = self.schedule.most_on_a_channel if self.is_flat else groups.largest
        if isinstance(need, Cells) and not self.is_flat:
            return "samples"
        shares_noise = groups.overlap and isinstance(need, int)
        is_direct = self.world.frontend.draws_no_noise(need, groups.largest, signals)
        return need if is_direct and not shares_noise else "samples"
