"""Which sensors each task judges a sensor by."""

from collections import Counter
from collections.abc import Iterator

from edge_runtime.bundle.bundle import Bundle
from training.report.drawing import COLOURS, QUIET, Figure, Picture, plain
from training.report.neighbour_layout import LINKS_EACH, neighbour_graph, positions
from training.report.short_names import short_names

_MOST_SENSORS = 200
_MOST_LABELLED = 40


def pictures(bundle: Bundle) -> Iterator[Picture]:
    manifest = bundle.manifest
    kinds = {sensor.name: sensor.quantity or sensor.kind for sensor in manifest.sensors}
    figures = [
        _figure(f"For {task}", entry.neighbours, kinds)
        for task, entry in manifest.tasks.items()
        if any(entry.neighbours.values())
    ]
    caption = f"A line joins each sensor to the {LINKS_EACH} that say most about it. Sensors that belong together "
    caption += "should sit together; one with no line is judged by its own past alone. Point at a dot for its name."
    if len(kinds) > _MOST_SENSORS:
        caption += f" Only the {_MOST_SENSORS} with the most lines are drawn; kith inspect lists them all."
    yield Picture("Neighbours", caption, figures)


def _figure(name: str, neighbours: dict[str, list[str]], kinds: dict[str, str]) -> Figure:
    whole = neighbour_graph(neighbours)
    kept = set(sorted(whole, key=lambda sensor: -whole.degree[sensor])[:_MOST_SENSORS])
    whole.remove_nodes_from([sensor for sensor in whole if sensor not in kept])
    at = positions(whole)
    middle = sum(x for x, _ in at.values()) / len(at)
    labels = dict(zip(whole, short_names(whole), strict=True))
    x, y = ([end for a, b in whole.edges for end in (at[a][axis], at[b][axis], None)] for axis in (0, 1))
    style = {"mode": "lines", "line": {"color": f"{QUIET}70", "width": 1}, "hoverinfo": "skip", "showlegend": False}
    data: list[dict[str, object]] = [{"x": x, "y": y, **style}]
    common = [kind for kind, _ in Counter(kinds[sensor] for sensor in whole).most_common(len(COLOURS) - 1)]
    for kind, colour in zip([*common, None], COLOURS, strict=False):
        members = [each for each in whole if kinds[each] == kind or (kind is None and kinds[each] not in common)]
        data.append(
            {
                "name": plain(kind or "other"),
                "x": [at[each][0] for each in members],
                "y": [at[each][1] for each in members],
                "mode": "markers+text" if len(whole) <= _MOST_LABELLED else "markers",
                "text": [plain(labels[each]) for each in members],
                "textposition": ["top left" if at[each][0] > middle else "top right" for each in members],
                "cliponaxis": False,
                "marker": {"color": colour, "size": 13 if len(whole) <= _MOST_LABELLED else 8},
                "hoverinfo": "text",
                "hovertext": [
                    "<br>".join([f"<b>{plain(each)}</b>", *map(plain, neighbours.get(each, [])[:8])])
                    for each in members
                ],
            }
        )
    hidden = {"visible": False}
    margin = {"l": 8, "r": 8, "t": 40, "b": 8}
    height = 300 if len(whole) <= 5 else 440
    return Figure(name, data, {"height": height, "xaxis": hidden, "yaxis": hidden, "margin": margin})
