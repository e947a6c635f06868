"""Which sensors and readings a model is trained on."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from edge_runtime.data.history import History
from edge_runtime.data.readings import Readings
from edge_runtime.errors import KithError
from edge_runtime.stream.stream import Stream
from edge_runtime.tasks.activity.traces import CONTINUOUS, advance_clocks
from edge_runtime.times import DAY, NEVER
from training.core.events import events_of
from training.core.job import NotEnoughData
from training.history.labels import Labels
from training.models.top_k import top_neighbours
from training.tasks.activity.settings import ActivitySettings

MAX_INPUTS = 128
MAX_READINGS = 2_000_000
"""Of the sensors that advance the event clocks, and as many again of the others."""
LONGEST_LOOKBACK = 2 * DAY


def choose_inputs(history: History, settings: ActivitySettings) -> tuple[History, list[str]]:
    """The history of the inputs alone, and notes on what was left out."""
    known = {sensor.name for sensor in history.sensors}
    for key, names in (("sensors", settings.sensors), ("ignore", settings.ignore)):
        if unknown := [name for name in names if name not in known]:
            raise KithError(f"activity.{key}: there is no sensor {unknown[0]!r}; check its spelling")
    if len(set(settings.sensors)) > MAX_INPUTS:
        raise KithError(f"activity.sensors: name {MAX_INPUTS} at most")
    events = np.bincount(events_of(history).sensor, minlength=len(history.sensors))
    wanted = set(settings.sensors or known) - {settings.label_sensor, *settings.ignore}
    usable = [index for index, sensor in enumerate(history.sensors) if sensor.name in wanted and events[index] > 1]
    if not usable:
        raise NotEnoughData("it needs a sensor whose value changes")
    usable.sort(key=lambda index: (history.sensors[index].kind in CONTINUOUS, -events[index]))
    notes = []
    if len(usable) > MAX_INPUTS:
        notes.append(f"reads {MAX_INPUTS} of {len(usable)} sensors, states first; activity.sensors chooses others")
    return history.for_sensors([history.sensors[index] for index in sorted(usable[:MAX_INPUTS])]), notes


def near_labels(history: History, label_sets: Sequence[Labels]) -> tuple[History, list[str]]:
    """The readings that labelled time depends on, cut down to a bounded number."""
    readings = history.readings
    notes = []
    kept = np.zeros(len(readings), bool)
    for labels in label_sets:
        following = labels.end.searchsorted(readings.time, side="right")
        kept |= np.append(labels.start, NEVER)[following] - LONGEST_LOOKBACK <= readings.time
    discrete = np.array(advance_clocks(history.sensors))[readings.sensor]
    if len(rows := np.flatnonzero(kept & discrete)) > MAX_READINGS:
        kept[: rows[-MAX_READINGS]] = False
        notes.append(f"trained on the newest {MAX_READINGS:,} readings in and before labelled time")
    if len(others := np.flatnonzero(kept & ~discrete)) > MAX_READINGS:  # sums of changes hardly notice thinning
        kept[others] = np.random.default_rng(0).random(len(others)) < MAX_READINGS / len(others)
    return History(history.sensors, readings[kept]), notes


def discrete_events(history: History) -> Readings:
    """The events that stand for what people do: those that advance the event clocks."""
    events = events_of(history)
    return events[np.array(advance_clocks(history.sensors))[events.sensor]]


def unheard_spans(history: History) -> Labels:
    """The time in which every sensor was missing, which is no silence."""
    batch = Stream(history.sensors).feed(history.readings)
    gaps = batch.readings[np.array(batch.gaps, np.intp)]
    missing: set[int] = set()
    edges: list[int] = []
    for time, sensor, value in zip(gaps.time.tolist(), gaps.sensor.tolist(), gaps.value.tolist(), strict=True):
        if value != value:
            missing.add(sensor)
        else:
            missing.discard(sensor)
        if (len(missing) == len(history.sensors)) != len(edges) % 2:
            edges.append(time)
    spans = zip(edges[::2], [*edges[1::2], NEVER], strict=False)
    return Labels.flattened((start, end, "unheard") for start, end in spans)


def firing_order(events: Readings, sensors: int, neighbours: int) -> NDArray[np.int64]:
    """(sensors, 1 + k): each sensor, then those that most often fire just before it."""
    before = np.bincount(events.sensor[1:] * sensors + events.sensor[:-1], minlength=sensors**2).reshape(sensors, -1)
    return top_neighbours(before, neighbours)
