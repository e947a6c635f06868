"""All that the past says of a silent sensor, as the inputs of the graph that weighs it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge_runtime.tasks.fill.tracker import Tracker

Screen = Callable[[NDArray, NDArray], Sequence[NDArray]]
"""(readings, distrusted) to standardised readings, the neighbours' estimates, their spread, and which are believed."""

_GLITCH_STEPS = 3
"""A reading that its neighbours contradict is only remembered once that has gone on for longer."""
_LEVEL, _RESIDUAL, _OFFSET, _LEVEL_SQUARE, _RESIDUAL_SQUARE, _MOVE, _RESIDUAL_MOVE = range(7)
_MEMORIES = (
    *((_LEVEL, span) for span in (1, 3, 16, 128)),
    *((_RESIDUAL, span) for span in (1, 4, 24, 192)),
    (_OFFSET, 1),
    (_LEVEL_SQUARE, 128),
    (_RESIDUAL_SQUARE, 192),
    *((signal, span) for signal in (_MOVE, _RESIDUAL_MOVE) for span in (6, 96)),
)
_SIGNALS = np.array([signal for signal, _ in _MEMORIES])
_SPANS = np.array([span for _, span in _MEMORIES], np.float32)[:, None]
_SLOWEST = [_MEMORIES.index((_LEVEL, 128)), _MEMORIES.index((_RESIDUAL, 192))]
_SQUARES = [_MEMORIES.index((_LEVEL_SQUARE, 128)), _MEMORIES.index((_RESIDUAL_SQUARE, 192))]
_LEAST = np.float32(1e-3)


class Clues(NamedTuple):
    """A row per silent reading, in standardised units."""

    sensor: NDArray[np.int64]
    estimates: NDArray[np.float32]
    """Rival estimates: the one to build on, the plain one to fall back on, then the rest."""
    unit: NDArray[np.float32]
    """About how wrong the first may be."""
    context: NDArray[np.float32]
    """What else bears on the weighing. It starts with log(1 + steps from the nearest reading)."""


class Evidence:
    def __init__(self, screen: Screen, dynamics: Sequence[NDArray]) -> None:
        """The sensors are those of each group in `dynamics`, one group after the other."""
        self._screen = screen
        self._trackers = [Tracker(group) for group in dynamics]
        count = sum(tracker.count for tracker in self._trackers)
        self._memory = np.zeros((len(_MEMORIES), count), np.float32)
        self._remembered, self._age, self._doubted = np.zeros((3, count), np.int64)
        self._before = np.zeros((2, count), np.float32)

    def gather(
        self, value: NDArray, distrusted: NDArray[np.bool_], clock: NDArray, wanted: NDArray[np.bool_]
    ) -> tuple[NDArray[np.intp], Clues | None]:
        """Takes the next steps. Gives the row and the clues of each `wanted` cell, in order of time."""
        standard, expected, spread, believed = self._screen(value, distrusted[None].repeat(len(value), 0))
        heard, unknown = ~np.isnan(value), believed == 0
        tracked, deviation = self._track(standard, unknown, clock)
        doubted = _rows_since(~(heard & unknown), self._doubted)
        counts = heard & ((doubted == 0) | (doubted > _GLITCH_STEPS) | (self._remembered + heard.cumsum(0) == 1))
        age = _rows_since(counts, self._age)

        levels = np.concatenate([self._before[None], np.stack([tracked, tracked - expected], 1)])
        moves, self._before = np.diff(levels, axis=0), levels[-1]
        residual = standard - expected
        signals = [standard, residual, standard - tracked, standard**2, residual**2, *np.abs(moves).swapaxes(0, 1)]
        remembered = self._remember(np.stack(signals, 1), counts)

        row, sensor = wanted.nonzero()
        if not len(row):
            return row, None
        memory, now, near = remembered[row, :, sensor].T, tracked[row, sensor], expected[row, sensor]
        built_on = now + memory[_SIGNALS == _OFFSET][0]
        # A sensor that is silent from the start has no last value, so nothing to fall back on.
        own = np.where(memory.any(0), memory[_SIGNALS == _LEVEL], now)
        unit = deviation[row, sensor] + _LEAST
        site_moves = np.abs(moves[:, 0]).mean(1)[row], remembered[:, _SIGNALS == _MOVE][:, 0].mean(1)[row]
        wander = np.sqrt(np.abs(memory[_SQUARES] - memory[_SLOWEST] ** 2))
        sizes = np.log(np.array([*memory[_SIGNALS >= _MOVE], *wander, *site_moves, unit, spread[row, sensor]]) + _LEAST)
        # The level itself is left out: a new season takes it where training never was.
        context = [np.log1p(age[row, sensor]), *sizes, unknown.mean(1)[row], *clock[row].T]
        estimates = [built_on, *own, *(near + memory[_SIGNALS == _RESIDUAL]), near, now - moves[row, 0, sensor]]
        return row, Clues(sensor, np.stack(estimates, 1), unit, np.stack(context, 1, dtype=np.float32))

    def _track(self, standard: NDArray, unknown: NDArray[np.bool_], clock: NDArray) -> tuple[NDArray, NDArray]:
        tracked, deviation, start = np.empty_like(standard), np.empty_like(standard), 0
        for tracker in self._trackers:
            group = np.s_[:, start : start + tracker.count]
            tracked[group], deviation[group] = tracker.follow(standard[group], unknown[group], clock)
            start += tracker.count
        return tracked, deviation

    def _remember(self, signals: NDArray, counts: NDArray[np.bool_]) -> NDArray[np.float32]:
        """Moving averages over the readings that count, after each row: (rows, memories, sensors)."""
        seen = self._remembered + counts.cumsum(0)
        self._remembered = seen[-1]
        rates = counts[:, None] / np.minimum(_SPANS, np.maximum(seen, 1, dtype=np.float32)[:, None])
        remembered, kept, memory = signals[:, _SIGNALS] * rates, 1 - rates, self._memory
        for row in range(len(remembered)):
            remembered[row] += kept[row] * memory
            memory = remembered[row]
        self._memory = memory.copy()
        return remembered


def _rows_since(happens: NDArray[np.bool_], carried: NDArray[np.int64]) -> NDArray[np.int64]:
    """Rows since each column was last true. `carried` supplies and then keeps the newest."""
    row = np.arange(1, len(happens) + 1)[:, None]
    since = row - np.maximum.accumulate(np.where(happens, row, -carried), axis=0)
    carried[:] = since[-1]
    return since
