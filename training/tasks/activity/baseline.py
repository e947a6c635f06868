"""What simple methods would have said."""

from collections.abc import Mapping, Sequence
from math import ceil

import numpy as np
from numpy.typing import NDArray

from edge_runtime.data.readings import Readings
from edge_runtime.data.roles import Role
from edge_runtime.stream.local_clock import time_of_week
from edge_runtime.times import DAY, HOUR, SECOND

FOREST = "random forest"
HABIT = "usual label for the sensor and hour"
ROOM = "room of the last event"
_WINDOW = 30
_FOREST_ROWS = 10_000
_ROWS_AT_ONCE = 50_000
_BY_ROOM = {
    "kitchen": "cooking",
    "bathroom": "bathroom",
    "toilet": "bathroom",
    "bedroom": "sleeping",
    "living_room": "relaxing",
    "dining_room": "eating",
    "office": "working",
}


def habit_table(events: Readings, label: NDArray, shape: tuple[int, int], timezone: str | None) -> NDArray[np.int16]:
    """(sensors, hours): the commonest label. `shape` is (sensors, labels), and with no zone there is no clock."""
    counts = np.zeros((shape[0], 24, shape[1]))
    known = label >= 0
    np.add.at(counts, (events.sensor[known], _hour(events.time, timezone)[known], label[known]), 1)
    return (counts + 1e-9 * counts.sum(1, keepdims=True)).argmax(2).astype(np.int16)


def room_table(roles: Sequence[Role | None], code: Mapping[str, int]) -> NDArray[np.int16]:
    """As `habit_table`, from rooms and each activity's `code`. -1 is a sensor that leaves the label as it is."""
    said = [role and ("away" if role.thing == "front_door" else _BY_ROOM.get(role.room)) for role in roles]
    return np.array([[code.get(each or "", -1)] * 24 for each in said], np.int16)


def by_table(table: NDArray[np.int16], events: Readings, instants: NDArray, timezone: str | None) -> NDArray:
    telling = events[table[events.sensor, 0] >= 0]
    if not len(telling):
        return np.zeros(len(instants), np.int16)
    return table[telling.sensor[_latest(telling, instants)], _hour(instants, timezone)]


def by_forest(events: Readings, earlier: NDArray, label: NDArray, instants: NDArray, timezone: str | None) -> NDArray:
    """Trained on the `earlier` instants and their `label`, from a window of the last events and the clock."""
    from sklearn.ensemble import RandomForestClassifier

    some = slice(None, None, ceil(len(earlier) / _FOREST_ROWS))
    forest = RandomForestClassifier(40, min_samples_split=10, class_weight="balanced", random_state=0)
    forest.fit(_window_features(events, earlier[some], timezone), label[some])
    parts = np.array_split(instants, ceil(len(instants) / _ROWS_AT_ONCE))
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
