"""When each sensor had a value."""

import numpy as np

from training.report.drawing import FLAGGED, LIMIT, MEASURED, Figure, Pen, Picture, named_axis
from training.report.health import BINS, MOST_READINGS, Health

_ROWS_A_FIGURE, _MOST_FIGURES = 40, 10


def picture(health: Health, pen: Pen) -> Picture:
    history, share = health.history, health.covered.mean(axis=0)
    order = np.argsort(share.round(3), kind="stable")[: _ROWS_A_FIGURE * _MOST_FIGURES]
    edges = pen.times(np.linspace(health.start, max(history.end, health.start + 10**6), BINS + 1).astype(np.int64))
    figures = []
    for first in range(0, len(order), _ROWS_A_FIGURE):
        rows = order[first : first + _ROWS_A_FIGURE]
        heatmap = {
            "type": "heatmap",
            "x": edges,
            "z": np.floor(100 * health.covered[:, rows].T + 1e-6).astype(int).tolist(),
            "zmin": 0,
            "zmax": 100,
            "colorscale": [[0, LIMIT], [0.6, FLAGGED], [0.95, "#c9c26a"], [1, MEASURED]],
            "opacity": 0.8,
            "showscale": False,
            "ygap": 4,
            "hovertemplate": "%{x}<br>a value %{z}% of the time<extra></extra>",
        }
        names = [f"{history.sensors[row].name}  {np.floor(100 * share[row] + 0.05):.0f}%" for row in rows]
        axes = {"yaxis": named_axis(names, autorange="reversed"), "xaxis": {"showgrid": False}}
        name = f"Sensors {first + 1} to {first + len(rows)}" if len(order) > _ROWS_A_FIGURE else ""
        figures.append(Figure(name, [heatmap], {"height": 60 + 20 * len(rows), **axes}))
    caption = "Green is time with a value, amber has gaps, and red has none. The worst come first."
    if len(order) < len(share):
        caption += f" Only the worst {len(order)} are drawn."
    if health.start > history.start:
        caption += f" This and the findings above cover the last {MOST_READINGS:,} readings."
    return Picture("Coverage and gaps", caption, figures)
