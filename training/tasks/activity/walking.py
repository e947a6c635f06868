"""What the gateway would have seen at given instants, with all its sensors or with some dead."""

from collections.abc import Iterator
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from edge_runtime.data.history import History
from edge_runtime.data.readings import Readings
from edge_runtime.stream.stream import Stream
from edge_runtime.tasks.activity.snapshots import Snapshots
from edge_runtime.tasks.activity.spec import TraceSpec
from edge_runtime.tasks.activity.traces import Traces
from edge_runtime.times import NEVER, SECOND
from training.tasks.activity.tuning import TUNING

_OUTAGE_SPELLS = 60
_BYTES_AT_ONCE = 2**22


def with_dead_sensors(history: History, most: float, rng: np.random.Generator) -> History:
    """The history in spells, each without a random share of the sensors, up to `most`."""
    readings = history.readings
    starts = np.unique(readings.time[np.arange(_OUTAGE_SPELLS) * len(readings) // _OUTAGE_SPELLS])
    dead = rng.random((len(starts), len(history.sensors))) < rng.uniform(0, most, (len(starts), 1))
    spell, sensor = np.nonzero(dead & (rng.random((len(starts), 1)) < TUNING.announced_outages))
    announced = Readings.of(starts[spell], sensor, np.full(len(spell), np.nan))
    heard = readings[~dead[starts.searchsorted(readings.time, side="right") - 1, readings.sensor]]
    return History(history.sensors, Readings.joined([announced, heard]).in_time_order())


def snapshots_at(history: History, spec: TraceSpec, timezone: str, instants: NDArray[np.int64]) -> Iterator[Snapshots]:
    """For each of the sorted `instants`, the inputs behind the result that was then in force.

    So where a dead sensor's event is the instant, the model is asked for the label that should still be standing.
    """
    traces = Traces(history.sensors, spec, timezone)
    batch = Stream(history.sensors).feed(history.readings, int(instants[-1]) + SECOND)
    events = [*batch.readings.time[batch.is_event].tolist(), NEVER]
    wanted = iter(instants.tolist())
    instant = next(wanted)
    at_once = max(1, _BYTES_AT_ONCE // traces.snapshot_bytes)
    waiting = 0
    for _ in chain([-NEVER], traces.walk(batch)):  # before the first event, nothing has been heard
        while instant < events[traces.events_seen] and instant < traces.next_tick:
            traces.snapshot()
            instant = next(wanted, NEVER)
            waiting += 1
            if waiting == at_once:
                yield traces.taken()
                waiting = 0
        if instant == NEVER:
            break
    while instant != NEVER:  # every sensor is dead, so no tick came
        traces.snapshot()
        instant = next(wanted, NEVER)
        waiting += 1
    if waiting:
        yield traces.taken()
