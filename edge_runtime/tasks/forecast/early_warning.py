"""Concerns that a sensor is about to cross one of its limits."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from edge_runtime.limits import Limits
from edge_runtime.results import Concern, Edges, Output
from edge_runtime.sensors import Sensor
from edge_runtime.steps import Steps
from edge_runtime.times import micros, spoken
from edge_runtime.windows import Windows

_TREND_STEPS = 12
_STRAIGHT = 0.9
"""The share of a window's variance that a line must explain to be a trend."""
_CENTRED = np.arange(_TREND_STEPS) - (_TREND_STEPS - 1) / 2


class EarlyWarning:
    def __init__(self, sensors: Sequence[Sensor], forecast: Sequence[int], horizon: int, step: float) -> None:
        """`forecast` gives the position in `sensors` of each column of the forecasts."""
        self.limits = limits = Limits(sensors, step)
        column = {position: number for number, position in enumerate(forecast)}
        self._column = np.array([column.get(position, -1) for position in limits.index.tolist()], np.intp)
        usual = np.array([sensor.usual or (-np.inf, 0, np.inf) for sensor in limits.sensors]).reshape(-1, 3)
        self._usual = np.where(limits.sign > 0, usual[:, 2], -usual[:, 0])
        self._step, self._ahead = step, np.arange(1, horizon + 1)
        self._open_after = micros(step) if horizon >= 3 else 0  # two forecasts in a row, where there is time for that
        self._recent = Windows(_TREND_STEPS, (len(limits),))
        self._changes = Edges(len(limits))

    def check(self, steps: Steps, forecasts: NDArray, distrusted: NDArray[np.bool_], out: Output) -> None:
        """`forecasts` is (steps, sensors, horizon), NaN where there is none. It covers the last of `steps` only."""
        limits, skipped = self.limits, len(steps) - len(forecasts)
        recent = self._recent.push(limits.signed(steps))[skipped:]
        now, path = recent[:, -1], forecasts[:, self._column] * limits.sign[:, None]
        by_trend = ~(path > limits.limit[:, None]).any(2)
        path = np.where(by_trend[..., None], self._runaway(recent), path)
        beyond = path > limits.limit[:, None]
        likely = beyond.any(2)
        # A warning that has come true stays as it is until the sensor is back within its limit.
        for row, column in self._changes.find(likely, ~(now > limits.limit) & (self._column >= 0)):
            name, seen = limits.sensors[column].name, limits.by_name(column, now[row, column])
            message, expected = "", {}
            if likely[row, column]:
                wait = _roughly((1 + int(beyond[row, column].argmax())) * self._step)
                message = f"{name} likely {limits.phrases[column]} in about {wait}"
                message += " at its present rate" if by_trend[row, column] else ""
                message += ("" if seen else ", judging by its neighbours") + limits.ending(column, distrusted)
                expected = limits.by_name(column, path[row, column].max())
            out.concerns.append(
                Concern(
                    key=f"forecast/{name}/{limits.sides[column]}",
                    time=int(steps.time[skipped + row]),
                    active=bool(likely[row, column]),
                    message=message,
                    sensors=(name,),
                    seen=seen,
                    expected=expected,
                    open_after=self._open_after,
                    clear_after=limits.clear_after,
                )
            )

    def _runaway(self, recent: NDArray[np.float32]) -> NDArray[np.float64]:
        """The straight line onward, for a sensor that is steadily leaving its usual range; NaN for the others.

        A network that has never seen a freezer fail expects it to cool again, however warm it gets.
        """
        around = recent - recent.mean(1, np.float64, keepdims=True)
        slope = _CENTRED @ around / (_CENTRED @ _CENTRED)
        steady = slope**2 * (_CENTRED @ _CENTRED) > _STRAIGHT * np.square(around).sum(1)
        slope = np.where(steady & (slope > 0) & (recent[:, -1] > self._usual), slope, np.nan)
        return recent[:, -1, :, None] + slope[..., None] * self._ahead


def _roughly(seconds: float) -> str:
    return spoken(round(seconds / 60) * 60 if seconds > 90 else seconds)
