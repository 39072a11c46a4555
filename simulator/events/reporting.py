"""From a block's windows to what the centers receive of them."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from simulator.attacks import Falsifier
from simulator.core.arrays import Array, Bool, Real
from simulator.detectors.quantizers import Sender
from simulator.detectors.reception import Reception
from simulator.detectors.seats import ONE_GROUP, InGroups
from simulator.events.blocks import Block
from simulator.events.clock import TICKS_PER_S
from simulator.events.direct import DirectWindows
from simulator.events.groups import Rows
from simulator.events.sampled import SampledWindows, SignalWindows
from simulator.events.windows import Sources, Windows
from simulator.network.delivery import IDEAL, Delivery


def _way_to_draw(sources: Sources) -> type[Windows]:
    if sources.representation == "samples":
        return SampledWindows
    return DirectWindows if sources.setup.is_flat else SignalWindows


class Receptions:
    """For one look in each frame of a block."""

    def __init__(
        self, sources: Sources, block: Block, look: int, falsifiers: tuple[Falsifier, ...]
    ) -> None:
        self.windows = _way_to_draw(sources)(sources, block, look)
        self._setup = sources.setup
        self._block = block
        self._falsifiers = falsifiers
        self._streams = self.windows.streams
        self._deliveries: dict[int, Delivery] = {}
        self._calls = 0

    def of(self, rows: Rows) -> Reception:
        observation = self.windows.observe(rows)
        self._calls += 1
        streams = self._streams.child("reception", self._calls)
        if not self._falsifiers:
            return Reception(observation, self._delivery(rows), (), streams)
        trials = rows.trials
        seats = ONE_GROUP
        if len(self._setup.groups) > 1:
            trials, frames = np.unique(trials, return_inverse=True)
            seats = InGroups(frames, rows.members, len(self._setup.groups.of_user))
        start_s = self._block.starts[trials] / TICKS_PER_S
        return Reception(
            observation, self._delivery(rows), self._falsifiers, streams, start_s, seats
        )

    @cached_property
    def ties(self) -> Real:
        """A uniform number for each trial and group."""
        return self._streams.rng("ties").random(self._block.trials * len(self._setup.groups))

    def count(self, rows: Rows, reception: Reception, sender: Sender, entries: Array) -> None:
        """Write down what became of the reports. One that is never sent is not lost."""
        groups = self._setup.groups
        faults = groups.kinds[rows.kind]
        delivery = reception.delivery
        hops = self._setup.hops
        if groups.overlap:  # each user's own report is heard by all its neighbours at once
            hops = np.arange(faults.users) == 0
        if delivery is IDEAL and not sender.quantizer.censors:
            entries["reports"] = faults.users
            entries["sent"] = hops.sum() if isinstance(hops, np.ndarray) else hops * faults.users
            return
        up = self._up(rows)
        up = np.ones(rows.members.shape, bool) if up is None else up
        arrived = up if delivery.arrived is None else delivery.arrived
        entries["lost"] = delivery.lost
        if sender.quantizer.censors:
            silent = ~sender.send(reception).arrived
            entries["lost"] -= np.count_nonzero(silent & up & faults.on_time & ~arrived, axis=1)
            arrived = arrived & ~silent
            up = up & ~silent
        entries["reports"] = np.count_nonzero(arrived, axis=1)
        entries["sent"] = up @ np.broadcast_to(hops, faults.users).astype(float)
        entries["late"] = np.count_nonzero(up[:, ~faults.on_time], axis=1)

    def _up(self, rows: Rows) -> Bool | None:
        up = self._block.up
        return None if up is None else up[rows.trials[:, None], rows.members]

    def _delivery(self, rows: Rows) -> Delivery:
        groups = self._setup.groups
        faults = groups.kinds[rows.kind]
        if faults.is_ideal:
            return IDEAL
        if groups.overlap:
            return faults.draw(self._neighbours_rng, len(rows.trials), self._up(rows))
        if rows.kind not in self._deliveries:
            members = groups.members[groups.of_kind[rows.kind], : faults.users]
            up = self._block.up
            up = None if up is None else up[:, members].reshape(-1, faults.users)
            rng = self._streams.rng("link", rows.kind)
            self._deliveries[rows.kind] = faults.draw(rng, self._block.trials * len(members), up)
        return self._deliveries[rows.kind].rows(rows.draws)

    @cached_property
    def _neighbours_rng(self) -> np.random.Generator:
        return self._streams.rng("link")
