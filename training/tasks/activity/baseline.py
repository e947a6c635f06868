"""What simple methods would have said."""

import numpy as np
from numpy.typing import NDArray

from edge_runtime.data.readings import Readings
from edge_runtime.stream.local_clock import time_of_week
from edge_runtime.times import DAY, HOUR, SECOND

FOREST, HABIT = "random forest", "usual label for the sensor and hour"
_WINDOW = 30
_FOREST_ROWS = 10_000


def habits(events: Readings, label: NDArray, shape: tuple[int, int], timezone: str | None) -> NDArray[np.int16]:
    """(sensors, hours): the commonest label. `shape` is (sensors, labels), and with no zone there is no clock."""
    counts, known = np.zeros((shape[0], 24, shape[1])), label >= 0
    np.add.at(counts, (events.sensor[known], _hour(events.time, timezone)[known], label[known]), 1)
    return (counts + 1e-9 * counts.sum(1, keepdims=True)).argmax(2).astype(np.int16)


def by_habit(table: NDArray[np.int16], events: Readings, instants: NDArray, timezone: str | None) -> NDArray:
    return table[events.sensor[_latest(events, instants)], _hour(instants, timezone)]


def by_forest(events: Readings, earlier: NDArray, label: NDArray, instants: NDArray, timezone: str | None) -> NDArray:
    """Trained on the `earlier` instants and their `label`, from a window of the last events and the clock."""
    from sklearn.ensemble import RandomForestClassifier

    some = slice(None, None, -(-len(earlier) // _FOREST_ROWS))
    forest = RandomForestClassifier(40, min_samples_split=10, class_weight="balanced", random_state=0)
    forest.fit(_window_features(events, earlier[some], timezone), label[some])
    parts = np.array_split(instants, -(-len(instants) // 50_000))
    return np.concatenate([forest.predict(_window_features(events, part, timezone)) for part in parts])


def _window_features(events: Readings, instants: NDArray, timezone: str | None) -> NDArray[np.float32]:
    latest = _latest(events, instants)
    clock = events.time / SECOND if timezone else np.arange(len(events))
    now = instants / SECOND if timezone else latest
    columns = [events.sensor[latest], events.sensor[np.maximum(latest - 1, 0)], _hour(instants, timezone)]
    for sensor in np.unique(events.sensor):
        fired = np.flatnonzero(events.sensor == sensor)
        so_far = fired.searchsorted(latest, side="right")
        quiet = np.where(so_far > 0, now - clock[fired[so_far - 1]], np.inf)
        columns += [so_far - fired.searchsorted(latest - _WINDOW, side="right"), np.minimum(quiet, 86400)]
    return np.array(columns, np.float32).T


def _latest(events: Readings, instants: NDArray) -> NDArray[np.intp]:
    return np.maximum(events.time.searchsorted(instants, side="right") - 1, 0)


def _hour(instants: NDArray, timezone: str | None) -> NDArray[np.int64]:
    return time_of_week(instants, timezone) % DAY // HOUR if timezone else np.zeros(len(instants), np.int64)
