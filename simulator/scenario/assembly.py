"""From a scenario to the specs of one drop: the setup of its run, and what to train for it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from simulator.core.arrays import Int, returned
from simulator.core.own import fresh_copy
from simulator.core.randomness import Streams
from simulator.detectors import format1
from simulator.detectors.reception import Reporting
from simulator.events.groups import Groups
from simulator.events.setup import Medium, Setup, Site
from simulator.learning.training import Request
from simulator.network.links import Link
from simulator.network.nearby import Nearby
from simulator.sampling.strength import SNR, Strength
from simulator.sampling.world import World
from simulator.scenario.definition import Scenario
from simulator.scenario.geography import Geography
from simulator.scenario.stand_ins import link_of

MAX_OWN_MEMORIES = 1000


class _Kind(NamedTuple):
    """The groups that share a model."""

    size: int
    link: Link
    members: tuple[int, ...] = ()
    """The users who report, if the model is one group's own."""


def in_any_drop(scenario: Scenario) -> Setup:
    """The setup of a plain scenario, before anyone has a place."""
    return Setup(scenario.world, scenario.reporting, scenario.schedule)


def request(scenario: Scenario, streams: Streams, setup: Setup, drop: int = 0) -> Request:
    """What training needs to know, for a plain scenario's run with that setup in that drop."""
    given = scenario.trained
    holds = bool(given and format1.holds_for(given.conditions, scenario, streams.seed, drop))
    if not scenario.train_under_attack:
        setup = _honest(setup)
    assert scenario.world.primary
    world = setup.world.at(scenario.world.primary) if scenario.places else setup.world
    training = (world, setup, scenario.target, scenario.train_snr_db, streams)
    return Request(scenario.untrained, given, *training, is_known_to_hold=holds)


def _honest(setup: Setup) -> Setup:
    reporting = Reporting(setup.reporting.faults)
    return replace(setup, world=setup.world.honest, reporting=reporting, senses_perfectly=False)


