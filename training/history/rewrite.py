"""Writes a history back in the layout that it was read from, with estimates put in."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from edge_runtime.data.history import History
from edge_runtime.data.readings import Readings
from edge_runtime.data.sensors import Sensor
from edge_runtime.data.values import OFF_WORDS, ON_WORDS
from training.history.layout import Layout
from training.history.new_times import with_times
from training.history.write import ROWS_AT_ONCE, category_texts, number_texts, safe, write_long, write_table

_SWITCH = dict.fromkeys(ON_WORDS, "1") | dict.fromkeys(OFF_WORDS, "0")


class FilledTable(NamedTuple):
    """A table's own cells as text, with estimates put in. Rows that were added come last."""

    columns: list[pl.Series]
    times: NDArray[np.int64]
    order: NDArray[np.intp]
    """In which the rows belong."""


def write_filled(path: Path, history: History, layout: Layout | None, estimates: Readings) -> None:
    """An estimate takes the place of a missing reading at its time, or adds a row. A measured value always stays.

    `estimates` index the history's sensors, and one of NaN empties its cell. With no `layout`, the file is a long one.
    """
    if layout is None:
        write_long(path, filled_history(history, estimates))
        return
    shape = layout.shape
    table = filled_table(history, layout, estimates)
    columns = [safe(column, keep_numbers=True) for column in table.columns]
    parts = (table.order[start : start + ROWS_AT_ONCE] for start in range(0, len(table.order), ROWS_AT_ONCE))
    titles = [shape.header, shape.units] if any(shape.units) else [shape.header]
    write_table(path, titles, ([column.gather(part) for column in columns] for part in parts), shape.separator)


def filled_history(history: History, estimates: Readings) -> History:
    readings = history.readings
    estimates = _for_missing(estimates, readings)
    kept = readings[~np.isnan(readings.value) | ~among(readings, estimates)]
    return History(history.sensors, Readings.joined([kept, estimates]).in_time_order())


def filled_table(history: History, layout: Layout, estimates: Readings) -> FilledTable:
    cells, added = _placed(layout, history.sensors, _for_missing(estimates, history.readings))
    new_times = added["time"].to_numpy()
    beside, follows = _beside(layout, added)
    columns = []
    for number, column in enumerate(layout.cells):
        column = column.cast(pl.String)
        more = column.gather(beside) if number in layout.carried else column.clear(len(added))
        columns.append(pl.concat([column, more]))
    if len(added):
        for number, column in zip(layout.shape.time_columns, with_times(layout, new_times), strict=True):
            columns[number] = column
    _put(columns, cells, layout)
    order = _in_order(layout, new_times, beside, follows)
    return FilledTable(columns, np.concatenate([layout.times, new_times]), order)


def _for_missing(estimates: Readings, readings: Readings) -> Readings:
    return estimates[~among(estimates, readings[~np.isnan(readings.value)])]


def _placed(layout: Layout, sensors: Sequence[Sensor], estimates: Readings) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Each estimate's row, column and text; and the time and subject of each row that must be added for them."""
    position = {subject: number for number, subject in enumerate(layout.subjects)}
    places = [layout.places.get(sensor.name) for sensor in sensors]
    where = np.array([(position[place.subject], place.column) if place else (-1, -1) for place in places], np.int32)
    numbers = number_texts(estimates.value, layout.shape.decimal_comma)
    cells = pl.DataFrame(
        {
            "time": estimates.time,
            "subject": where[estimates.sensor, 0],
            "column": where[estimates.sensor, 1],
            "text": category_texts(estimates, sensors).fill_null(numbers),
            "kind": pl.Series([sensor.kind for sensor in sensors]).gather(estimates.sensor),
            "unit": pl.Series([sensor.unit for sensor in sensors]).gather(estimates.sensor),
        }
    )
    keys = ["time", "subject"]
    rows = pl.DataFrame({"time": layout.times, "subject": layout.subject})
    wanted = cells.select(keys)
    added = wanted.unique().join(rows, keys, "anti").sort(keys)
    rows = pl.concat([rows, added]).with_row_index("row").join(wanted, keys, "semi")
    return cells.join(rows.group_by(keys).agg(pl.col("row").max()), keys), added


