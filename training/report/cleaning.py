"""The report of `kith clean`: each sensor before and after, and a picture of each flagged stretch."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from edge_runtime.data.history import History
from edge_runtime.data.readings import Readings
from edge_runtime.data.sensors import Sensor
from edge_runtime.times import SECOND, spoken
from training.clean.cleaning import Cleaning
from training.clean.flags import Flag
from training.clean.stretches import runs_of
from training.clean.summary import cautions, flag_counts, headline
from training.history.file import counted
from training.report.close_ups import CloseUp
from training.report.drawing import MEASURED, OTHER, Figure, Pen, Picture, unit_axis
from training.report.shell import write_page

MOST_STRETCHES = 1000
_MOST_SENSORS = 40
_MOST_DOUBTS = 100
_POINTS = 80
_OVERVIEW_POINTS = 500
_MARGIN_READINGS = 36
_NO_READINGS = [Flag.CODE.word, Flag.RANGE.word]
"""These are not drawn, as they would flatten all else."""


@dataclass(frozen=True)
class _CleanedSeries:
    """One sensor's rows of the table. A good reading's flag is empty."""

    sensor: Sensor
    time: NDArray[np.int64]
    raw: NDArray[np.float64]
    value: NDArray[np.float64]
    flag: NDArray

    def stretches(self) -> list[slice]:
        """The runs of flagged rows that are more than a gap."""
        return [run for run in runs_of(self.flag != "") if (self.flag[run] != Flag.GAP.word).any()]


def write_cleaning_report(path: Path, name: str, cleaning: Cleaning) -> None:
    pen = Pen(cleaning.timezone)
    found = [(series, rows) for series in _flagged_series(cleaning) for rows in series.stretches()]
    longest = sorted(found, key=lambda pair: pair[1].start - pair[1].stop)[:MOST_STRETCHES]
    longest.sort(key=lambda pair: pair[0].time[pair[1].start])
    shown = {series.sensor.name: series for series, _ in longest}
    overviews = [_overview(shown[sensor], pen) for sensor in sorted(shown)[:_MOST_SENSORS]]
    caption = "Where only one line shows, nothing was changed. Error codes and impossible values are not drawn."
    header, counts = flag_counts(cleaning)
    history = cleaning.repair.loaded.history
    write_page(
        path,
        "cleaning.html",
        [Picture("Before and after", caption, overviews)] if overviews else [],
        [_close_up(series, rows, pen) for series, rows in longest],
        name=name,
        span=(pen.minute(history.start), pen.minute(history.end)),
        timezone=cleaning.timezone,
        headline=headline(cleaning),
        cautions=list(cautions(cleaning, _MOST_DOUBTS)),
        header=header,
        counts=counts,
        stretches=len(found),
    )


def _flagged_series(cleaning: Cleaning) -> Iterator[_CleanedSeries]:
    sensors = {sensor.name: sensor for sensor in cleaning.repair.loaded.history.sensors}
    flagged = cleaning.table.filter(pl.col("flag").is_not_null().any().over("sensor"))
    for (name,), own in flagged.partition_by("sensor", as_dict=True).items():
        time = own["time"].dt.epoch("us").to_numpy()
        flag = own["flag"].fill_null("").to_numpy()
        yield _CleanedSeries(sensors[name], time, own["raw"].to_numpy(), own["value"].to_numpy(), flag)


def _overview(series: _CleanedSeries, pen: Pen) -> Figure:
    return _figure(series, slice(None), _OVERVIEW_POINTS, pen, {})


def _close_up(series: _CleanedSeries, rows: slice, pen: Pen) -> CloseUp:
    count = rows.stop - rows.start
    margin = max(_MARGIN_READINGS, count // 2)
    first = int(series.time[rows.start])
    last = int(series.time[rows.stop - 1])
    layout = {"height": 240, "shapes": pen.shading("Flagged", [(first, last)])}
    figure = _figure(series, slice(max(0, rows.start - margin), rows.stop + margin), _POINTS, pen, layout)
    words = ", ".join(dict.fromkeys(series.flag[rows]))
    length = counted(count, "reading") + (f" · {spoken((last - first) / SECOND)}" if count > 1 else "")
    replaced = "was left empty" if np.isnan(series.value[rows]).all() else f"now has {_range(series.value[rows])}"
    text = f"{series.sensor.name} read {_range(series.raw[rows])}, and {replaced}."
    return CloseUp(pen.minute(first), length, words, "warning", text, [figure])


def _range(values: NDArray) -> str:
    ends = f"{np.nanmin(values):.5g}", f"{np.nanmax(values):.5g}"
    return " to ".join(dict.fromkeys(ends))


def _figure(series: _CleanedSeries, rows: slice, points: int, pen: Pen, layout: dict[str, object]) -> Figure:
    time = series.time[rows]
    raw = np.where(np.isin(series.flag[rows], _NO_READINGS), np.nan, series.raw[rows])
    lines = [
        pen.readings(name, History((series.sensor,), Readings.of(time, np.zeros(len(time)), value)), 0, colour, points)
        for name, value, colour in (("Raw", raw, OTHER), ("Clean", series.value[rows], MEASURED))
    ]
    axes = {"showlegend": True, "xaxis": {"type": "date"}, "yaxis": unit_axis(series.sensor)}
    return Figure(series.sensor.name, lines, axes | layout)
