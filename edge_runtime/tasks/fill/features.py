"""All that the past says of a silent sensor, as the inputs of the graph that weighs it."""

import copy
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge_runtime.tasks.fill.kalman import KalmanFilter

Screening = Callable[[NDArray, NDArray], Sequence[NDArray]]
"""(readings, distrusted) to standardised readings, the neighbours' estimates, their spread, and which are believed."""

_GLITCH_STEPS = 3
"""A reading that its neighbours contradict is only remembered once that has gone on for longer."""
_LEAST = np.float32(1e-3)


class _Signals(NamedTuple):
    """What is averaged of each sensor's readings. A residual is the reading less the neighbours' estimate."""

    level: NDArray
    residual: NDArray
    offset: NDArray
    """The reading less the filter's value."""
    level_square: NDArray
    residual_square: NDArray
    move: NDArray
    residual_move: NDArray


_SPANS_BY_SIGNAL = ((1, 3, 16, 128), (1, 4, 24, 192), (1,), (128,), (192,), (6, 96), (6, 96))
"""The steps over which each of the `_Signals` is averaged."""
_SPANS = np.concatenate(_SPANS_BY_SIGNAL).astype(np.float32)[:, None]
_SIGNAL_OF_AVERAGE = np.repeat(np.arange(len(_SPANS_BY_SIGNAL)), [len(spans) for spans in _SPANS_BY_SIGNAL])
_FIRST_AVERAGES = list(accumulate(map(len, _SPANS_BY_SIGNAL)))[:-1]


class GapFeatures(NamedTuple):
    """A row per silent reading, in standardised units. The fields are the graph's inputs."""

    sensor: NDArray[np.int64]
    estimates: NDArray[np.float32]
    """(cells, estimates): the one to build on, the plain one to fall back on, then the rest."""
    unit: NDArray[np.float32]
    """About how wrong the first may be."""
    context: NDArray[np.float32]
    """(cells, n): `log_distance`, then what else bears on the weighing."""

    @classmethod
    def of(
        cls, sensor: NDArray, estimates: Sequence[NDArray], unit: NDArray, distance: NDArray, context: Sequence[NDArray]
    ) -> "GapFeatures":
        """`distance` is in steps from the nearest reading."""
        table = np.stack(estimates, 1, dtype=np.float32)
        return cls(sensor, table, unit, np.stack([np.log1p(distance), *context], 1, dtype=np.float32))

    @property
    def first_estimate(self) -> NDArray[np.float32]:
        return self.estimates[:, 0]

    @property
    def plain_estimate(self) -> NDArray[np.float32]:
        return self.estimates[:, 1]

    @property
    def log_distance(self) -> NDArray[np.float32]:
        """log(1 + steps from the nearest reading)"""
        return self.context[:, 0]


