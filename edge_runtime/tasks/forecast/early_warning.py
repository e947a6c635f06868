"""Concerns that a sensor is about to cross one of its limits."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from edge_runtime.data.sensors import Sensor
from edge_runtime.stream.steps import Steps
from edge_runtime.tasks.forecast.runaway import runaway
from edge_runtime.tasks.limits import Limits
from edge_runtime.tasks.results import Concern, Edges, Output
from edge_runtime.times import micros, spoken

_CROSSED = 2
"""A limit's state, after 0 for safe and 1 for likely to be crossed."""


class EarlyWarning:
    def __init__(self, sensors: Sequence[Sensor], forecast: Sequence[int], horizon: int, step: float) -> None:
        """`forecast` gives the position in `sensors` of each column of the forecasts."""
        self._limits = limits = Limits(sensors, step)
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
        limits, inputs = self._limits, inputs[:, self._column]
        now, path = limits.signed(steps), forecasts[:, self._column] * limits.sign[:, None]
        line = (inputs[..., :1] + runaway(inputs, self._usual)[..., None] * self._ahead) * limits.sign[:, None]
        by_trend = ~np.asarray(self._beyond(path).any(2))
        path = np.where(by_trend[..., None], line, path)
        beyond = self._beyond(path)
        crossed = steps.last[:, limits.index] * limits.sign > limits.limit  # also while it is silent since
        states = np.where(crossed, _CROSSED, beyond.any(2))
        for row, column in self._changes.find(states, np.broadcast_to(self._column >= 0, states.shape)):
            name, seen = limits.sensors[column].name, limits.by_name(column, now[row, column])
            message, expected = "", {}
            if states[row, column] == _CROSSED:
                message = f"{name} went {limits.phrases[column]}, as forecast" + limits.ending(column, distrusted)
            elif states[row, column]:
                wait = _roughly((1 + int(beyond[row, column].argmax())) * self._step)
                message = f"{name} likely {limits.phrases[column]} in about {wait}"
                message += " at its present rate" if by_trend[row, column] else ""
                message += ("" if seen else ", judging by its neighbours") + limits.ending(column, distrusted)
                expected = limits.by_name(column, path[row, column].max())
            out.concerns.append(
                Concern(
                    key=self._keys[column],
                    time=int(steps.time[row]),
                    active=bool(states[row, column]),
                    message=message,
                    sensors=(name,),
                    seen=seen,
                    expected=expected,
                    open_after=self._open_after,
                    clear_after=limits.clear_after,
                    came_true=bool(states[row, column] == _CROSSED),
                )
            )

    def _beyond(self, path: NDArray) -> NDArray[np.bool_]:
        """In the limit's own precision, or a sensor that rests on a limit of 0.7 would seem to be above it."""
        return path.astype(np.float32) > self._limits.limit[:, None]


def _roughly(seconds: float) -> str:
    return spoken(round(seconds / 60) * 60 if seconds > 90 else seconds)
