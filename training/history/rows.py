"""What each format makes of a file, before anything is known of its sensors."""

from collections.abc import Collection, Sequence, Sized
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from edge_runtime.data.readings import LATE, RECONNECTED, RESUMED, UNHEARD
from edge_runtime.data.sensors import MAX_SENSORS, Kind
from edge_runtime.data.source import Source
from edge_runtime.data.units import with_degree_sign
from training.history.cells import EMPTY, PLAIN, Cells, read_cells
from training.history.file import File, counted
from training.history.header import clean
from training.history.labels import Labels
from training.history.layout import Layout
from training.history.table import Table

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
    max_age: float | None = None
    """What its sender promises. One that is learned from its rhythm comes first."""


@dataclass
class Rows:
    """A cell per reading, with its time and its sensor's position in `names`."""

    time: NDArray[np.int64]
    sensor: NDArray[np.int32]
    names: list[str]
    cells: Cells
    hints: dict[str, Hint] = field(default_factory=dict)
    origin: NDArray[np.uint8] | None = None
    labels: Labels | None = None
    wide: bool = False
    layout: Layout | None = None

    def rename(self, new_names: dict[str, str]) -> None:
        if new_names:
            self.names = [new_names.get(name, name) for name in self.names]
            self.hints = {new_names.get(name, name): hint for name, hint in self.hints.items()}
            self.layout = None  # its cells no longer say which sensor they are

    def mark_unit(self, readings: NDArray[np.intp], unit: str) -> None:
        """As if these readings' cells had `unit` after their number, unless they have one of their own."""
        cells = self.cells
        cells.word[readings[(cells.word[readings] == PLAIN) & ~np.isnan(cells.value[readings])]] = len(cells.words)
        cells.words.append(unit)


def long_rows(
    time: NDArray[np.int64],
    sensors: pl.Series | tuple[NDArray[np.int32], list[str]],
    values: pl.Series,
    file: File,
    separator: str = ",",
    origin: NDArray[np.uint8] | None = None,
) -> Rows:
    """A reading per row. Rows that name no sensor are dropped. `sensors` may be `numbered` already."""
    sensor, names = numbered(sensors, file) if isinstance(sensors, pl.Series) else sensors
    cells = read_cells([values], file, separator)
    cells.word[cells.word == EMPTY] = SAID_MISSING
    if (nameless := sensor < 0).any():
        file.note(f"dropped {counted(int(nameless.sum()), 'row')} with no sensor name")
        time = time[~nameless]
        sensor = sensor[~nameless]
        cells.value = cells.value[~nameless]
        cells.word = cells.word[~nameless]
    return Rows(time, sensor, names, cells, origin=None if origin is None else origin[~nameless])


def numbered(sensors: pl.Series, file: File) -> tuple[NDArray[np.int32], list[str]]:
    """Each row's position in a list of names, or -1 for no name."""
    if sensors.dtype != pl.Categorical:
        sensors = sensors.cast(pl.String).cast(pl.Categorical)
    spellings = sensors.unique().drop_nulls()
    check_sensors(spellings, file)
    cleaned = [clean(name) for name in spellings]
    codes = spellings.to_physical().to_numpy()
    position = {name: index for index, name in enumerate(sorted(set(cleaned) - {""}))}
    renumbered = np.full(int(codes.max(initial=0)) + 2, -1, np.int32)
    renumbered[codes] = [position.get(name, -1) for name in cleaned]
    return renumbered[sensors.to_physical().fill_null(len(renumbered) - 1).to_numpy()], list(position)


def series_of(
    table: Table, keys: Sequence[int], units: Collection[int] = ()
) -> tuple[NDArray[np.int32], list[tuple[str, str]]]:
    """Each row's series by its cells in the columns `keys`, or -1 if those are empty; and what each series is called.

    That is a name such as `hall/north`, and an ending such as ` [kWh]` from the keys that are `units`.
    """
    series, spellings = numbered(table.columns[keys[0]], table.file)
    parts = [[spelling] for spelling in spellings]
    for column in keys[1:]:
        own, spellings = numbered(table.columns[column], table.file)
        pairs = (series + 1).astype(np.int64) * (len(spellings) + 1) + own + 1
        present = np.flatnonzero(np.bincount(pairs))
        present = present[present > 0]
        check_sensors(present, table.file)
        series = np.where(pairs > 0, present.searchsorted(pairs), -1).astype(np.int32)
        before = [[""] * len(parts[0]) if parts else [""], *parts]
        parts = [
            [*before[pair // (len(spellings) + 1)], ["", *spellings][pair % (len(spellings) + 1)]] for pair in present
        ]
    subjects = []
    for cells in parts:
        named = [(column, cell) for column, cell in zip(keys, cells, strict=False) if cell]
        name = "/".join(cell for column, cell in named if column not in units)
        subjects.append((name, "".join(f" [{cell}]" for column, cell in named if column in units)))
    return series, subjects


def state_units(rows: Rows, stated: pl.Series, own: slice = slice(None)) -> None:
    """`stated` has the unit of each of the `own` readings. A sensor's newest one becomes its unit."""
    readings = pl.DataFrame({"sensor": rows.sensor[own], "time": rows.time[own], "unit": stated})
    spans = readings.drop_nulls().group_by("sensor", "unit").agg(pl.col("time").max()).cast({"unit": pl.String})
    spans = spans.filter(pl.col("unit").str.contains(r"\S")).sort("time", "unit")
    newest = {sensor: with_degree_sign(clean(unit)) for sensor, unit, _ in spans.iter_rows()}
    for sensor, unit in newest.items():
        rows.hints[rows.names[sensor]] = replace(rows.hints.get(rows.names[sensor], Hint()), unit=unit)
    changed = spans.filter(pl.col("sensor").is_duplicated())["sensor"]
    readings = readings.with_columns(row=np.arange(len(rows.time))[own]) if len(changed) else readings.clear()
    of_changed = readings.filter(pl.col("sensor").is_in(changed.implode())).drop_nulls()
    for (unit,), part in of_changed.partition_by("unit", as_dict=True).items():
        if clean(str(unit)):
            rows.mark_unit(part["row"].to_numpy(), with_degree_sign(clean(str(unit))))


def rows_by_sensor(sensor: NDArray[np.int32], count: int) -> list[NDArray[np.intp]]:
    """Each sensor's rows, in their order."""
    order = np.argsort(sensor.astype(np.uint16), kind="stable")  # 16 bits make this a radix sort
    return np.split(order, np.cumsum(np.bincount(sensor, minlength=count)))[:-1]


def check_sensors(names: Sized, file: File) -> None:
    if len(names) > MAX_SENSORS:
        raise file.error(f"{len(names):,} sensors, but a site may have {MAX_SENSORS:,}; export fewer")
