"""Concerns that a sensor is about to cross one of its limits."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from edge_runtime.limits import Limits
from edge_runtime.results import Concern, Edges, Output
from edge_runtime.sensors import Sensor
from edge_runtime.steps import Steps
from edge_runtime.tasks.forecast.runaway import runaway
from edge_runtime.times import micros, spoken


class EarlyWarning:
    def __init__(self, sensors: Sequence[Sensor], forecast: Sequence[int], horizon: int, step: float) -> None:
        """`forecast` gives the position in `sensors` of each column of the forecasts."""
        self.limits = limits = Limits(sensors, step)
        column = {position: number for number, position in enumerate(forecast)}
        self._column = np.array([column.get(position, -1) for position in limits.index.tolist()], np.intp)
        usual = np.array([sensor.usual or (-np.inf, 0, np.inf) for sensor in limits.sensors]).reshape(-1, 3)
        self._usual = usual.T[::2]
        self._step, self._ahead = step, np.arange(1, horizon + 1)
        self._open_after = micros(step) if horizon >= 3 else 0  # two forecasts in a row, where there is time for that
        self._changes = Edges(len(limits))
        self._keys = [
            f"forecast/{sensor.name}/{side}" for sensor, side in zip(limits.sensors, limits.sides, strict=True)
        ]
        self.keys = frozenset(key for key, column in zip(self._keys, self._column, strict=True) if column >= 0)

    def check(
        self, steps: Steps, inputs: NDArray, forecasts: NDArray, distrusted: NDArray[np.bool_], out: Output
    ) -> None:
        """`forecasts` is (steps, sensors, horizon), NaN where there is none, and `inputs` what they were made from."""
        limits, inputs = self.limits, inputs[:, self._column]
        now, path = limits.signed(steps), forecasts[:, self._column] * limits.sign[:, None]
        line = (inputs[..., :1] + runaway(inputs, self._usual)[..., None] * self._ahead) * limits.sign[:, None]
        by_trend = ~(path > limits.limit[:, None]).any(2)
        path = np.where(by_trend[..., None], line, path)
        beyond = path > limits.limit[:, None]
        likely = np.asarray(beyond.any(2))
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
                    key=self._keys[column],
                    time=int(steps.time[row]),
                    active=bool(likely[row, column]),
                    message=message,
                    sensors=(name,),
                    seen=seen,
                    expected=expected,
                    open_after=self._open_after,
                    clear_after=limits.clear_after,
                )
            )


def _roughly(seconds: float) -> str:
    return spoken(round(seconds / 60) * 60 if seconds > 90 else seconds)
