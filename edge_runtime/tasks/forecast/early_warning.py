"""Concerns that a sensor is about to cross one of its limits."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from edge_runtime.data.sensors import Sensor
from edge_runtime.stream.holding import newest
from edge_runtime.stream.steps import Steps
from edge_runtime.tasks.forecast.runaway import runaway
from edge_runtime.tasks.forecast.spec import SILENCE, VIEWS
from edge_runtime.tasks.limits import Limits, amount
from edge_runtime.tasks.results import WAS_NORMAL, Concern, Edges, Output
from edge_runtime.times import MINUTE, NEVER, micros, spoken

_OLDER = slice(VIEWS + 11, None)
"""The slot lags from 12 slots back, in inputs without views."""


class _Outlook(IntEnum):
    SAFE = 0
    LIKELY = 1
    CROSSED = 2


@dataclass(frozen=True)
class _Finding:
    """One limit at one step. Values are signed as in `Limits`."""

    outlook: _Outlook
    last: float
    is_silent: bool
    path: NDArray
    by_trend: bool


class EarlyWarning:
    """Warns where a forecast, or a steady trend, passes a limit. Nothing warns of a sudden jump."""

    def __init__(
        self, sensors: Sequence[Sensor], columns: Sequence[int], may_warn: NDArray[np.bool_], horizon: int, step: float
    ) -> None:
        """`columns` has the sensor behind each column of the forecasts. Only a trend warns where not `may_warn`."""
        self._limits = limits = Limits(sensors, step)
        self._watched = np.isin(limits.index, columns)
        first_column = {sensor: column for column, sensor in reversed(list(enumerate(columns)))}
        self._column = np.array([first_column.get(sensor, 0) for sensor in limits.index.tolist()], np.intp)
        self._may_warn = may_warn[self._column]
        self._usual = np.array([_usual_range(sensor) for sensor in limits.sensors]).reshape(-1, 2).T
        self._step = step
        self._ahead = np.arange(1, horizon + 1)
        self._open_after = micros(step) if horizon >= 3 else 0  # two forecasts in a row, where there is time for that
        self._steps_between_tellings = max(1, MINUTE // micros(step))
        self._changes = Edges(len(limits))
        self._last_active = np.full(len(limits), -NEVER)
        self._dismissed = np.zeros(len(limits), bool)
        pairs = zip(limits.sensors, limits.sides, strict=True)
        self._keys = [f"forecast/{sensor.name}/{side}" for sensor, side in pairs]
        self.keys = frozenset(key for key, watched in zip(self._keys, self._watched, strict=True) if watched)

    def check(
        self, steps: Steps, inputs: NDArray, forecasts: NDArray, distrusted: NDArray[np.bool_], out: Output
    ) -> None:
        """`forecasts` is (steps, columns, horizon), NaN where there is none, and `inputs` what they were made from."""
        limits = self._limits
        inputs = inputs[:, self._column]
        path = np.where(self._may_warn[:, None], forecasts[:, self._column], np.nan) * limits.sign[:, None]
        by_trend = ~np.asarray(self._beyond(path).any(2))
        path = np.where(by_trend[..., None], self._trend(inputs) * limits.sign[:, None], path)
        last = steps.last[:, limits.index] * limits.sign
        crossed = last > limits.limit  # also while it is silent since
        outlook = np.where(crossed, _Outlook.CROSSED, self._beyond(path).any(2))
        silent = inputs[..., SILENCE] > 0
        # Only a reading shows that the danger is over, and nothing is known of time that the gateway did not hear.
        known = self._watched & (~silent | (outlook != _Outlook.SAFE)) & ~steps.unheard[:, limits.index]

        if self._dismissed.any():
            is_silenced = self._dismissed & ~np.maximum.accumulate(known & (outlook == _Outlook.SAFE))
            self._dismissed = is_silenced[-1]
            known &= ~is_silenced

        for row, column in sorted({*self._changes.find(outlook, known), *self._to_retell(steps.time, outlook, known)}):
            cell = row, column
            finding = _Finding(_Outlook(outlook[cell]), last[cell], silent[cell], path[cell], by_trend[cell])
            out.concerns.append(self._concern(int(steps.time[row]), column, finding, distrusted))

    def dismiss(self, sensors: Collection[int], out: Output) -> None:
        """Ends their warnings until the danger has passed once. The limits themselves still alert."""
        columns = np.flatnonzero(np.isin(self._limits.index, list(sensors)) & self._watched)
        self._dismissed[columns] = True
        out.concerns += [
            Concern(key=self._keys[column], time=out.now, active=False, dismissed=WAS_NORMAL) for column in columns
        ]

    def is_near(self, steps: Steps) -> NDArray[np.bool_]:
        """The steps at which a warning is under way, or a sensor is unusually close to a limit, or is never far."""
        limits = self._limits
        low, high = self._usual
        now = limits.signed(steps)
        is_far = (now <= np.where(limits.sign > 0, high, -low)) & (limits.limit - now > high - low)
        under_way = self._last_active >= steps.time[0] - limits.clear_after - micros(self._step)
        return (self._watched & (~is_far | under_way)).any(1)

    def _trend(self, inputs: NDArray) -> NDArray:
        """A straight line for each sensor that is steadily leaving its usual range, and otherwise NaN."""
        bounds = self._usual[:, None]
        if np.isnan(bounds).any() and (older := inputs[..., _OLDER]).size:
            room = 0.1 * np.ptp(older, axis=2)
            bounds = np.where(np.isnan(bounds), [older.min(2) - room, older.max(2) + room], bounds)
        return inputs[..., :1] + runaway(inputs, bounds)[..., None] * self._ahead

    def _to_retell(self, time: NDArray[np.int64], outlook: NDArray, known: NDArray) -> list[tuple[int, int]]:
        """While an alert may be open, its words are brought up to date: at each step, but once a minute at most."""
        times = np.broadcast_to(time[:, None], outlook.shape)
        last_active = newest(times, known & (outlook != _Outlook.SAFE), self._last_active)
        self._last_active = last_active[-1].copy()
        due = times // micros(self._step) % self._steps_between_tellings == 0
        rows, columns = np.nonzero(known & due & (last_active >= times - self._limits.clear_after - micros(self._step)))
        return list(zip(rows.tolist(), columns.tolist(), strict=True))

    def _concern(self, time: int, column: int, finding: _Finding, distrusted: NDArray[np.bool_]) -> Concern:
        limits = self._limits
        is_likely = finding.outlook == _Outlook.LIKELY
        return Concern(
            key=self._keys[column],
            time=time,
            active=finding.outlook != _Outlook.SAFE,
            message=self._outlook_in_words(column, finding)
            + self._reading_in_words(column, finding)
            + limits.ending(column, distrusted),
            sensors=(limits.sensors[column].name,),
            seen={} if finding.is_silent else limits.by_name(column, finding.last),
            expected=limits.by_name(column, finding.path.max()) if is_likely else {},
            open_after=self._open_after,
            clear_after=limits.clear_after,
            came_true=finding.outlook == _Outlook.CROSSED,
            follows=True,
        )

    def _outlook_in_words(self, column: int, finding: _Finding) -> str:
        name = self._limits.sensors[column].name
        beyond = self._limits.phrases[column]
        if finding.outlook == _Outlook.SAFE:
            return f"{name} is no longer likely {beyond}"
        if finding.outlook == _Outlook.CROSSED:
            return f"{name} went {beyond}, as forecast"
        steps = 1 + int((finding.path.astype(np.float32) > self._limits.limit[column]).argmax())
        words = f"{name} likely {beyond} in about {_roughly(steps * self._step)}"
        if finding.by_trend:
            return f"{words} at its present rate"
        return f"{words}, judging by its neighbours" if finding.is_silent else words

    def _reading_in_words(self, column: int, finding: _Finding) -> str:
        if np.isnan(finding.last):
            return ""
        value = amount(float(f"{self._limits.sign[column] * finding.last:.5g}"), self._limits.sensors[column])
        return f"; it is silent, and last read {value}" if finding.is_silent else f"; it reads {value} now"

    def _beyond(self, path: NDArray) -> NDArray[np.bool_]:
        """In the limit's own precision, or a sensor that rests on a limit of 0.7 would seem to be above it."""
        return path.astype(np.float32) > self._limits.limit[:, None]


def _usual_range(sensor: Sensor) -> tuple[float, float]:
    """NaN for a sensor with no history, whose own older readings must then serve. An angle has no trend."""
    if sensor.angle:
        return -np.inf, np.inf
    return (sensor.usual[0], sensor.usual[2]) if sensor.usual else (np.nan, np.nan)


def _roughly(seconds: float) -> str:
    return spoken(round(seconds / 60) * 60 if seconds > 90 else seconds)
