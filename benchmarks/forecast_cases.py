"""The public series that forecasts are measured on, and the product's forecasts of them. docs/data.md has the sets."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.data.history import History
from edge_runtime.data.readings import Readings
from edge_runtime.data.sensors import Sensor
from edge_runtime.engine.engine import Engine
from training.config.site import Site
from training.core.job import Job
from training.tasks.forecast.evaluate import as_arrays
from training.tasks.pipeline import train_bundle

SERIES = {
    # file, columns, horizon in steps, days of a young site's training
    "house": ("house/history", "temperature", 18, 10),
    "beijing": ("beijing/history", "PM2.5", 12, 10),
    "transformer": ("transformer/history", ".", 12, 10),
    "los_loop": ("los_loop/history", ".", 12, 4),
    "batadal": ("batadal/dataset04", "level", 12, 10),
    "gecco": ("gecco/water", "^(?!anomaly|test)", 60, 10),
    "intel_lab": ("intel_lab/history", ".", 60, 3),
    "aqi36": ("aqi36/history", "s00100", 12, 10),
}
_YOUNG_ROWS = 60_000
_ROWS_AT_ONCE = 200


def readings_of(instants: NDArray[np.int64], table: NDArray) -> Readings:
    row, sensor = np.indices(table.shape).reshape(2, -1)
    return Readings.of(instants[row], sensor, table.ravel())


def trained(history: History, step: float, settings: dict, folder: Path = Path()) -> Bundle:
    site = Site.from_table({"site": {"timezone": "UTC"}, "forecast": settings}, folder=folder)
    return train_bundle(Job(site, history, step), ["forecast"])


@dataclass(frozen=True)
class ForecastCase:
    """A series, and the row at which training ends."""

    title: str
    folder: Path
    sensors: tuple[Sensor, ...]
    time: NDArray[np.int64]
    truth: NDArray[np.float64]
    step: float
    horizon: int
    cut: int

    @classmethod
    def of(cls, data: Path, name: str, young: bool) -> "ForecastCase":
        """A young site is scored on the ninety days after its training; any other on the last fifth of its rows."""
        file, columns, horizon, days = SERIES[name]
        table = pd.read_csv(data / f"{file}.csv.gz", index_col="time", parse_dates=True).filter(regex=columns)
        step = (table.index[1] - table.index[0]).total_seconds()
        table = table[~table.index.duplicated()].asfreq(pd.Timedelta(seconds=step))
        if young:
            table = table[: min(_YOUNG_ROWS, int((days + 90) * 86400 / step))]
        cut = int(days * 86400 / step) if young else int(0.8 * len(table))
        sensors = tuple(
            Sensor(name=column, quantity=column.partition("/")[2], period=step, max_age=3.5 * step) for column in table
        )
        title = f"{name}, {days} days" if young else f"{name}, 80%"
        time = table.index.as_unit("us").asi8
        return cls(title, (data / file).parent, sensors, time, table.to_numpy(float), step, horizon, cut)

    @property
    def origins(self) -> NDArray[np.intp]:
        return np.arange(self.cut, len(self.time) - self.horizon)

    def future(self, rows: NDArray[np.intp]) -> NDArray[np.float64]:
        """(rows, horizon, sensors)"""
        return self.truth[rows[:, None] + np.arange(1, self.horizon + 1)]

    def bundle(self, **settings: object) -> Bundle:
        history = History(self.sensors, readings_of(self.time[: self.cut], self.truth[: self.cut]))
        return trained(history, self.step, {"horizon": self.horizon, **settings}, self.folder)

    def replayed(self, bundle: Bundle, seen: NDArray, rows: NDArray[np.intp]) -> NDArray[np.float32]:
        """(3, rows, horizon, sensors) from a gateway that takes over at the cut and hears `seen`; NaN for none."""
        engine = Engine(bundle)
        since = int(self.time[self.cut])
        column = {sensor.name: number for number, sensor in enumerate(self.sensors)}
        bands = np.full((3, len(rows), self.horizon, len(self.sensors)), np.nan, np.float32)
        for start in range(int(self.time.searchsorted(since - 1e6 * bundle.lookback)), len(seen), _ROWS_AT_ONCE):
            some = slice(start, start + _ROWS_AT_ONCE)
            results = engine.feed(readings_of(self.time[some], seen[some]), wanted_from=since).results
            for time, names, given in as_arrays(results, self.horizon):
                kept = np.isin(time, self.time[rows])
                cells = range(3), self.time[rows].searchsorted(time[kept]), range(self.horizon), map(column.get, names)
                bands[np.ix_(*map(list, cells))] = given[:, kept]
        return bands

    def errors(self, forecast: NDArray, seen: NDArray, rows: NDArray[np.intp]) -> NDArray[np.float64]:
        """Each row's summed error, in each sensor's standard deviations. A NaN counts as the last value."""
        last = pd.DataFrame(seen).ffill().to_numpy()[rows, None]
        error = np.where(np.isnan(forecast), last, forecast) - self.future(rows)
        return np.nansum(np.abs(error) / np.nanstd(self.truth, 0) + 0 * last, (1, 2))

    def scored(self, bands: NDArray, seen: NDArray, rows: NDArray[np.intp]) -> tuple[float, float]:
        """The error as a share of the last value's, and the coverage."""
        future = self.future(rows)
        middle, low, high = bands
        error = self.errors(middle, seen, rows).sum() / self.errors(np.nan * middle, seen, rows).sum()
        return float(error), float(((low <= future) & (future <= high))[~np.isnan(future)].mean())
