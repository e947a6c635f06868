"""A history in slots of half a minute: which sensors fired, and which stood on or off."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edge_runtime.data.history import History
from edge_runtime.data.roles import Role
from edge_runtime.data.sensors import Sensor
from edge_runtime.stream.local_clock import time_of_week
from edge_runtime.times import DAY, HOUR, MINUTE, SECOND
from training.core.events import events_of
from training.tasks.activity.selection import unheard_spans

SLOT = 30 * SECOND
_LEVEL_COUNTS_FOR = 10 * MINUTE
"""After that a level says nothing new, and a stuck sensor's would outweigh all else."""
_BURST_SLOTS = 6
_IDLE = ("off", "standby", "idle")


@dataclass(frozen=True)
class SlotEvidence:
    """But for the first three, each field is (slots, sensors) and holds 0 or 1."""

    end: NDArray[np.int64]
    hour: NDArray[np.float64]
    """Local."""
    heard: NDArray[np.bool_]
    fired: NDArray[np.float32]
    fired_lately: NDArray[np.float32]
    """In the slots just before. A faulty sensor, or one that sees a curtain, fires in bursts."""
    on: NDArray[np.float32]
    """It did not fire, but it came on not long ago and still is."""
    off: NDArray[np.float32]


def evidence_of(history: History, roles: Sequence[Role], timezone: str) -> SlotEvidence:
    """`roles` has one for each of the history's sensors."""
    start = history.start // SLOT * SLOT
    end = np.arange(start + SLOT, history.end + SLOT + 1, SLOT)
    fired, on, off, lately = np.zeros((4, len(end), len(roles)), np.float32)
    events = events_of(history)
    for column, (sensor, role) in enumerate(zip(history.sensors, roles, strict=True)):
        own = events[events.sensor == column]
        time, is_on = _switchings(sensor, own.time, own.value)
        if not len(time):
            continue
        # Shutting a door takes a person, and so does getting up. A motion sensor goes off by its timer.
        by_a_person = is_on | (role.sense in ("contact", "pressure"))
        fired[(time[by_a_person] - start) // SLOT, column] = 1
        if role.sense != "contact" and sensor.kind != "event":
            newest = time.searchsorted(end) - 1
            counts = (newest >= 0) & (end - time[newest] < _LEVEL_COUNTS_FOR) & (fired[:, column] == 0)
            on[:, column] = counts & is_on[newest]
            off[:, column] = counts & ~is_on[newest]
    for lag in range(1, _BURST_SLOTS + 1):
        np.maximum(lately[lag:], fired[:-lag], out=lately[lag:])
    heard = unheard_spans(history).at(end - SLOT // 2) < 0
    return SlotEvidence(end, time_of_week(end, timezone) % DAY / HOUR, heard, fired, lately, on, off)


def _switchings(sensor: Sensor, time: NDArray[np.int64], value: NDArray) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """When the sensor went on or off, and which. An appliance is on above a fifth of its highest power."""
    if sensor.kind == "event" or not len(time):
        return time, np.ones(len(time), bool)
    if sensor.kind == "category":
        is_on = ~np.isin(value, [code for code, text in enumerate(sensor.categories) if text.casefold() in _IDLE])
    else:
        is_on = value > (np.quantile(value, 0.99) / 5 if sensor.kind == "measurement" else 0)
    changed = np.diff(is_on, prepend=~is_on[0])
    return time[changed], is_on[changed]
