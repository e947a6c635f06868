"""What each format makes of a file, before anything is known of its sensors."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from edge_runtime.data.readings import LATE, RECONNECTED, RESUMED, UNHEARD
from edge_runtime.data.sensors import MAX_SENSORS, Kind
from edge_runtime.data.source import Source
from training.history.cells import EMPTY, Cells, read_cells
from training.history.file import File, counted
from training.history.header import clean
from training.history.labels import Labels
from training.history.layout import Layout

SAID_MISSING = -3
"""In place of EMPTY, where an empty value means "missing, from now" for any sensor."""
LINK_WORDS = {LATE: "late", UNHEARD: "unheard", RESUMED: "resumed", RECONNECTED: "reconnected"}
"""How the column `link` of a pulled recording spells these origins."""


@dataclass(frozen=True)
class Hint:
    """What a file says about a sensor."""

    kind: Kind | None = None
    unit: str = ""
    place: str = ""
    quantity: str = ""
    on_change: bool = False
    """The file keeps changes only, so its gaps say nothing about how often the sensor reports."""
    source: Source | None = None


@dataclass
class Rows:
    time: NDArray[np.int64]
    sensor: NDArray[np.int32]
    names: list[str]
    cells: Cells
    hints: dict[str, Hint] = field(default_factory=dict)
    origin: NDArray[np.uint8] | None = None
    labels: Labels | None = None
    wide: bool = False
    layout: Layout | None = None


def long_rows(
    time: NDArray[np.int64],
    sensors: pl.Series,
    values: pl.Series,
    file: File,
    separator: str = ",",
    origin: NDArray[np.uint8] | None = None,
) -> Rows:
    """A reading per row. Rows that name no sensor are dropped."""
    sensor, names = numbered(sensors, file)
    cells = read_cells([values], file, separator)
    cells.word[cells.word == EMPTY] = SAID_MISSING
    if (nameless := sensor < 0).any():
        file.note(f"dropped {counted(int(nameless.sum()), 'row')} with no sensor name")
        time, sensor = time[~nameless], sensor[~nameless]
        cells.value, cells.word = cells.value[~nameless], cells.word[~nameless]
    return Rows(time, sensor, names, cells, origin=None if origin is None else origin[~nameless])


def numbered(sensors: pl.Series, file: File) -> tuple[NDArray[np.int32], list[str]]:
    """Each row's position in a list of names, or -1 for no name."""
    if sensors.dtype != pl.Categorical:
        sensors = sensors.cast(pl.String).cast(pl.Categorical)
    spellings = sensors.unique().drop_nulls()
    check_sensors(spellings, file)
    cleaned, codes = [clean(name) for name in spellings], spellings.to_physical().to_numpy()
    position = {name: index for index, name in enumerate(sorted(set(cleaned) - {""}))}
    renumbered = np.full(int(codes.max(initial=0)) + 2, -1, np.int32)
    renumbered[codes] = [position.get(name, -1) for name in cleaned]
    return renumbered[sensors.to_physical().fill_null(len(renumbered) - 1).to_numpy()], list(position)


def rows_by_sensor(sensor: NDArray[np.int32], count: int) -> list[NDArray[np.intp]]:
    """Each sensor's rows, in their order."""
    order = np.argsort(sensor.astype(np.uint16), kind="stable")  # 16 bits make this a radix sort
    return np.split(order, np.cumsum(np.bincount(sensor, minlength=count)))[:-1]


def check_sensors(names: Sequence[str] | pl.Series, file: File) -> None:
    if len(names) > MAX_SENSORS:
        raise file.error(f"{len(names):,} sensors, but a site may have {MAX_SENSORS:,}; export fewer")