class RunningFeatures:
    """Carries the filters and the moving averages from step to step."""

    def __init__(self, screen: Screening, dynamics: Sequence[NDArray]) -> None:
        """The sensors are those of each group in `dynamics`, one group after the other."""
        self._screen = screen
        self._filters = [KalmanFilter(group) for group in dynamics]
        count = sum(each.count for each in self._filters)
        self._averages = np.zeros((len(_SPANS), count), np.float32)
        self._readings = np.zeros(count, np.int64)
        """How many the averages have taken."""
        self._age = np.zeros(count, np.int64)
        self._contradicted = np.zeros(count, np.int64)
        """For how many steps in a row."""
        self._before = np.zeros((2, count), np.float32)
        """The last step's filtered values, and their residuals."""

    def fork(self) -> "RunningFeatures":
        """Features that go on from here by themselves."""
        fork = copy.copy(self)  # its arrays are replaced, never changed in place
        fork._filters = [each.fork() for each in self._filters]
        return fork

    def push(
        self, value: NDArray, distrusted: NDArray[np.bool_], clock: NDArray, wanted: NDArray[np.bool_]
    ) -> tuple[NDArray[np.intp], GapFeatures | None]:
        """Takes the next (steps, sensors). Gives the row and the features of each `wanted` cell, in order of time."""
        standard, expected, spread, believed = self._screen(value, distrusted[None].repeat(len(value), 0))
        unknown = believed == 0
        filtered, deviation = self._filter(standard, unknown, clock)
        counts, age = self._counted(~np.isnan(value), unknown)
        levels = np.concatenate([self._before[None], np.stack([filtered, filtered - expected], 1)])
        self._before = levels[-1]
        move, residual_move = np.diff(levels, axis=0).swapaxes(0, 1)
        residual = standard - expected
        signals = _Signals(
            standard, residual, standard - filtered, standard**2, residual**2, np.abs(move), np.abs(residual_move)
        )
        averages = self._averaged(signals, counts)  # (steps, averages, sensors)

        row, sensor = cell = wanted.nonzero()
        if not len(row):
            return row, None
        own = _Signals(*np.split(averages[row, :, sensor].T, _FIRST_AVERAGES))  # each (spans, cells)
        site = _Signals(*np.split(averages.mean(2)[row].T, _FIRST_AVERAGES))
        # A sensor that is silent from the start has no last value, so nothing to fall back on.
        own_levels = np.where(averages[row, :, sensor].any(1), own.level, filtered[cell])
        estimates = [
            filtered[cell] + own.offset[0],
            *own_levels,
            *(expected[cell] + own.residual),
            expected[cell],
            filtered[cell] - move[cell],
        ]
        unit = deviation[cell] + _LEAST
        sizes = [
            *own.move,
            *own.residual_move,
            np.sqrt(np.abs(own.level_square[0] - own.level[-1] ** 2)),
            np.sqrt(np.abs(own.residual_square[0] - own.residual[-1] ** 2)),
            signals.move.mean(1)[row],
            site.move[0],
            unit,
            spread[cell],
        ]
        # The level itself is left out: a new season takes it where training never was.
        context = [*np.log(np.array(sizes) + _LEAST), unknown.mean(1)[row], *clock[row].T]
        return row, GapFeatures.of(sensor, estimates, unit, age[cell], context)

    def _filter(self, standard: NDArray, unknown: NDArray[np.bool_], clock: NDArray) -> tuple[NDArray, NDArray]:
        filtered = np.empty_like(standard)
        deviation = np.empty_like(standard)
        start = 0
        for each in self._filters:
            group = np.s_[:, start : start + each.count]
            filtered[group], deviation[group] = each.follow(standard[group], unknown[group], clock)
            start += each.count
        return filtered, deviation

    def _counted(self, heard: NDArray[np.bool_], unknown: NDArray[np.bool_]) -> tuple[NDArray[np.bool_], NDArray]:
        """Which readings enter the averages, and the steps since the last that did."""
        contradicted = _rows_since(~(heard & unknown), self._contradicted)
        is_first = self._readings + heard.cumsum(0) == 1
        counts = heard & ((contradicted == 0) | (contradicted > _GLITCH_STEPS) | is_first)
        age = _rows_since(counts, self._age)
        self._contradicted = contradicted[-1]
        self._age = age[-1]
        return counts, age

    def _averaged(self, signals: _Signals, counts: NDArray[np.bool_]) -> NDArray[np.float32]:
        """Moving averages over the readings that count, after each step: (steps, averages, sensors)."""
        readings = self._readings + counts.cumsum(0)
        self._readings = readings[-1]
        rates = counts[:, None] / np.minimum(_SPANS, np.maximum(readings, 1, dtype=np.float32)[:, None])
        averages = np.stack(signals, 1)[:, _SIGNAL_OF_AVERAGE] * rates
        kept = 1 - rates
        latest = self._averages
        for row in range(len(averages)):
            averages[row] += kept[row] * latest
            latest = averages[row]
        self._averages = latest.copy()
        return averages


def _rows_since(happens: NDArray[np.bool_], before: NDArray[np.int64]) -> NDArray[np.int64]:
    """Rows since each column was last true. `before` is that count for the row above the first."""
    row = np.arange(1, len(happens) + 1)[:, None]
    return row - np.maximum.accumulate(np.where(happens, row, -before), axis=0)
