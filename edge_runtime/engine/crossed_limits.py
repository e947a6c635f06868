"""Raises a concern while a limit is crossed. That needs no model, so every bundle has it."""

from collections.abc import Callable, Sequence
from math import inf

import numpy as np
from numpy.typing import NDArray

from edge_runtime.data.sensors import Sensor
from edge_runtime.data.wording import rounded
from edge_runtime.engine.paces import Paces
from edge_runtime.stream.holding import carry_back
from edge_runtime.stream.stream import Batch
from edge_runtime.tasks.limits import Limits, amount
from edge_runtime.tasks.results import Concern, Edges, Output
from edge_runtime.times import MINUTE, micros

LIMIT = "limit/"
_FEW = 16
_UNJUDGED = -1
_BEYOND = 1
_HELD_OVER = 2
"""Added to a verdict on a value from before a gap, so that the first reading after it gives a verdict too."""
_ROUNDING = 1e-6
"""A pace is a sum of rounded shares, and one that rests on its limit must not seem to be beyond it."""

Distrust = Callable[[int], NDArray[np.bool_]]
"""Gives the sensors that were distrusted at an instant."""


class CrossedLimits:
    """A level is judged on each reading as it comes. A counter or an event is judged on its last step's worth."""

    def __init__(self, sensors: Sequence[Sensor], step: float, distrusted_at: Distrust) -> None:
        self._limits = limits = Limits(sensors, step)
        self._distrusted_at = distrusted_at
        self._keys = [f"{LIMIT}{sensor.name}/{side}" for sensor, side in zip(limits.sensors, limits.sides, strict=True)]
        self.keys = frozenset(self._keys)
        is_pace = np.array([sensor.kind in ("counter", "event") for sensor in limits.sensors], bool)
        self.level_keys = frozenset(key for key, paced in zip(self._keys, is_pace, strict=True) if not paced)

        self._pace_columns = np.flatnonzero(is_pace)
        self.paces = Paces(sensors, limits.index[is_pace], step) if is_pace.any() else None
        self._pace_changes = Edges(len(self._pace_columns))
        self._last_paces = np.zeros(len(self._pace_columns))

        self._column = np.full((2, len(sensors)), -1)
        """By side and sensor, the column of its limit on the level."""
        levels = np.flatnonzero(~is_pace)
        self._column[(limits.sign[levels] < 0).astype(int), limits.index[levels]] = levels
        self._verdict = np.full(len(limits), _UNJUDGED, np.int8)
        self._judged_minute = np.zeros(len(limits), np.int64)
        """A sensor that is beyond its limit has its alert brought up to date by its first reading in each minute."""
        self._inside = [
            (-inf if sensor.low is None else sensor.low, inf if sensor.high is None else sensor.high)
            for sensor in sensors
        ]
        self._nothing_new: list[tuple[float, float]] = []
        """For each sensor, the values that would change no verdict. A lone reading then needs no array."""
        self.judge_levels_afresh()

    def judge_levels_afresh(self) -> None:
        """The next value of each sensor gives a verdict, changed or not."""
        self._verdict[:] = _UNJUDGED
        self._nothing_new = [(inf, inf) if limited else (-inf, inf) for limited in self._column.max(axis=0) >= 0]

    def on_readings(self, batch: Batch, out: Output) -> None:
        if self.paces:
            for time, pace, is_whole in self.paces.feed(batch):
                self._judge_paces(time, pace, is_whole, out)
        readings = batch.readings
        nothing_new = self._nothing_new
        if len(readings.time) > _FEW or batch.gaps:
            self._judge_levels(batch, out)
            return
        for sensor, value in zip(readings.sensor.tolist(), readings.value.tolist(), strict=True):
            low, high = nothing_new[sensor]
            if value < low or value > high:
                self._judge_levels(batch, out)
                return

    def finish(self, now: int, out: Output) -> None:
        for time, pace, is_whole in self.paces.finish(now) if self.paces else ():
            self._judge_paces(time, pace, is_whole, out)

    def _judge_levels(self, batch: Batch, out: Output) -> None:
        limits = self._limits
        readings = batch.readings
        by_row = self._column[:, readings.sensor].T  # (rows, sides)
        rows, sides = np.nonzero((by_row >= 0) & ~np.isnan(readings.value)[:, None])
        columns = by_row[rows, sides]
        # In the limit's own precision, or a sensor that rests on a limit of 0.7 would seem to be above it.
        signed = readings.value[rows].astype(np.float32) * limits.sign[columns]
        verdicts = (signed > limits.limit[columns]).astype(np.int8)
        is_beyond = verdicts == _BEYOND
        verdicts[readings.is_mark[rows]] += _HELD_OVER
        is_new = verdicts != carry_back(columns, verdicts, self._verdict)
        minute = readings.time[rows] // MINUTE
        is_retold = (verdicts == _BEYOND) & (minute != carry_back(columns, minute, self._judged_minute))
        changed = np.flatnonzero(is_new | is_retold)
        for each in changed.tolist():
            column = int(columns[each])
            time = int(readings.time[rows[each]])
            out.concerns.append(self._concern(column, time, float(signed[each]), is_beyond[each]))
        for sensor in set(readings.sensor[rows[changed]].tolist()):
            self._nothing_new[sensor] = self._unchanging_range(sensor)

    def _unchanging_range(self, sensor: int) -> tuple[float, float]:
        if any(column >= 0 and self._verdict[column] >= _BEYOND for column in self._column[:, sensor]):
            return inf, inf
        return self._inside[sensor]

    def _judge_paces(self, time: NDArray[np.int64], pace: NDArray, is_whole: NDArray[np.bool_], out: Output) -> None:
        """Part of a step's worth can already be too much, but only the whole can be too little, or be fine."""
        sign = self._limits.sign[self._pace_columns]
        limit = self._limits.limit[self._pace_columns]
        crossed = pace * sign > limit + _ROUNDING * np.abs(limit)
        known = is_whole | (crossed & (sign > 0))
        earlier = np.concatenate([self._last_paces[None], pace[:-1]])
        self._last_paces = pace[-1].copy()
        retold = map(tuple, np.argwhere(known & crossed & (np.abs(pace - earlier) > _ROUNDING * np.abs(pace))).tolist())
        for row, number in sorted({*self._pace_changes.find(crossed, known), *retold}):
            signed = float(np.float32(pace[row, number] * sign[number]))
            out.concerns.append(self._concern(self._pace_columns[number], int(time[row]), signed, crossed[row, number]))

    def _concern(self, column: int, time: int, signed: float, crossed: bool) -> Concern:
        limits = self._limits
        sensor = limits.sensors[column]
        seen = limits.by_name(column, signed)
        is_ = "is" if crossed else "is no longer"
        message = f"{sensor.name} {is_} {limits.phrases[column]}, at {amount(rounded(seen[sensor.name]), sensor)}"
        return Concern(
            key=self._keys[column],
            time=time,
            active=bool(crossed),
            message=message + (limits.ending(column, self._distrusted_at(time)) if crossed else "."),
            severity="critical",
            sensors=(sensor.name,),
            seen=seen,
            open_after=micros(sensor.lasting),
            clear_after=limits.clear_after,
            follows=True,
        )
