"""Different values for one sensor at one time, which no column or file name has told apart."""

import numpy as np
from numpy.typing import NDArray

from edge_runtime.data.sensors import Sensor
from edge_runtime.errors import KithError
from edge_runtime.times import MINUTE, iso
from training.history.file import counted
from training.survey.interleaving import is_interleaved

_FREQUENT = 0.25
"""Of a sensor's times. A clock that was set back, or a repeated hour, touches far fewer."""
_COARSEST_STAMP = MINUTE
"""A spreadsheet drops the seconds."""


def check_conflicts(sensor: Sensor, time: NDArray[np.int64], value: NDArray[np.float64], allowed: bool) -> str:
    """Refuses what looks like two series. Otherwise gives a note, if the readings have any conflict."""
    if sensor.kind == "event" or not (time[1:] == time[:-1]).any():
        return ""
    known = ~np.isnan(value)
    time = time[known]
    value = value[known]
    conflicts = np.flatnonzero((time[1:] == time[:-1]) & (value[1:] != value[:-1]))
    if not len(conflicts):
        return ""
    moments, first_rows, moment = np.unique(time, return_index=True, return_inverse=True)
    count = len(np.unique(time[conflicts]))
    # A state may well go on and off within one second.
    is_frequent = sensor.kind in ("measurement", "counter") and count >= max(2, _FREQUENT * len(moments))
    if is_frequent and not allowed:
        place_in_moment = np.arange(len(time)) - first_rows[moment]
        is_fast = np.diff(moments).min() <= _COARSEST_STAMP
        if not is_fast or is_interleaved(value, np.zeros(len(time), int), place_in_moment):
            row = conflicts[0]
            raise KithError(
                f"{sensor.name!r} is both {value[row]:g} and {value[row + 1]:g} at {iso(int(time[row]))}, and has "
                f"different values at {counted(count, 'time')} in all, as if two series shared its name. Add a column "
                "that tells them apart; if it is one sensor, --set history.conflicts=keep"
            )
    return (
        f"{'often' if is_frequent else 'now and then'} has different values at one time; they are kept in their order"
    )
