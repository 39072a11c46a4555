"""What the network does to one kind of report: its timetable, and draws of its faults."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from simulator.core.arrays import Bool, Int, Real
from simulator.core.randomness import Streams
from simulator.network import CENTER, Centralized, Consensus, Failures, Link, Relayed

_ROUNDING = 1 + 1e-9
_EXAMPLE_REPORTS = 2**20


@dataclass(frozen=True)
class Delivery:
    """The fate of each report in a batch, (trials, users). None stands for no fault."""

    arrived: Bool | None = None
    flipped: Bool | None = None
    weights: Real | None = None
    """Under consensus, each user's share in the deciding user's estimate."""
    lost: int = 0


class Network:
    """One scenario's control channel, for reports of `bits` each."""

    def __init__(
        self,
        users: int,
        bits: int,
        link: Link,
        cooperation: Centralized | Relayed | Consensus,
        failures: Failures | None,
    ) -> None:
        self.users, self.bits, self.failures = users, bits, failures
        self.averages = isinstance(cooperation, Consensus)
        self.hops, self.on_time = np.ones(users, int), np.ones(users, bool)
        self.relayed: list[tuple[int, int]] = []
        slot_s = bits / link.rate_bps if link.rate_bps else 0.0
        deadline_s = np.inf if link.deadline_s is None else link.deadline_s
        if isinstance(cooperation, Consensus):
            self._plan_rounds(cooperation, users * slot_s + link.delay_s, deadline_s)
        else:
            self._plan_routes(cooperation, slot_s, link.delay_s, deadline_s)
        hops = 1 if self.averages else self.hops
        intact = 1.0 if bits == 1 else (1 - link.bit_error_rate) ** bits
        self.survival = ((1 - link.loss) * intact) ** hops
        self.flip = (1 - (1 - 2 * link.bit_error_rate * (bits == 1)) ** hops) / 2
        self.lossy = bool(failures or np.any(self.survival < 1) or not self.on_time.all())
        self.is_faithful = not (self.lossy or self.averages or np.any(self.flip))

    def _plan_routes(
        self, cooperation: Centralized | Relayed, slot_s: float, delay_s: float, deadline_s: float
    ) -> None:
        routes = cooperation.routes(self.users)
        self.relayed = [(user, nearer) for user, nearer in routes if nearer != CENTER]
        for user, nearer in self.relayed:
            self.hops[user] += self.hops[nearer]
        order = [user for user, _ in routes]
        arrival_s = np.cumsum(self.hops[order]) * slot_s + self.hops[order] * delay_s
        self.on_time[order] = arrival_s <= deadline_s * _ROUNDING
        self.duration_s = float(min(arrival_s.max(), deadline_s))

    def _plan_rounds(self, consensus: Consensus, round_s: float, deadline_s: float) -> None:
        graph = consensus.layout(self.users)
        self.edges = np.array(graph.edges, int).reshape(-1, 2).T
        degrees = np.array([graph.degree[user] for user in range(self.users)])
        self.edge_weights = 1 / (1 + degrees[self.edges].max(axis=0))
        in_time = deadline_s * _ROUNDING / round_s if round_s else np.inf
        self.rounds = int(min(consensus.rounds, in_time))
        self.hops *= self.rounds
        self.duration_s = self.rounds * round_s

    @property
    def counts(self) -> range:
        """How many reports can arrive."""
        most = int(self.on_time.sum())
        sure = self.averages or not (self.failures or np.any(self.survival < 1))
        return range(most if sure else 0, most + 1)

    def draw_up(
        self, rng: Generator, trials: int, frame_s: float = np.inf, before: Bool | None = None
    ) -> Bool | None:
        """Who is working, in independent trials or in the frames that follow `before`."""
        if self.failures is None:
            return None
        fresh = rng.random((trials + 1, self.users)) < self.failures.availability
        if before is not None:
            fresh[0] = before
        # A two-state chain is one that redraws its state at the sum of its two rates.
        rate = 1 / self.failures.mean_up_s + 1 / self.failures.mean_down_s
        redrawn = rng.random((trials, self.users)) < -np.expm1(-rate * frame_s)
        latest = np.maximum.accumulate(redrawn * np.arange(1, trials + 1)[:, None])
        return np.take_along_axis(fresh, latest, axis=0)

    @property
    def favours_some(self) -> bool:
        """Whether some users' reports are likelier to arrive than others'."""
        return self.lossy and not (self.on_time.all() and (self.hops == self.hops[0]).all())

    def usual_senders(self, streams: Streams, counts: list[int]) -> dict[int, Int]:
        """For each count, examples of who sends when so many arrive: (examples, count)."""
        arrived = self.draw_independent(streams, _EXAMPLE_REPORTS // self.users).arrived
        assert arrived is not None
        totals, likeliest = arrived.sum(axis=1), np.argsort(-arrived.sum(axis=0), kind="stable")
        usual = {count: np.nonzero(arrived[totals == count])[1] for count in counts}
        # A count that never came up is so rare that the likeliest users will do.
        return {n: (x if len(x) else likeliest[:n]).reshape(-1, n) for n, x in usual.items()}

    def draw_independent(self, streams: Streams, trials: int) -> Delivery:
        if self.is_faithful:
            return Delivery()
        rng = streams.rng("link")
        return self.draw(rng, trials, self.draw_up(rng, trials))

    def draw(self, rng: Generator, trials: int, up: Bool | None) -> Delivery:
        shape = (trials, self.users)
        if self.averages:
            return self._average(rng, trials, np.ones(shape, bool) if up is None else up)
        flipped = rng.random(shape) < self.flip if np.any(self.flip) else None
        if not self.lossy:
            return Delivery(flipped=flipped)
        sent = np.ones(shape, bool) if up is None else up
        connected = sent.copy()
        for user, nearer in self.relayed:
            connected[:, user] &= connected[:, nearer]
        arrived = connected & self.on_time & (rng.random(shape) < self.survival)
        return Delivery(arrived, flipped, lost=int((sent & self.on_time).sum() - arrived.sum()))

    def _average(self, rng: Generator, trials: int, up: Bool) -> Delivery:
        """Each round's matrix is symmetric, so one user's weights diffuse as a report would."""
        from scipy.sparse import coo_array

        (a, b), lost = self.edges, 0
        alive = (up[:, a] & up[:, b]).T[:, : trials if self.lossy else 1]
        weights = np.zeros((self.users, alive.shape[1]))
        weights[up.argmax(axis=1)[: alive.shape[1]], np.arange(alive.shape[1])] = 1
        entries = (np.repeat([1.0, -1.0], len(a)), (np.append(a, b), np.tile(np.arange(len(a)), 2)))
        incidence = coo_array(entries, shape=(self.users, len(a))).tocsr()
        for _ in range(self.rounds):
            passed = alive & (rng.random(alive.shape) < self.survival) if self.lossy else alive
            weights += incidence @ (passed * self.edge_weights[:, None] * (weights[b] - weights[a]))
            lost += int(alive.sum() - passed.sum())
        return Delivery(up, weights=np.broadcast_to(weights.T, up.shape), lost=lost)
