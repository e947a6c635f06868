"""Exports that give each sensor a time column of its own: `time,a,time,b`."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from training.history.header import key
from training.history.spellings import is_time
from training.history.table import Table, examples, is_empty
from training.history.times.time_columns import holds_dates
from training.survey.field_names import names_time


def tables_side_by_side(table: Table) -> list[Table]:
    """A table for each time column, or else the one that was given."""
    times = _own_time_columns(table)
    if len(times) < 2 or all(table.columns[column].equals(table.columns[times[0]]) for column in times):
        return [table]
    width = max(column + 1 for column, name in enumerate(table.names) if name)
    ends_with_time = times[-1] == width - 1 and times[0] > 0
    edges = [0, *(column + 1 for column in times)] if ends_with_time else [*times, width]
    sizes = np.diff(edges)
    has_one_name = len({key(table.names[column]) for column in times}) == 1
    # A logger may also give the time of each maximum beside it, but not for every column.
    if sizes.min() < 2 or not (has_one_name or (times[0] == 0 and sizes.min() == sizes.max())):
        return [table]
    table.file.note(f"read {len(times)} tables side by side, each with its own times")
    names = table.distinct_names([n for n, name in enumerate(table.names) if name and n not in times])
    parts = []
    for time, (start, end) in zip(times, pairwise(edges), strict=True):
        own = [names.get(column, table.names[column]) for column in range(start, end)]
        part = replace(table, names=own, columns=table.columns[start:end], units=table.units[start:end])
        parts.append(part[np.flatnonzero(~is_empty(table.columns[time]))])
    return parts


def _own_time_columns(table: Table) -> list[int]:
    """Numbers count as times only under a name that is repeated."""
    named = [column for column, name in enumerate(table.names) if names_time(name)]
    if len({key(table.names[column]) for column in named}) == 1:
        return [column for column in named if any(map(is_time, examples(table.columns[column])))]
    return [column for column in named if holds_dates(table.columns[column])]
