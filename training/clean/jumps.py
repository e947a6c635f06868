"""How far a sensor jumped from each reading to the next, beyond what the expectation model explains."""

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import median_filter

from edge_runtime.data.sensors import Sensor
from edge_runtime.tasks.faults.spec import DESCRIBED
from edge_runtime.teaching.examples import NORMAL
from edge_runtime.times import DAY, micros
from training.clean.evidence import ReadingEvidence
from training.clean.tuning import TUNING

_SAMPLE = 4096
_LEAST_DAYS = 8
"""A shorter series is cut into this many pieces in place of days."""


class Jumps:
    """Entry n of each array is about the move from reading n - 1 to reading n. It needs two different readings."""

    def __init__(self, seen: ReadingEvidence, sensor: Sensor, disturbed: NDArray[np.bool_]) -> None:
        self.seen = seen
        self.disturbed = disturbed
        """Another sensor has an error code or a huge jump at about that time, as when a logger is serviced."""
        self.residual = seen.residual
        self.change = np.diff(seen.value, prepend=seen.value[0])
        unexplained = np.diff(self.residual, prepend=self.residual[0])
        # A neighbour's fault leaks into the residual, so the reading itself must have moved as well.
        self.size = np.median([self.change, unexplained, np.zeros(len(seen))], axis=0)
        interval = np.diff(seen.time, prepend=seen.time[0])
        self.day = int(np.clip(DAY / max(np.median(interval), 1), *TUNING.day_readings))
        """Readings."""
        skipped = np.maximum(interval / micros(sensor.period), 1) if sensor.period else np.ones(len(seen))
        reach = np.sqrt(skipped)
        helped, alone = (self._usual(np.abs(moves) / reach) for moves in (self.size, self.change))
        self.usual = np.where(seen.unsupported, alone, helped) * reach
        """The largest jump of an ordinary day."""
        self.strength = np.abs(self.size) / self.usual

    def edges(self) -> list[int]:
        """The jumps that may begin or end a fault."""
        found = np.flatnonzero(self.strength > TUNING.confirmed_jump).tolist()
        plain = (self.strength > TUNING.gross_jump) | self.disturbed
        return [row for row in found if plain[row] or self.is_confirmed(row, row)]

    def is_confirmed(self, first: int, last: int) -> bool:
        """Whether the encoder saw a fault in these readings or soon after, or training took them for one."""
        labels = self.seen.label[first : last + DESCRIBED // 2]
        return bool((~np.isin(labels, ("", NORMAL))).any() or self.seen.unlearned[max(0, first - 1) : last + 1].any())

    def is_worth_replacing(self, error: float, length: int) -> bool:
        """Whether an error is well beyond what the sensor wanders in as many readings, as no estimate can follow."""
        stride = 1 + len(self.residual) // _SAMPLE
        wander = np.abs(self.residual[length::stride] - self.residual[:-length:stride])
        return bool(abs(error) > TUNING.wanders * np.median(wander))

    def _usual(self, size: NDArray[np.float64]) -> NDArray[np.float64]:
        day = max(2, min(self.day, len(size) // _LEAST_DAYS))
        largest = np.maximum.reduceat(size, np.arange(0, len(size), day))
        habit = np.quantile(largest, TUNING.habit_quantile, method="lower")
        moves = np.abs(self.change)
        resolution = np.quantile(moves[moves > 0], 0.1, method="lower")
        restless = TUNING.restless_times * median_filter(size, TUNING.restless_readings, mode="mirror")
        return np.maximum(restless, max(habit, resolution))
