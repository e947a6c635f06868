"""Where to draw each sensor of a neighbour graph, for the report and the console alike."""

from collections.abc import Mapping, Sequence

import networkx as nx

LINKS_EACH = 3
_MIDDLE = 0
"""No sensor's name."""


def neighbour_graph(neighbours: Mapping[str, Sequence[str]]) -> nx.Graph:
    return nx.Graph({sensor: list(others[:LINKS_EACH]) for sensor, others in neighbours.items()})


def positions(graph: nx.Graph) -> dict[str, list[float]]:
    """x and y, from -1 to 1. They are the same each time."""
    pulled = graph.copy()  # a weak pull to the middle keeps unconnected groups from flying apart
    pulled.add_weighted_edges_from((_MIDDLE, sensor, 0.25) for sensor in graph)
    placed = nx.spring_layout(pulled, k=2 / max(1, len(pulled)) ** 0.5, seed=0)
    return {sensor: placed[sensor].round(3).tolist() for sensor in graph}