def _beside(layout: Layout, added: pl.DataFrame) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    """For each new row, its subject's last row before it, or else the first; and whether it follows that row."""
    rows = pl.DataFrame({"time": layout.times, "subject": layout.subject}).with_row_index("row")
    rows = rows.sort("time", maintain_order=True)
    before, after = (
        added.join_asof(rows, on="time", by="subject", strategy=side, check_sortedness=False)["row"]
        for side in ("backward", "forward")
    )
    return before.fill_null(after).to_numpy().astype(np.intp), before.is_not_null().to_numpy()


def _in_order(layout: Layout, added: NDArray, beside: NDArray, follows: NDArray[np.bool_]) -> NDArray[np.intp]:
    """The file's rows keep their order. New ones go by time if those do, and otherwise beside their subject's."""
    times = layout.times
    if (times[1:] >= times[:-1]).all():
        rank = np.concatenate([times, added])
    else:
        rank = np.concatenate([2 * np.arange(len(times)), 2 * beside + np.where(follows, 1, -1)])
    return np.argsort(rank, kind="stable")[:: -1 if layout.newest_first else 1]


def _put(columns: list[pl.Series], cells: pl.DataFrame, layout: Layout) -> None:
    shape = layout.shape
    for (number,), own in cells.partition_by("column", as_dict=True).items():
        seen = pl.DataFrame({"subject": layout.subject, "cell": columns[number][: len(layout.subject)]})
        own = _with_units(_with_switch_words(own, seen), seen)
        if shape.category is not None:
            names = columns[shape.category]
            named = own.filter(pl.col("kind") == "category")
            own = _respelt(own, seen.with_columns(text=names[: len(seen)]), "category")
            columns[shape.category] = names.scatter(named["row"], named["text"])
        columns[number] = columns[number].scatter(own["row"], own["text"])
    for value, mark in shape.marks:
        columns[mark] = columns[mark].scatter(cells.filter(pl.col("column") == value)["row"], None)


def _with_switch_words(own: pl.DataFrame, seen: pl.DataFrame) -> pl.DataFrame:
    """A state gets the words that its column has for 1 and 0."""
    seen = seen.join(own.filter(pl.col("kind") == "state"), "subject", "semi").unique(maintain_order=True)
    meaning = pl.col("cell").str.strip_chars().str.to_lowercase().replace_strict(_SWITCH, default=None)
    return _respelt(own, seen.with_columns(text=meaning), "state")


def _respelt(own: pl.DataFrame, spellings: pl.DataFrame, kind: str) -> pl.DataFrame:
    """Gives the estimates of one kind the `cell` that `spellings` has for their subject and text."""
    spellings = spellings.drop_nulls().unique(["subject", "text"], keep="first").with_columns(kind=pl.lit(kind))
    found = own.join(spellings, ["subject", "text", "kind"], "left")
    return found.with_columns(text=pl.coalesce("cell", "text")).drop("cell")


def _with_units(own: pl.DataFrame, seen: pl.DataFrame) -> pl.DataFrame:
    """Among cells such as `1.02 kW` and `980 W`, a bare number would be in doubt."""
    own_units = own.filter(pl.col("unit") != "").select("subject", "unit").unique()
    cell = pl.col("cell")
    unit = pl.col("unit")
    spelt = seen.join(own_units, "subject").filter(cell.str.ends_with(unit) & cell.str.contains(r"^[-+( ]*\d"))
    has_unit = pl.col("subject").is_in(spelt["subject"].unique().implode()) & (unit != "")
    return own.with_columns(text=pl.when(has_unit).then(pl.col("text") + " " + unit).otherwise("text"))


def among(these: Readings, those: Readings) -> NDArray[np.bool_]:
    """Which of `these` have the time and sensor of one of `those`."""
    left, right = (pl.DataFrame({"time": each.time, "sensor": each.sensor}) for each in (these, those))
    found = np.zeros(len(these), bool)
    found[left.with_row_index().join(right, ["time", "sensor"], "semi")["index"].to_numpy()] = True
    return found
