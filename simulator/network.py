"""How reports travel: the control channel, who talks to whom, and users that fail."""

from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

from pydantic import Field, PlainValidator

from simulator.core.models import Catalog, Count, NonNegative, Positive, Share, model, suggest

if TYPE_CHECKING:
    import networkx as nx

CENTER = "center"
"""The fusion center's node in a graph. Users are the nodes 0 to users - 1."""

_SHAPES = ("line", "ring", "star", "grid", "complete")


@model
class Link:
    """The control channel, which users share by sending in turn. Faults apply to each hop."""

    loss: Share = 0
    bit_error_rate: Annotated[Share, Field(le=0.5)] = 0
    """Flips a vote. Any longer report carries a checksum, so that one bad bit loses it."""
    delay_s: NonNegative = 0
    rate_bps: Positive | None = None
    """None makes sending instant."""
    deadline_s: NonNegative | None = None
    """How long after sensing the center decides at the latest. None waits for every report."""


@model
class Failures:
    """Each user goes down and comes back on its own, after exponential times."""

    mean_up_s: Positive = 60
    mean_down_s: Positive = 10

    @property
    def availability(self) -> float:
        return self.mean_up_s / (self.mean_up_s + self.mean_down_s)


def _frozen_graph(graph: Any) -> Any:
    if isinstance(graph, str):
        if graph not in _SHAPES:
            raise ValueError(f"there is no shape named {graph!r}. {suggest(graph, _SHAPES)}")
        return graph
    try:
        edges = graph.edges() if hasattr(graph, "edges") else graph
        return tuple(tuple(n if n == CENTER else n.__index__() for n in (a, b)) for a, b in edges)
    except (TypeError, ValueError, AttributeError):
        raise ValueError(
            f"must be a shape's name, or a NetworkX graph on the users' numbers and {CENTER!r}"
        ) from None


Graph: TypeAlias = Annotated[Any, PlainValidator(_frozen_graph)]


def _build(graph: Any, users: int, with_center: bool) -> "nx.Graph":
    import networkx as nx

    built: nx.Graph = nx.empty_graph([*range(users), CENTER] if with_center else users)
    nodes = set(built)
    if graph == "grid":
        width = round(users**0.5)
        built.add_edges_from((n - 1, n) for n in range(users) if n % width)
        built.add_edges_from((n - width, n) for n in range(width, users))
    elif isinstance(graph, str):
        shapes = {"line": nx.path_graph, "ring": nx.cycle_graph, "star": nx.star_graph}
        built.update(shapes.get(graph, nx.complete_graph)(range(users)))
    else:
        built.add_edges_from(graph)
    if with_center and isinstance(graph, str):
        built.add_edge(CENTER, 0)
    built.remove_edges_from(list(nx.selfloop_edges(built)))
    if strangers := set(built) - nodes:
        raise ValueError(
            f"cooperation: the graph's node {strangers.pop()!r} is not one of the {users} users"
        )
    root = CENTER if with_center else 0
    if cut_off := nodes - nx.node_connected_component(built, root):
        raise ValueError(
            f"cooperation: the graph has no route from user {min(cut_off)} to {root!r}"
        )
    return built


@model
class Centralized:
    """Every user reports straight to the fusion center."""

    def layout(self, users: int) -> "nx.Graph":
        return _build([(CENTER, user) for user in range(users)], users, with_center=True)

    def routes(self, users: int) -> list[tuple[int, Any]]:
        """(user, next hop) in the order of sending."""
        return [(user, CENTER) for user in range(users)]


@model
class Relayed:
    """Reports take the shortest route to the center, nearest users first."""

    graph: Graph = "line"
    """A NetworkX graph, or line, ring, star, grid or complete with the center next to user 0."""

    def layout(self, users: int) -> "nx.Graph":
        return _build(self.graph, users, with_center=True)

    def routes(self, users: int) -> list[tuple[int, Any]]:
        import networkx as nx

        return [(user, nearer) for nearer, user in nx.bfs_edges(self.layout(users), CENTER)]


@model
class Consensus:
    """No center: neighbours average their reports, round after round, with Metropolis weights.

    The verdict is that of the first user who is up.
    """

    graph: Graph = "ring"
    rounds: Annotated[Count, Field(le=100_000)] = 20

    def layout(self, users: int) -> "nx.Graph":
        return _build(self.graph, users, with_center=False)


CATALOG: Catalog = {"centralized": Centralized, "relayed": Relayed, "consensus": Consensus}
