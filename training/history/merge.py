"""The rows of several files as one run in time order, under the site's own names for its sensors."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from edge_runtime.data.sensors import MAX_SENSORS
from edge_runtime.data.units import SAME_UNIT, conversion, is_unit
from edge_runtime.errors import KithError
from training.config.site import Site
from training.history.cells import EMPTY
from training.history.header import clean
from training.history.rows import Hint, Rows


@dataclass
class Merged:
    """The cells of all files, as in `Rows`, with the number of the table that each came from."""

    time: NDArray[np.int64]
    sensor: NDArray[np.int32]
    value: NDArray[np.float64]
    word: NDArray[np.int32]
    origin: NDArray[np.uint8]
    file: NDArray[np.uint16]
    names: list[str]
    words: list[str]
    hints: dict[str, Hint]
    wide: set[str]
    """The sensors that came from wide tables."""


def renaming(found: Iterable[str], site: Site, known: Iterable[str]) -> dict[str, str]:
    """From names in files to the site's. Letter case is ignored where nothing matches exactly."""
    exact = {name: name for name in [*known, *site.sensors]}
    exact |= {clean(given.history_name): name for name, given in site.sensors.items() if given.history_name}
    found = set(found)
    loose = {clean(old).casefold(): new for old, new in exact.items() if old not in found}
    return {name: exact.get(name) or loose.get(name.casefold(), name) for name in found}


def merged(parts: list[Rows], renamed: dict[str, str], units: dict[str, str]) -> Merged:
    """Empties `parts`, so that a large history is not held twice. `units` are those that sensors are known to have."""
    names = sorted(set(renamed.values()))
    if len(names) > MAX_SENSORS:
        raise KithError(f"the files hold {len(names):,} sensors, but a site may have {MAX_SENSORS:,}; export fewer")
    position = {name: index for index, name in enumerate(names)}
    hints: dict[str, Hint] = {}
    for part in sorted(parts, key=lambda each: each.time.max(initial=0) if len(parts) > 1 else 0):
        for name in part.hints.keys() & renamed.keys():
            earlier = hints.get(renamed[name], Hint())
            hints[renamed[name]] = replace(part.hints[name], unit=part.hints[name].unit or earlier.unit)
    for part in parts:
        _mark_other_units(
            part, [units.get(renamed[name]) or hints.get(renamed[name], Hint()).unit for name in part.names]
        )
    wide = {renamed[name] for part in parts if part.wide for name in part.names}
    words: list[str] = []
    pieces: list[list[NDArray]] = [[] for _ in range(6)]
    while parts:
        part = parts.pop(0)
        count = len(part.time)
        cells = part.cells
        sensor = np.array([position[renamed[name]] for name in part.names], np.int32)[part.sensor]
        cells.word[cells.word >= 0] += len(words)
        words += cells.words
        origin = np.zeros(count, np.uint8) if part.origin is None else part.origin
        file = np.full(count, len(pieces[0]), np.uint16)
        arrays: list[NDArray] = [part.time, sensor, cells.value, cells.word, origin, file]
        for column, piece in zip(pieces, arrays, strict=True):
            column.append(piece)
        del part, cells, arrays
    time = np.concatenate(pieces[0])
    order = slice(None) if (time[1:] >= time[:-1]).all() else np.argsort(time, kind="stable")
    del time
    time, sensor, value, word, origin, file = (_joined(pieces.pop(0))[order] for _ in range(6))
    return Merged(time, sensor, value, word, origin, file, names, words, hints, wide)


def _mark_other_units(part: Rows, wanted: list[str]) -> None:
    """Where a file states another unit than the sensor has, its values get converted, or are missing."""
    for number, (name, unit) in enumerate(zip(part.names, wanted, strict=True)):
        stated = part.hints.get(name, Hint()).unit
        if is_unit(stated) and is_unit(unit) and conversion(stated, unit) != SAME_UNIT:
            part.mark_unit(np.flatnonzero(part.sensor == number), stated)


def _joined(pieces: Sequence[NDArray]) -> NDArray:
    return pieces[0] if len(pieces) == 1 and pieces[0].flags.writeable else np.concatenate(pieces)


def repeats(time: NDArray[np.int64], value: NDArray[np.float64], file: NDArray[np.uint16]) -> NDArray[np.bool_]:
    """One sensor's readings that only say again what is known of their instant. On, off, on is no repeat."""
    again = np.zeros(len(time), bool)
    tied = time[1:] == time[:-1]
    if tied.any():
        again[1:] = tied & ((value[1:] == value[:-1]) | (np.isnan(value[1:]) & np.isnan(value[:-1])))
        if file.min() != file.max():
            frame = pl.DataFrame({"time": time, "value": value, "file": file})
            again |= frame.select(pl.col("file") > pl.col("file").min().over("time", "value")).to_series().to_numpy()
    return again


def idle_cells(time: NDArray[np.int64], word: NDArray[np.int32], period: float | None) -> NDArray[np.bool_]:
    """The empty cells of a wide table that mean "no report": all, but where a periodic sensor's report was due."""
    empty = word == EMPTY
    if not period or not empty.any():
        return empty
    reports = np.concatenate([[time[0] - int(2e6 * period)], time[~empty]])
    silent_for = time - reports[reports.searchsorted(time, "right") - 1]
    own_row = np.diff(time, prepend=reports[0]) > 0.75e6 * period
    return empty & ~((silent_for >= 1.5e6 * period) | (own_row & (silent_for > 0)))
