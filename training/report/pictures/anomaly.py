"""The anomaly score, and the alerts that it would have opened."""

from collections.abc import Iterator
from math import log10
from typing import cast

import numpy as np

from edge_runtime.tasks.anomaly import AnomalyResult
from edge_runtime.times import to_instant
from training.report.drawing import MODEL, OTHER, Figure, Json, Pen, Picture, highest_of_each_run, plain
from training.report.pictures import Compared

_MOST_SHADED = 300
_LINEAR_UP_TO = 5.0
_HIGHEST_SHOWN = 1000.0


def pictures(compared: Compared, pen: Pen) -> Iterator[Picture]:
    subject = compared[0][1]
    lines = []
    top = 1.0
    for (name, evaluation), colour in zip(compared, (MODEL, OTHER), strict=False):
        results = cast(list[AnomalyResult], evaluation.results["anomaly"])
        score = np.array([result.score for result in results], float)
        kept = highest_of_each_run(score)
        time = [to_instant(results[row].time) for row in kept]
        line = pen.line(name if len(compared) > 1 else "Score", time, score[kept], colour, 1.2)
        lines.append(line | {"hovertext": [plain(", ".join(results[row].sensors))[:120] for row in kept]})
        top = max(top, np.fmax.reduce(score, initial=0))
    end = subject.job.history.end
    alerts = [past for past in (*subject.already_open, *subject.alerts) if "anomaly" in past.alert.sources]
    spans = [(max(past.opened, subject.since), min(past.cleared, end)) for past in alerts]
    layout = {
        "shapes": [*pen.shading("Alert", spans[-_MOST_SHADED:]), pen.level("Threshold", 1)],
        "yaxis": _score_axis(float(top)),
        "showlegend": True,
    }
    caption = "How unusual the site was. From 1 it is in alarm. Point at a peak to see the sensors behind it."
    if top > _HIGHEST_SHOWN:
        caption += f" Peaks are cut off; the highest is {top:.3g}."
    yield Picture("Anomaly score", caption, [Figure("", lines, layout)] if subject.results["anomaly"] else [])


def _score_axis(top: float) -> Json:
    """Logarithmic where the peaks would flatten all that is near the threshold."""
    if top <= _LINEAR_UP_TO:
        return {"range": [0, 1.1 * top]}
    ticks = [0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000]
    return {"type": "log", "range": [-1, log10(1.3 * min(top, _HIGHEST_SHOWN))], "tickvals": ticks}
