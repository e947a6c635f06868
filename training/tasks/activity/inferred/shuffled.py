"""Days that were never lived, spliced from pieces of real ones.

Of someone who is in bed every night, a network learns that the night itself means sleep, and would not notice them
leave. In these days anything may follow anything, at any hour.
"""

import numpy as np
from numpy.typing import NDArray

from edge_runtime.data.history import History
from edge_runtime.data.readings import RETAINED, Readings
from edge_runtime.times import DAY, HOUR, MINUTE
from training.history.labels import Labels
from training.tasks.activity.inferred.evidence import SLOT
from training.tasks.activity.selection import discrete_events

_LENGTH = 14 * DAY
_MOST_READINGS = 100_000
_PIECE = 10 * MINUTE, 4 * HOUR
_LONGEST_OUTING = 12 * HOUR
_SOURCE_SHARE = 0.85
"""The end of the history is held out."""


def with_shuffled_days(history: History, labels: Labels, inferred: Labels, seed: int) -> tuple[History, Labels]:
    """The history and its `labels`, with such days before them. The `inferred` labels say where a cut is possible."""
    rng = np.random.default_rng(seed)
    events = np.append(discrete_events(history).time, history.end + DAY)
    last = int(inferred.start[0] + _SOURCE_SHARE * (inferred.end[-1] - inferred.start[0]))
    is_away = inferred.label == inferred.names.index("away")
    # A piece starts with a movement, and never within an outing or with the return from one.
    is_start = (events[events.searchsorted(inferred.start)] < inferred.start + SLOT) & (inferred.start < last)
    starts = inferred.start[is_start & ~is_away & ~np.roll(is_away, 1)]
    if not len(starts):
        return history, labels
    by_sensor = [np.flatnonzero(history.readings.sensor == each) for each in range(len(history.sensors))]
    parts = [history.readings]
    spans = labels.spans()
    now = history.start - DAY
    count = 0
    while history.start - now < _LENGTH and count < _MOST_READINGS:
        start = int(rng.choice(starts))
        end = min(start + int(rng.integers(*_PIECE)), history.end)
        spell = inferred.start.searchsorted(end, side="right") - 1
        if is_away[spell]:
            end = min(max(end, int(inferred.end[spell]) + 2 * SLOT), start + _LONGEST_OUTING)
        shift = now - end
        piece = Readings.joined(
            [_held_at(history.readings, by_sensor, start), history.between(start, end - 1).readings]
        )
        parts.append(Readings(piece.time + shift, piece.sensor, piece.value, piece.origin))
        for row in np.flatnonzero((labels.end > start) & (labels.start < end)):
            first = max(start, int(labels.start[row]))
            stop = min(end, int(labels.end[row]))
            spans.append((first + shift, stop + shift, labels.names[labels.label[row]]))
        now = start + shift
        count += len(piece)
    return History(history.sensors, Readings.joined(parts).in_time_order()), Labels.flattened(spans)


def _held_at(readings: Readings, by_sensor: list[NDArray[np.intp]], time: int) -> Readings:
    """Each sensor's value just before `time`, as retained readings then."""
    first_after = readings.time.searchsorted(time)
    rows = [own[before - 1] for own in by_sensor if (before := own.searchsorted(first_after))]
    return Readings.of([time] * len(rows), readings.sensor[rows], readings.value[rows], [RETAINED] * len(rows))
