"""Tables of intervals: labels, teach files and incident lists."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from edge_runtime.times import iso
from training.history.daylight_saving import from_wall_clock, passes
from training.history.file import File, counted, some
from training.history.header import gist
from training.history.table import Table, is_empty, read_table
from training.history.timestamps import NO_TIME, read_stamps
from training.labels import Labels
from training.site import Site
from training.terminal import note

_NAMES = {
    "start": ("start", "start_time", "starttime", "begin", "from", "started"),
    "end": ("end", "end_time", "endtime", "stop", "to", "until", "ended"),
    "label": ("label", "activity", "class", "name"),
    "sensor": ("sensor", "entity_id", "tag"),
}


@dataclass(frozen=True)
class Interval:
    start: int
    end: int
    label: str
    sensor: str
    line: int


def read_labels(path: Path, site: Site) -> Labels:
    """Where intervals overlap, the one that starts later counts. `Meal prep.` and `meal_prep` are one label."""
    rows = read_intervals(path, site)
    if not rows:
        note(f"{Path(path).name}: holds no labels")
    counts = Counter(row.label for row in rows)
    commonest = {_gist(label): label for label in reversed(dict(counts.most_common()))}
    spelling = {label: commonest[_gist(label)] for label in counts}
    if others := [label for label in counts if spelling[label] != label]:
        note(f"{Path(path).name}: read {some(others)} as {some([spelling[label] for label in others])}")
    return Labels.flattened([(row.start, row.end, spelling[row.label]) for row in rows])


def _gist(label: str) -> str:
    return " ".join(gist(label).replace("_", " ").split())


def read_intervals(path: Path, site: Site, required: Sequence[str] = ("label",)) -> list[Interval]:
    """The rows of `start,end[,sensor][,label]` in the file's order. Each must have the `required` cells."""
    file = File(Path(path), site)
    table = read_table(file, _NAMES["start"], timed=False)
    start, end, *_ = (table.column(_NAMES[name]) for name in ("start", "end", *required))
    texts = pl.concat([start, end] if start.dtype == end.dtype else [start.cast(pl.String), end.cast(pl.String)])
    stamps = read_stamps(texts, file)  # as one column, so that both have the same order of day and month
    time, local = stamps.time.reshape(2, -1), stamps.local.reshape(2, -1)
    unread = time == NO_TIME
    has_digit = texts.cast(pl.String).str.contains(r"^\W*\d|\d:\d").fill_null(False).to_numpy().reshape(2, -1)
    blank = (is_empty(texts) | texts.cast(pl.String).str.to_lowercase().eq_missing("end").to_numpy()).reshape(2, -1)
    remark = unread.all(axis=0) & ~has_digit.any(axis=0) & blank.any(axis=0)  # a total, or the header again
    for row, side in np.argwhere((unread & ~remark).T)[:1]:
        problem = f"the {('start', 'end')[side]} {str((start, end)[side][int(row)] or '')[:40]!r} is not a time"
        raise file.error(f"{problem}; write it as 2026-01-31 14:05:00", table.lines[row])
    if remark.any():
        file.note(
            f"dropped {counted(int(remark.sum()), 'row')} with no times, the first on line {table.lines[remark][0]}"
        )
    table, time, local = table[np.flatnonzero(~remark)], time[:, ~remark], local[:, ~remark]
    _localise(time, local, table)
    labels, sensors = (table.texts(_NAMES[name], name in required) for name in ("label", "sensor"))
    labels = [" ".join(label.split()) for label in labels]  # a pasted one may hold no-break spaces or line breaks
    rows = list(map(Interval, *time.tolist(), labels, sensors, table.lines.tolist()))
    for each in rows:
        if each.end < each.start:
            raise file.error(f"the end {iso(each.end)} is before the start {iso(each.start)}; swap them", each.line)
    for text in file.notes:
        note(text)
    return rows


def _localise(time: NDArray[np.int64], local: NDArray[np.bool_], table: Table) -> None:
    """Row by row, start then end, is the order in which a repeated hour shows."""
    if local.any():
        lines = np.repeat(table.lines, 2).reshape(-1, 2)[local.T]
        first, second = passes(time.T[local.T], lines, table.file)
        time.T[local.T] = (
            first if np.array_equal(first, second) else from_wall_clock(time.T[local.T], lines, table.file)
        )
