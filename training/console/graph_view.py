"""The neighbour graph: where each sensor is drawn, and which are joined. The page marks those in trouble."""

from collections.abc import Iterable
from functools import lru_cache
from itertools import chain, islice

import networkx as nx

from edge_runtime.agent.viewing.messages import SiteLayout
from training.console.json_forms import Json
from training.console.live_site import LiveSite
from training.report.neighbour_layout import neighbour_graph, positions
from training.report.short_names import short_names

_MOST_DRAWN = 400
_AROUND_THE_TROUBLE = 150
"""How many are drawn of a larger site."""


def graph(site: LiveSite, gateway: str, chosen: str) -> Json:
    alerted = sorted({name for alert in site.overheard.open_alerts(gateway).values() for name in alert.sensors})
    return graph_around(site.remote(gateway).glance()[0], [chosen, *alerted])


def graph_around(layout: SiteLayout, focus: Iterable[str]) -> Json:
    whole = neighbour_graph({sensor.name: sensor.neighbours for sensor in layout.sensors})
    whole.remove_nodes_from(list(nx.isolates(whole)))
    drawn = list(whole) if len(whole) <= _MOST_DRAWN else _nearest(whole, focus)
    links = tuple(sorted(tuple(sorted(link)) for link in whole.subgraph(drawn).edges))
    places = _places(tuple(sorted(drawn)), links)
    labels = short_names(sorted(drawn))
    return {"places": places, "labels": labels, "links": links, "left_out": len(whole) - len(drawn)}


def _nearest(whole: nx.Graph, names: Iterable[str]) -> list[str]:
    sources = [name for name in dict.fromkeys(names) if name in whole] or [next(iter(whole))]
    return list(islice(chain.from_iterable(nx.bfs_layers(whole, sources)), _AROUND_THE_TROUBLE))


@lru_cache(16)
def _places(names: tuple[str, ...], links: tuple[tuple[str, str], ...]) -> list[list[object]]:
    """A name, x and y each."""
    drawn = nx.Graph()
    drawn.add_nodes_from(names)
    drawn.add_edges_from(links)
    return [[name, *place] for name, place in positions(drawn).items()]
