"""A replay's results as one tidy table, with a row for each step and sensor."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from edge_runtime.bundle.manifest import Manifest
from edge_runtime.data.angles import full_turns, shorter_way
from edge_runtime.stream.holding import newest
from edge_runtime.stream.steps import Steps
from edge_runtime.tasks.activity.spec import Activity
from edge_runtime.tasks.anomaly import AnomalyResult
from edge_runtime.tasks.faults.result import FaultResult
from edge_runtime.tasks.fill import FillResult
from edge_runtime.tasks.forecast.task import Forecast
from edge_runtime.tasks.results import Output, Result
from edge_runtime.teaching.examples import NORMAL
from edge_runtime.times import micros, to_instant
from training.history.tidy import as_times

_UNSAID = -1


class StepTable:
    """Give it each output of a replay with `keeps_expected`. Unless noted, its arrays are (steps, sensors)."""

    def __init__(self, manifest: Manifest, steps: Steps) -> None:
        self._manifest = manifest
        self._steps = steps
        self._column = {sensor.name: column for column, sensor in enumerate(manifest.sensors)}
        self._expected, self._spread, self._filled, self._forecast = np.full((4, *steps.value.shape), np.nan, "f4")
        self._blamed = np.zeros(steps.value.shape, bool)
        self._labels: dict[str, int] = {}
        """The number behind which each label is kept."""
        self._fault = np.full(steps.value.shape, _UNSAID, np.int16)
        self._activity = np.full((len(steps), 1), _UNSAID, np.int16)
        self._anomaly_score = np.full(len(steps), np.nan, np.float32)

    def take(self, out: Output) -> None:
        for expected in out.expected:
            rows = self._steps.time.searchsorted(expected.time)
            self._expected[rows] = expected.value
            self._spread[rows] = expected.spread
        for result in out.results:
            self._note(result)

    def table(self) -> pl.DataFrame:
        sensors = self._manifest.sensors
        value = self._steps.value
        missing = np.isnan(value)
        expected = np.where(np.isnan(self._expected), self._forecast, self._expected)
        expected = np.where(missing & ~np.isnan(self._filled), self._filled, expected)
        distance = np.abs(shorter_way(value - self._expected, full_turns(sensors)))
        score = distance / np.where(self._spread > 0, self._spread, np.nan)
        fault = self._in_force(self._fault)
        flag = (
            pl.when(pl.Series(missing.ravel()))
            .then(pl.lit("missing"))
            .when(fault != NORMAL)
            .then(fault)
            .when(pl.Series(self._blamed.ravel()))
            .then(pl.lit("anomaly"))
        )
        row, column = np.divmod(np.arange(value.size), len(sensors))
        columns = {
            "time": as_times(self._steps.time[row]),
            "sensor": pl.Series(list(self._column)).gather(column),
            "value": value.ravel(),
            "expected": expected.ravel(),
            "score": score.round(2).ravel(),
            "flag": pl.select(flag).to_series(),
        }
        if "anomaly" in self._manifest.tasks:
            columns["anomaly_score"] = self._anomaly_score[row]
        if "activity" in self._manifest.tasks:
            columns["activity"] = self._in_force(self._activity).gather(row)
        return pl.DataFrame(columns, nan_to_null=True)

    def _note(self, result: Result) -> None:
        time = self._steps.time
        instant = to_instant(result.time)
        row = min(int(time.searchsorted(instant)), len(time) - 1)
        if isinstance(result, FaultResult):
            self._fault[row, self._column[result.sensor]] = self._number_of(result.label)
        elif isinstance(result, AnomalyResult):
            self._anomaly_score[row] = np.nan if result.score is None else result.score
            self._blamed[row, [self._column[name] for name in result.sensors if result.alarm]] = True
        elif isinstance(result, FillResult):
            self._filled[row] = self._as_row(result.values)
        elif isinstance(result, Forecast) and instant + micros(self._manifest.step) in time[row + 1 : row + 2]:
            self._forecast[row + 1] = self._as_row({name: path[0] for name, path in result.values.items()})
        elif isinstance(result, Activity):
            self._activity[row] = self._number_of(result.label)

    def _as_row(self, values: Mapping[str, float]) -> list[float]:
        return [values.get(name, np.nan) for name in self._column]

    def _number_of(self, label: str) -> int:
        return self._labels.setdefault(label, len(self._labels))

    def _in_force(self, numbers: np.ndarray) -> pl.Series:
        """A label stands until the next is given. Row by row, and null before the first."""
        held = newest(numbers, numbers != _UNSAID, np.full(numbers.shape[1], _UNSAID, np.int16))
        return pl.Series([*self._labels, None], dtype=pl.String).gather(held.ravel().astype(np.int64))
