"""An angle is modelled as its cosine and its sine, which do not jump between 359° and 1°."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from edge_runtime.data.angles import full_turns
from edge_runtime.data.sensors import Sensor


def with_angles_twice(sensors: Sequence[Sensor], positions: Sequence[int]) -> list[int]:
    """The sensor behind each of a model's columns."""
    return [position for position in positions for _ in range(1 + sensors[position].angle)]


class AngleParts:
    """Of the two columns that an angle has in a model, the first holds its cosine and the second its sine."""

    def __init__(self, sensors: Sequence[Sensor], columns: Sequence[int]) -> None:
        """`columns` gives the sensor behind each."""
        first: dict[int, int] = {}
        pairs = [(first.setdefault(sensor, column), column) for column, sensor in enumerate(columns)]
        self.cosine, self.sine = np.array([pair for pair in pairs if pair[0] != pair[1]], np.intp).reshape(-1, 2).T
        self.firsts = np.array(list(first.values()), np.intp)
        """Each sensor's first column, which is where `join` leaves an angle."""
        angles = [sensors[columns[column]] for column in self.cosine]
        self._turn = full_turns(angles)
        self._lowest = np.array([bool(angle.usual and angle.usual[0] < 0) for angle in angles]) * -self._turn / 2

    def split(self, value: NDArray[np.float32]) -> NDArray[np.float32]:
        """Replaces the angles in (steps, columns), in place."""
        if len(self.cosine):
            radians = value[:, self.cosine] * (2 * np.pi / self._turn)
            value[:, self.cosine] = np.cos(radians)
            value[:, self.sine] = np.sin(radians)
        return value

    def join(self, bands: NDArray) -> None:
        """Turns the parts' value, low and high in (3, ..., columns) into the angle's, in place.

        Its interval runs clockwise from low to high, so low is the larger number where it spans north.
        """
        if not len(self.cosine):
            return
        cosine = bands[..., self.cosine]
        sine = bands[..., self.sine]
        direction = np.arctan2(sine[0], cosine[0])
        # How far the parts' intervals reach across the direction, as seen from the middle of the dial.
        across = np.hypot(np.sin(direction) * (cosine[2] - cosine[1]), np.cos(direction) * (sine[2] - sine[1])) / 2
        reach = (across / (np.hypot(cosine[0], sine[0]) + 1e-6)).clip(1e-3, 0.99 * np.pi)
        angles = np.stack([direction, direction - reach, direction + reach]) * (self._turn / (2 * np.pi))
        bands[..., self.cosine] = (angles - self._lowest) % self._turn + self._lowest


def holds(low: NDArray, high: NDArray, value: NDArray) -> NDArray[np.bool_]:
    """Whether each value is inside its interval, be that an angle's across north."""
    return np.where(low <= high, (low <= value) & (value <= high), (low <= value) | (value <= high))
