"""When each sensor had a value."""

import numpy as np

from training.report.drawing import FLAGGED, LIMIT, MEASURED, Figure, Pen, Picture, plain
from training.report.health import Health
from training.report.short_names import short_names

_ROWS_A_FIGURE = 40
_MOST_FIGURES = 10
_LONGEST_NAME = 40


def picture(health: Health, pen: Pen) -> Picture:
    share = health.covered.mean(axis=0)
    order = np.argsort(share.round(3), kind="stable")[: _ROWS_A_FIGURE * _MOST_FIGURES]
    labels = short_names((health.sensors[row].sensor.name for row in order), _LONGEST_NAME)
    end = max(health.end, health.start + health.step)
    edges = pen.times(np.linspace(health.start, end, len(health.covered) + 1).astype(np.int64))
    figures = []
    for first in range(0, len(order), _ROWS_A_FIGURE):
        part = slice(first, first + _ROWS_A_FIGURE)
        rows = order[part]
        heatmap = {
            "type": "heatmap",
            "x": edges,
            "z": np.floor(100 * health.covered[:, rows].T + 1e-6).astype(int).tolist(),
            "zmin": 0,
            "zmax": 100,
            "colorscale": [[0, LIMIT], [0.6, FLAGGED], [0.95, "#c9c26a"], [1, MEASURED]],
            "opacity": 0.8,
            "showscale": False,
            "ygap": 20,
            "hovertemplate": "%{x}<br>a value %{z}% of the time<extra></extra>",
        }
        # Each name stands above its bar, which then has the whole width of a phone.
        place = {"xref": "paper", "x": 0, "xanchor": "left", "yshift": 13, "showarrow": False, "borderpad": 0}
        titles = [
            {"text": plain(f"{label}  {np.floor(100 * share[row] + 0.05):.0f}%"), "y": number, **place}
            for number, (label, row) in enumerate(zip(labels[part], rows, strict=True))
        ]
        axes = {"yaxis": {"visible": False, "range": [len(rows) - 0.5, -0.8]}, "xaxis": {"showgrid": False}}
        name = f"Sensors {first + 1} to {first + len(rows)}" if len(order) > _ROWS_A_FIGURE else ""
        figures.append(Figure(name, [heatmap], {"height": 70 + 30 * len(rows), "annotations": titles, **axes}))
    caption = "Green is time with a value, amber has gaps, and red has none. The worst come first."
    if len(order) < len(share):
        caption += f" Only the worst {len(order)} are drawn."
    return Picture("Coverage and gaps", caption, figures)
