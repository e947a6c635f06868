"""The furthest forecast and its interval, against what then happened."""

from collections.abc import Iterator
from typing import cast

import numpy as np

from edge_runtime.tasks.forecast import Forecast
from edge_runtime.times import micros, spoken, to_instant
from training.report.drawing import MODEL, OTHER, Figure, Pen, Picture, unit_axis
from training.report.pictures import Compared

_SENSORS = 12
_FORECASTS = 400


def pictures(compared: Compared, pen: Pen) -> Iterator[Picture]:
    subject = compared[0][1]
    history = subject.job.history
    recent = cast(list[Forecast], subject.results["forecast"][-_FORECASTS:])
    given = {name for result in recent[::20] for name in result.values}
    having = [n for n, sensor in enumerate(history.sensors) if sensor.name in given]
    limited = [n for n in having if (history.sensors[n].low, history.sensors[n].high) != (None, None)]
    figures = []
    ahead = 0.0
    for index in list(dict.fromkeys(limited + having[:: 1 + len(having) // (_SENSORS + 1)]))[:_SENSORS]:
        sensor = history.sensors[index]
        start = to_instant(recent[0].time)
        data = []
        for (name, evaluation), colour in zip(compared, (MODEL, OTHER), strict=False):
            results = cast(list[Forecast], evaluation.results["forecast"][-_FORECASTS:])
            if not (own := [result for result in results if sensor.name in result.values]):
                continue
            lead = len(own[0].values[sensor.name]) * evaluation.bundle.manifest.step
            time = np.array([to_instant(result.time) for result in own]) + micros(lead)
            value, low, high = ([getattr(each, f)[sensor.name][-1] for each in own] for f in ("values", "low", "high"))
            if evaluation is subject:
                ahead = lead
                data.append(pen.band("90% interval", time, low, high, colour))
            said = f"{name if len(compared) > 1 else 'Forecast'}, {spoken(lead)} before"
            data.append(pen.line(said, time, value, colour, 1.3))
        data.append(pen.readings("Measured", history.between(start, history.end), index))
        figures.append(Figure(sensor.name, data, {"yaxis": unit_axis(sensor)}))
    caption = f"Each reading beside what was forecast for it {spoken(ahead)} before, the furthest that it looks. "
    yield Picture("Forecasts", caption + "About nine readings in ten should be inside the band.", figures)
