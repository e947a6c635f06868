"""Files with the same sensor names that are from different devices. Each file's name then becomes part of them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edge_runtime.errors import KithError
from training.history.cells import EMPTY
from training.history.file import File, some
from training.history.rows import Rows

_SENSORS_COMPARED = 8
_READINGS_COMPARED = 2000
_MONTHS = "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(tember)?|oct(ober)?|(nov|dec)(ember)?"
_WHEN = re.compile(
    rf"(?i)(?<![a-z\d])((19|20)\d\d([-_.T]?\d\d){{0,5}}|\d\d?[-_.]\d\d?[-_.](20)?\d\d|{_MONTHS}|part.?\d+|export)"
    r"(?![a-z\d])|\(\d+\)"
)
"""What tells one device's files from each other."""


@dataclass
class _Export:
    """One file's rows, with the readings of each sensor that has been compared."""

    path: Path
    rows: Rows
    start: int
    end: int
    _series: dict[str, tuple[NDArray[np.int64], NDArray[np.float64]]] = field(default_factory=dict)

    def series(self, name: str) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """In time order. A word stands as a number of its own."""
        if name not in self._series:
            cells = self.rows.cells
            own = np.flatnonzero((self.rows.sensor == self.rows.names.index(name)) & (cells.word > EMPTY))
            own = own[np.argsort(self.rows.time[own], kind="stable")]
            words = np.array([*(hash(word.casefold()) % 2**40 for word in cells.words), np.nan])
            value = np.where(np.isnan(cells.value[own]), words[cells.word[own]], cells.value[own])
            self._series[name] = self.rows.time[own], value
        return self._series[name]


def name_by_file(files: Sequence[File], parts: Sequence[Rows]) -> None:
    """Renames the sensors of `parts`, which were read from `files`, where a name alone would mix two devices."""
    for file, rows in zip(files, parts, strict=True):
        _take_wanted_names(file, rows)
    exports = [
        _Export(file.path, rows, int(rows.time.min()), int(rows.time.max()))
        for file, rows in zip(files, parts, strict=True)
        if len(parts) > 1 and len(rows.time)
    ]
    rivals = [pair for pair in combinations(exports, 2) if _are_two_devices(*pair)]
    if not rivals:
        return
    shared = {name for first, second in rivals for name in set(first.rows.names) & set(second.rows.names)}
    labels = [[_labels(export.path) for export in pair] for pair in rivals]
    level = next((n for n in range(3) if all(first[n] != second[n] for first, second in labels)), None)
    if level is None:
        raise KithError(
            f"{rivals[0][0].path} and {rivals[0][1].path} give {some(sorted(shared))} different values at the same "
            "times; name each file after its device"
        )
    for file, rows in zip(files, parts, strict=True):
        label = _labels(file.path)[level]
        if own := [name for name in rows.names if name in shared]:
            rows.rename({name: f"{label}/{name}" for name in own})
            file.note(f"put {label + '/'!r} before {some(own)}, as another file has other values for the same time")


def _take_wanted_names(file: File, rows: Rows) -> None:
    """A later export of one device alone keeps the names that its sensors were trained under."""
    for label in _labels(file.path) if file.wanted else ():
        names = {name: f"{label}/{name}" for name in rows.names if name.casefold() not in file.wanted}
        rows.rename({old: new for old, new in names.items() if new.casefold() in file.wanted})


def _labels(path: Path) -> tuple[str, str, str]:
    """What a file's device may be called: by its name without dates, with its folder too, or by its whole name."""
    stem = Path(path.name.removesuffix(".gz")).stem
    device = re.sub(r"[-_. ]{2,}", "_", _WHEN.sub("", stem)).strip("-_. ") or "export"
    return device, f"{path.absolute().parent.name}/{device}", stem


def _are_two_devices(first: _Export, second: _Export) -> bool:
    """Two exports of one device have the same readings where they overlap."""
    start = max(first.start, second.start)
    end = min(first.end, second.end)
    if start > end or first.path == second.path:
        return False
    # A logger's own file has all its readings. Two long files may be two recordings, with other times, of one sensor.
    is_most = 2 * (end - start) >= min(first.end - first.start, second.end - second.start)
    must_share_times = first.rows.wide and second.rows.wide and is_most
    shared = sorted(set(first.rows.names) & set(second.rows.names))[:_SENSORS_COMPARED]
    return sum(_vote(first.series(name), second.series(name), must_share_times) for name in shared) > 0


def _vote(first: tuple[NDArray, NDArray], second: tuple[NDArray, NDArray], must_share_times: bool) -> int:
    """1 if one sensor's readings say two devices, -1 if they say one, and 0 if they do not tell."""
    (time, value), (other_time, other_value) = sorted((first, second), key=lambda series: len(series[0]))
    if not len(time):
        return 0
    inside = np.flatnonzero((time >= other_time[0]) & (time <= other_time[-1]))[:_READINGS_COMPARED]
    time = time[inside]
    value = value[inside]
    nearest = other_time.searchsorted(time)
    same_time = other_time[nearest] == time
    same_value = np.isclose(other_value[nearest], value, rtol=1e-6, atol=0, equal_nan=True)
    compared = len(time) if must_share_times else same_time.sum()
    if compared < 2 or (same_value.all() and len(np.unique(value)) == 1):
        return 0
    return 1 if 2 * np.count_nonzero(same_time & same_value) < compared else -1
