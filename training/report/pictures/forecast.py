"""The furthest forecast and its interval, against what then happened."""

from collections.abc import Iterator
from typing import cast

import numpy as np

from edge_runtime.tasks.forecast import Forecast
from edge_runtime.times import micros, spoken, to_instant
from training.report.drawing import MODEL, OTHER, Figure, Pen, Picture, broken, unit_axis
from training.report.pictures import Compared
from training.report.pictures.choosing import of_every_kind
from training.scoring.evaluation import Evaluation

_SENSORS = 24
_FORECASTS = 400


def pictures(compared: Compared, pen: Pen) -> Iterator[Picture]:
    subject = compared[0][1]
    sensors = subject.job.history.sensors
    given = {name for result in _recent(subject) for name in result.values}
    having = [index for index, sensor in enumerate(sensors) if sensor.name in given]
    limited = [index for index in having if (sensors[index].low, sensors[index].high) != (None, None)]
    chosen = list(dict.fromkeys([*limited[: _SENSORS // 2], *of_every_kind(sensors, having)]))[:_SENSORS]
    caption = "Each reading beside what was forecast for it as far ahead as the bundle looks. "
    caption += "About nine readings in ten should be inside the band."
    if len(chosen) < len(having):
        caption += f" {len(chosen)} of {len(having)} sensors are shown: some with limits, and some of each quantity."
    yield Picture("Forecasts", caption, [_figure(compared, index, pen) for index in chosen])


def _recent(evaluation: Evaluation) -> list[Forecast]:
    return [result for result in cast(list[Forecast], evaluation.results["forecast"]) if result.values][-_FORECASTS:]


def _figure(compared: Compared, index: int, pen: Pen) -> Figure:
    subject = compared[0][1]
    history = subject.job.history
    sensor = history.sensors[index]
    data = []
    for (name, evaluation), colour in zip(compared, (MODEL, OTHER), strict=False):
        own = [result for result in _recent(evaluation) if sensor.name in result.values]
        if not own:
            continue
        lead = len(own[0].values[sensor.name]) * evaluation.bundle.manifest.step
        time = np.array([to_instant(result.time) for result in own]) + micros(lead)
        paths = [[getattr(each, field)[sensor.name][-1] for each in own] for field in ("values", "low", "high")]
        usual_interval = np.median(np.diff(time)) if len(own) > 1 else 0  # the results may be a sample
        time, (value, low, high) = broken(time, np.array(paths, float), 2 * usual_interval)
        if evaluation is subject:
            data.append(pen.band("90% interval", time, low, high, colour))
        said = f"{name if len(compared) > 1 else 'Forecast'}, {spoken(lead)} before"
        data.append(pen.line(said, time, value, colour, 1.3))
    data.append(pen.readings("Measured", history.between(to_instant(_recent(subject)[0].time), history.end), index))
    return Figure(sensor.name, data, {"yaxis": unit_axis(sensor)})
