"""Concerns about the user's limits: that one is about to be crossed, and that one has been."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from edge_runtime.results import Concern, Edges, Output
from edge_runtime.sensors import Sensor
from edge_runtime.steps import Steps
from edge_runtime.times import MINUTE, micros, spoken
from edge_runtime.windows import Windows

_TREND_STEPS = 12
_STRAIGHT = 0.9
"""The share of a window's variance that a line must explain to be a trend."""
_CENTRED = np.arange(_TREND_STEPS) - (_TREND_STEPS - 1) / 2
_SETTLE_STEPS = 6


class LimitWatch:
    """Columns are limits. Values are kept times their limit's sign, so that beyond a limit is always above it."""

    def __init__(self, sensors: Sequence[Sensor], forecast: Sequence[int], horizon: int, step: float) -> None:
        """`forecast` gives the position in `sensors` of each column of the forecasts."""
        limits = [
            (index, sign, sign * limit, sign * sensor.usual[1 + sign] if sensor.usual else np.inf)
            for index, sensor in enumerate(sensors)
            for sign, limit in ((1, sensor.high), (-1, sensor.low))
            if limit is not None
        ]
        index, sign, limit, usual = np.array(limits).reshape(-1, 4).T
        self._sensors, self._step = sensors, step
        self._index = index.astype(np.intp)
        self._sign, self._limit, self._usual = (each.astype(np.float32) for each in (sign, limit, usual))
        column = {position: number for number, position in enumerate(forecast)}
        self._column = np.array([column.get(position, -1) for position in self._index.tolist()], np.intp)
        self._ahead = np.arange(1, horizon + 1)
        self._recent = Windows(_TREND_STEPS, (len(limits),))
        self._changes = Edges(2 * len(limits))
        self._clear_after = max(MINUTE, micros(_SETTLE_STEPS * step))

    def __len__(self) -> int:
        return len(self._index)

    def check(self, steps: Steps, forecasts: NDArray, distrusted: NDArray[np.bool_], out: Output) -> None:
        """`forecasts` is (steps, sensors, horizon), NaN where there is none. It covers the last of `steps` only."""
        signed, skipped = steps.value[:, self._index] * self._sign, len(steps) - len(forecasts)
        recent, now = self._recent.push(signed)[skipped:], signed[skipped:]
        path = forecasts[:, self._column] * self._sign[:, None]
        by_trend = ~(path > self._limit[:, None]).any(2)
        path = np.where(by_trend[..., None], self._runaway(recent), path)
        beyond = (path > self._limit[:, None]) & (self._column >= 0)[:, None]
        crossed = now > self._limit
        # A warning that has come true stays as it is until the sensor is back within its limit.
        holds = np.concatenate([beyond.any(2), crossed], 1)
        known = np.concatenate([~crossed & (self._column >= 0), ~np.isnan(now)], 1)
        for row, condition in self._changes.find(holds, known):
            is_crossing, at = divmod(condition, len(self))
            sensor, sign, active = self._sensors[self._index[at]], float(self._sign[at]), bool(holds[row, condition])
            side, limit = ("above", sensor.high) if sign > 0 else ("below", sensor.low)
            seen = {} if np.isnan(now[row, at]) else {sensor.name: _tidy(sign * now[row, at])}
            message, expected = "", {}
            if active and is_crossing:
                message = f"{sensor.name} is {side} {_amount(limit, sensor)}, at {_amount(seen[sensor.name], sensor)}"
            elif active:
                wait = _roughly((1 + int(beyond[row, at].argmax())) * self._step)
                message = f"{sensor.name} likely {side} {_amount(limit, sensor)} in about {wait}"
                message += " at its present rate" if by_trend[row, at] else ""
                message += "" if seen else ", judging by its neighbours"
                expected = {sensor.name: _tidy(sign * path[row, at].max(), 4)}
            if active:
                message += "; the sensor itself may be faulty." if distrusted[self._index[at]] else "."
            out.concerns.append(
                Concern(
                    key=f"forecast/{sensor.name}/{side if is_crossing else 'soon-' + side}",
                    time=int(steps.time[skipped + row]),
                    active=active,
                    message=message,
                    severity="critical" if is_crossing else "warning",
                    sensors=(sensor.name,),
                    seen=seen,
                    expected=expected,
                    open_after=0 if is_crossing or len(self._ahead) < 3 else micros(self._step),
                    clear_after=self._clear_after,
                )
            )

    def _runaway(self, recent: NDArray[np.float32]) -> NDArray[np.float64]:
        """The straight line onward, for a sensor that is steadily leaving its usual range; NaN for the others.

        A network that has never seen a freezer fail expects it to cool again, however warm it gets.
        """
        mean = recent.mean(1, dtype=np.float64)
        around = recent - mean[:, None]
        slope = _CENTRED @ around / (_CENTRED @ _CENTRED)
        steady = slope**2 * (_CENTRED @ _CENTRED) > _STRAIGHT * np.square(around).sum(1)
        slope = np.where(steady & (slope > 0) & (recent[:, -1] > self._usual), slope, np.nan)
        return recent[:, -1, :, None] + slope[..., None] * self._ahead


def _tidy(value: float, digits: int = 6) -> float:
    return float(f"{value:.{digits}g}")


def _amount(value: float | None, sensor: Sensor) -> str:
    return f"{value:g} {sensor.unit}".rstrip()


def _roughly(seconds: float) -> str:
    return spoken(round(seconds / 60) * 60 if seconds > 90 else seconds)
