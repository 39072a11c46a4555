"""Who talks to whom."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any, Protocol, runtime_checkable

import numpy as np
from pydantic import Field, PlainValidator

from simulator.core.arrays import Int, Real
from simulator.core.models import model
from simulator.core.protocols import overrides
from simulator.core.validation import Count, suggest

if TYPE_CHECKING:
    import networkx as nx

CENTER = "center"
"""The fusion center's node in a graph. Users are the nodes 0 to users - 1."""

MAX_LINKS = 500_000
_SHAPES = ("line", "ring", "star", "grid", "complete")


@runtime_checkable
class Routing(Protocol):
    """A way of cooperating in which each report travels to a fusion center."""

    def layout(self, users: int) -> nx.Graph:
        """Who can reach whom, as a graph on the users' numbers and `CENTER`."""

    def routes(self, users: int) -> list[tuple[int, Any]]:
        """Each (user, next hop), in the order of sending. A relay comes before those it serves."""


@runtime_checkable
class Averaging(Protocol):
    """A way of cooperating in which neighbours average their reports, for `rounds` rounds."""

    rounds: int

    def layout(self, users: int) -> nx.Graph:
        """Who can reach whom, as a graph on the users' numbers."""

    def exchanges(self, users: int) -> tuple[Int, Real]:
        """The pairs of neighbours, (pairs, 2), and the share of its gap that each pair closes."""


def _frozen_graph(graph: Any) -> Any:
    if isinstance(graph, str):
        if graph not in _SHAPES:
            raise ValueError(f"there is no shape named {graph!r}. {suggest(graph, _SHAPES)}")
        return graph
    try:
        edges = graph.edges() if hasattr(graph, "edges") else graph
        return tuple(tuple(n if n == CENTER else n.__index__() for n in (a, b)) for a, b in edges)
    except TypeError, ValueError, AttributeError:
        raise ValueError(
            f"must be a shape's name, or a NetworkX graph on the users' numbers and {CENTER!r}"
        ) from None


type Graph = Annotated[Any, PlainValidator(_frozen_graph)]


def _shape(name: str, users: int) -> Any:
    import networkx as nx

    if name == "grid":
        width = round(users**0.5)
        across = [(user - 1, user) for user in range(users) if user % width]
        return across + [(user - width, user) for user in range(width, users)]
    shapes = {"line": nx.path_graph, "ring": nx.cycle_graph, "star": nx.star_graph}
    return shapes.get(name, nx.complete_graph)(range(users)).edges


def _build(graph: Any, users: int, with_center: bool) -> nx.Graph:
    import networkx as nx

    links = users * (users - 1) // 2 if graph == "complete" else len(graph)
    if links > MAX_LINKS:
        raise ValueError(f"the graph has {links:,} links, and the limit is {MAX_LINKS:,}")
    built: nx.Graph = nx.empty_graph([*range(users), CENTER] if with_center else users)
    nodes = set(built)
    built.add_edges_from(_shape(graph, users) if isinstance(graph, str) else graph)
    if with_center and isinstance(graph, str):
        built.add_edge(CENTER, 0)
    built.remove_edges_from(list(nx.selfloop_edges(built)))
    if strangers := set(built) - nodes:
        raise ValueError(f"the graph's node {strangers.pop()!r} is not one of the {users} users")
    root = CENTER if with_center else 0
    if cut_off := nodes - nx.node_connected_component(built, root):
        raise ValueError(f"the graph has no route from user {min(cut_off)} to {root!r}")
    return built


def _shortest_routes(graph: nx.Graph) -> list[tuple[int, Any]]:
    import networkx as nx

    return [(user, nearer) for nearer, user in nx.bfs_edges(graph, CENTER)]


@model(tag="network.Centralized")
class Centralized(Routing):
    """Every user reports straight to the fusion center.

    Example:
        >>> Centralized().routes(users=2)
        [(0, 'center'), (1, 'center')]
    """

    def layout(self, users: int) -> nx.Graph:
        return _build([(CENTER, user) for user in range(users)], users, with_center=True)

    def routes(self, users: int) -> list[tuple[int, Any]]:
        if overrides(self, "layout", of=Centralized):
            return _shortest_routes(self.layout(users))
        return [(user, CENTER) for user in range(users)]


@model(tag="network.Relayed")
class Relayed(Routing):
    """Reports take the shortest route to the center, nearest users first.

    Each hop takes a turn and has the link's faults. A failed relay cuts off those behind it.

    Args:
        graph: A NetworkX graph on the users' numbers and `CENTER`, or "line", "ring", "star",
            "grid" or "complete", with the center next to user 0.

    Example:
        >>> Relayed("line").routes(users=3)
        [(0, 'center'), (1, 0), (2, 1)]
    """

    graph: Graph = "line"

    def layout(self, users: int) -> nx.Graph:
        return _build(self.graph, users, with_center=True)

    def routes(self, users: int) -> list[tuple[int, Any]]:
        return _shortest_routes(self.layout(users))


@model(tag="network.Consensus")
class Consensus(Averaging):
    """No center: neighbours average their reports, and the first user who is up decides.

    In each round, two neighbours close the share 1/(1 + the larger of their degrees) of their gap.

    Args:
        graph: A NetworkX graph on the users' numbers, or the name of a shape, as for `Relayed`.
        rounds: How often they exchange, unless the link's deadline comes first.

    Example:
        >>> pairs, weights = Consensus("star").exchanges(users=4)
        >>> pairs.tolist(), weights.tolist()
        ([[0, 1], [0, 2], [0, 3]], [0.25, 0.25, 0.25])
    """

    graph: Graph = "ring"
    rounds: Annotated[Count, Field(le=100_000)] = 20

    def layout(self, users: int) -> nx.Graph:
        return _build(self.graph, users, with_center=False)

    def exchanges(self, users: int) -> tuple[Int, Real]:
        pairs = np.array(self.layout(users).edges, int).reshape(-1, 2)
        degrees = np.bincount(pairs.ravel(), minlength=users)
        return pairs, 1 / (1 + degrees[pairs].max(axis=1))