@dataclass(frozen=True)
class Assembly:
    scenario: Scenario
    seed: int
    drop: int = 0

    @cached_property
    def setup(self) -> Setup:
        """Everything of a run but its detector."""
        scenario = self.scenario
        geography = self._geography
        world = scenario.world
        if geography:
            world = world.at(self._strength(scenario.snr_db, 0))
        if scenario.impostor is not None:
            own_db = getattr(scenario.impostor, "snr_db", None)
            strength = self._strength(own_db, len(scenario.traffics))
            world = replace(world, impostor=scenario.impostor, impostor_strength=strength)
        return Setup(
            world,
            scenario.reporting,
            scenario.schedule,
            1 if scenario.has_groups else scenario.control.hops,
            Medium(scenario.mac, scenario.demand),
            self._sites(),
            self._groups[0] if scenario.has_groups else None,
            geography.users_m if geography else None,
            geography.motion if geography else None,
            scenario.perfect_sensing,
        )

    def requests(self, streams: Streams) -> list[Request]:
        """One for each kind of group."""
        scenario = self.scenario
        if scenario.is_plain:
            return [request(scenario, streams, self.setup, self.drop)]
        whole = _Kind(scenario.users, scenario.link)
        kinds = self._groups[1] if scenario.has_groups else {whole: scenario.stand_in}
        requests = []
        for kind, stand_in in kinds.items():
            plain = request(stand_in, streams, in_any_drop(stand_in))
            network = self._run_of(kind, stand_in)
            requests.append(
                replace(plain, network=network, is_known_to_hold=False) if network else plain
            )
        return requests

    @property
    def _learns_its_place(self) -> bool:
        """Whether a memory is trained on runs, in which each group hears something else."""
        scenario = self.scenario
        memory = scenario.untrained.memory
        is_uneven = bool(scenario.places) or isinstance(scenario.snr_db, tuple)
        return bool(memory and not memory.calibrates_itself and is_uneven)

    def _run_of(self, kind: _Kind, stand_in: Scenario) -> Setup | None:
        """The run of one such group, as if it were the only one."""
        if not self.scenario.untrained.memory:
            return None
        setup = _honest(self.setup)
        if not self.scenario.has_groups:
            return setup
        members = np.array(kind.members or range(kind.size))
        sites = [
            replace(site, world=_heard_by(members, site.world, stand_in)) for site in setup.sites
        ]
        return replace(
            setup,
            world=_heard_by(members, setup.world, stand_in),
            reporting=stand_in.reporting,
            own_sites=tuple(sites) if setup.own_sites else (),
            own_groups=None,
            users_m=None if setup.users_m is None else setup.users_m[members],
            motion=replace(setup.motion, members=members) if setup.motion else None,
        )

    @cached_property
    def _geography(self) -> Geography | None:
        return self.scenario.geography(self.seed, self.drop)

    def _strength(self, own_db: SNR | None, transmitter: int) -> Strength:
        snr_db = self.scenario.snr_db if own_db is None else own_db
        geography = self._geography
        if geography is None or geography.motion:
            return Strength(snr_db, drop=self.drop)
        return Strength(snr_db, gain_db=geography.drop(transmitter).gain_db, drop=self.drop)

    def _sites(self) -> tuple[Site, ...]:
        scenario = self.scenario
        sites = []
        levels = zip(scenario.primaries or (), scenario.primaries_snr_db, strict=True)
        for number, (primary, own_db) in enumerate(levels):
            way: Any = scenario.world.propagation
            way = way if primary.signal is None else replace(way, signal=primary.signal)
            strength = self._strength(own_db, number)
            site = Site(replace(scenario.world, propagation=way, primary=strength))
            if self._geography and primary.protected_m is not None:
                position_m = tuple(self._geography.terrain.transmitters_m[number].tolist())
                site = Site(site.world, position_m, primary.protected_m)
            sites.append(site)
        return tuple(sites)

    @cached_property
    def _groups(self) -> tuple[Groups, dict[_Kind, Scenario]]:
        """With the stand-in of each kind."""
        scenario = self.scenario
        of_user = self._formed()
        if self._learns_its_place and of_user.max() >= MAX_OWN_MEMORIES:
            raise ValueError(
                f"detector: {scenario.detector.label} is trained for each group's own place, so "
                f"the limit is {MAX_OWN_MEMORIES:,} groups"
            )
        range_m = getattr(scenario.cooperation, "range_m", 0.0)
        own, shared = self._neighbourhoods(range_m) if range_m else (self._kinds(of_user), [])
        kinds = sorted(dict.fromkeys([*filter(None, own), *shared]), key=lambda kind: kind.size)
        places: dict[Any, int] = {kind: place for place, kind in enumerate(kinds)}
        stand_in_for = cache(scenario.stand_in_for)
        stand_ins = {kind: stand_in_for(kind.size, kind.link) for kind in kinds}
        faults = tuple(one.control.faults for one in stand_ins.values())
        kind_of = np.array([places.get(kind, -1) for kind in own])
        return Groups(of_user, faults, kind_of, range_m), stand_ins

    def _formed(self) -> Int:
        users = self.scenario.users
        grouping: Any = fresh_copy("cooperation", self.scenario.cooperation)
        method = "cooperation: `groups`"
        positions_m = self._geography and self._geography.users_m.copy()
        of_user = returned(method, grouping.groups(users, positions_m), (users,), kinds="iu")
        _, of_user, sizes = np.unique(of_user, return_inverse=True, return_counts=True)
        most = 1 if getattr(grouping, "range_m", 0) else self.scenario.stand_in.users
        if sizes.max() > most:
            raise ValueError(f"{method} made a group of {sizes.max()}, where the most is {most}")
        return of_user

    def _kinds(self, of_user: Int) -> list[_Kind | None]:
        """That of each group."""
        each = np.split(np.argsort(of_user, kind="stable"), np.bincount(of_user).cumsum()[:-1])
        return [self._kind(members) for members in each]

    def _kind(self, members: Int) -> _Kind:
        own = tuple(members.tolist()) if self._learns_its_place else ()
        return _Kind(len(members), link_of(self.scenario.link, members), own)

    def _neighbourhoods(self, range_m: float) -> tuple[list[_Kind | None], list[_Kind]]:
        """Each user's own kind, if it has one, and one for each size that can occur."""
        scenario = self.scenario
        assert self._geography
        users_m = self._geography.users_m
        most = scenario.stand_in.users
        least = scenario.detector.base.features.least_users
        nearby = Nearby.along(users_m[None], range_m)
        members, sizes = nearby.neighbours(users_m, np.zeros(scenario.users, int), most)
        most = most if scenario.mobility else max(int(sizes.max()), least)
        own = [
            self._kind(row[:size]) if self._learns_its_place and size >= least else None
            for row, size in zip(members, sizes, strict=True)
        ]
        return own, [_Kind(size, scenario.link) for size in range(least, most + 1)]


def _heard_by(members: Int, world: World, stand_in: Scenario) -> World:
    """A world with those users alone."""
    assert world.propagation and world.primary
    snr_db = world.primary.snr_db
    snr_db = tuple(snr_db[user] for user in members) if isinstance(snr_db, tuple) else snr_db
    gain_db = np.broadcast_to(world.primary.gain_db, world.frontend.users)[members]
    way = replace(world.propagation, offsets=stand_in.receivers.offsets)
    heard = replace(world, frontend=stand_in.world.frontend, propagation=way)
    return heard.at(replace(world.primary, snr_db=snr_db, gain_db=gain_db))
