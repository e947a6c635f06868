"""Readings that a wrong clock put years from the rest. One would pass for the start or the end of the history."""

from dataclasses import replace

import numpy as np

from edge_runtime.times import DAY, iso
from training.history.file import counted
from training.history.merge import Merged

_APART = 365 * DAY
_MOST_SHARE = 0.01


def without_strays(rows: Merged, notes: list[str]) -> Merged:
    time = rows.time
    if not len(time) or time[-1] - time[0] <= _APART:
        return rows
    edges = np.concatenate([[0], np.flatnonzero(np.diff(time) > _APART) + 1, [len(time)]])
    large = np.flatnonzero(np.diff(edges) > _MOST_SHARE * len(time))
    kept = slice(edges[large[0]], edges[large[-1] + 1]) if len(large) else slice(0, len(time))
    strays = len(time) - len(time[kept])
    if not 0 < strays <= _MOST_SHARE * len(time):
        return rows
    example = iso(int(time[0 if kept.start else -1]))
    notes.append(f"dropped {counted(strays, 'reading')} dated over a year from all the rest, such as {example}")
    columns = "time", "sensor", "value", "word", "origin", "file"
    return replace(rows, **{column: getattr(rows, column)[kept] for column in columns})
