"""The user's limits on sensors, as arrays."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from edge_runtime.data.sensors import Sensor
from edge_runtime.stream.steps import Steps
from edge_runtime.times import MINUTE, micros

_SETTLE_STEPS = 6


class Limits:
    """A column per limit. Values are taken times its sign, so that beyond a limit is always above it."""

    def __init__(self, sensors: Sequence[Sensor], step: float) -> None:
        given = [
            (index, sign, limit)
            for index, sensor in enumerate(sensors)
            for sign, limit in ((1, sensor.high), (-1, sensor.low))
            if limit is not None
        ]
        self.index = np.array([index for index, _, _ in given], np.intp)
        self.sign = np.array([sign for _, sign, _ in given], np.float32)
        self.limit = np.array([sign * limit for _, sign, limit in given], np.float32)
        self.sensors = [sensors[index] for index, _, _ in given]
        self.sides = ["above" if sign > 0 else "below" for _, sign, _ in given]
        self.phrases = [
            f"{side} {amount(limit, sensors[index])}" for side, (index, _, limit) in zip(self.sides, given, strict=True)
        ]
        self.clear_after = max(MINUTE, micros(_SETTLE_STEPS * step))

    def __len__(self) -> int:
        return len(self.index)

    def signed(self, steps: Steps) -> NDArray[np.float32]:
        return steps.value[:, self.index] * self.sign

    def by_name(self, column: int, signed: float) -> dict[str, float]:
        """A value as a concern's `seen` or `expected`."""
        return {} if np.isnan(signed) else {self.sensors[column].name: float(f"{self.sign[column] * signed:.7g}")}

    def ending(self, column: int, distrusted: NDArray[np.bool_]) -> str:
        return "; the sensor itself may be faulty." if distrusted[self.index[column]] else "."


def amount(value: float, sensor: Sensor) -> str:
    return f"{value:.7g} {sensor.unit}".rstrip()
