"""A reading per row: `time,sensor,value`, under these names or a historian's."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from edge_runtime.data.readings import REPORTED, RETAINED
from training.history.columns.annotations import find_annotations, without_bad_values
from training.history.columns.bookkeeping import is_constant, why_no_reading
from training.history.columns.keys import find_keys
from training.history.file import some
from training.history.layout import Place
from training.history.rows import LINK_WORDS, Rows, long_rows, series_of, state_units
from training.history.table import Table, holds_decimals, holds_names, is_empty
from training.history.times.timed import stamped, timed

_SENSOR = (
    *("sensor", "sensor_id", "sensor_name", "sensorid", "entity_id", "entity", "tag", "tagname", "tag_name"),
    *("tagpath", "tag_path", "path", "metric", "series", "variable", "point", "channel", "name", "topic"),
    *("parameter", "varname", "point_name", "signal", "datapoint", "item"),
)
_VALUE = ("value", "values", "state", "reading", "val", "wert", "measurement", "varvalue")
_MAYBE_NO_VALUE = ("state", "measurement")
_QUANTITY = ("quantity", "field", "metric", "variable", "parameter", "measure_name")
_PLACE = ("place", "room", "location", "device", "device_id", "station")
_NOT_NAMES = ("status", "quality", "mode", "flag", "unit", "label", "phase")
_OWN_COLUMNS = ("category", "retained", "link", "raw", "flag", "low", "high")
"""What Kithwatch's commands write beside `time,sensor,value`. A `flag` is about the raw value, not the cleaned one."""


def columns_of(table: Table) -> tuple[int, int] | None:
    """The columns of the sensor and the value, if this is a long table."""
    if len(table.names) == 3 and not any(table.names):
        return (1, 2) if holds_names(table.columns[1]) else None
    sensor = table.find(_SENSOR)
    value = table.find(_VALUE)
    if sensor is None and value == 2 and len(table.names) == 3 and table.find(_NOT_NAMES) is None:
        sensor = 1 if holds_names(table.columns[1]) else None
    if sensor is None or value is None:
        return None
    is_worded = value == table.find(_MAYBE_NO_VALUE) and holds_names(table.columns[value], switches=True)
    if is_worded and any(map(holds_decimals, table.columns)):
        return None  # a device's state beside its readings
    return (sensor, value) if sensor == table.find(["sensor"]) or not holds_decimals(table.columns[sensor]) else None


def read(table: Table, sensor: int, value: int) -> Rows:
    file = table.file
    found = stamped(table)
    table = found.table
    is_own = table.names[:2] == ["time", "sensor"] and ("raw" in table.names or table.names[2] == "value")
    own = {name: table.names.index(name) for name in _OWN_COLUMNS if is_own and name in table.names}
    if "raw" not in own:
        own.pop("flag", None)
    if "link" in own and not _holds_link_words(table.columns[own["link"]]):
        del own["link"]
    naming = _naming_columns(table, sensor)
    others = [n for n in range(len(table.names)) if n not in (*found.used, *naming, value, *own.values())]
    annotations = find_annotations(table, others, value)
    units = set(annotations.units.values())
    candidates = [n for n in others if n not in annotations.columns and not why_no_reading(found, n)]
    if keys := find_keys(found, naming, candidates, [value], units):
        file.note(f"split its sensors further by {some([table.names[column] for column in keys])}")
    which, subjects = series_of(table, [*keys, *naming], units)
    names = [name + unit for name, unit in subjects]

    timed_table = timed(found, which)
    table = timed_table.table
    assert timed_table.series is not None
    which = timed_table.series
    marks = annotations.qualities.get(value, [])
    values, _ = without_bad_values(table, value, marks)
    category = own.get("category")
    if category is not None and _names_codes(which, table.columns[category], values):
        texts = table.columns[category].cast(pl.String)
        values = values.cast(pl.String).zip_with(pl.Series(is_empty(texts)), texts)
    else:
        category = None
    retained = own.get("retained")
    link = own.get("link")
    used = {*found.used, *naming, *keys, *annotations.columns, value, category, retained, link}
    unused = [column for column in range(len(table.names)) if column not in used]
    if left_out := [table.names[column] for column in unused if table.names[column] not in ("", *_PLACE)]:
        file.note(f"left out the columns {some(left_out)}")

    origins = _origins(table, retained, link)
    rows = long_rows(timed_table.time, (which, names), values, file, table.separator, origins)
    for unit in units:
        state_units(rows, table.columns[unit].filter(which >= 0))
    if file.rewritten:
        carried = [*naming, *keys, *units, *(column for column in unused if is_constant(table.columns[column], which))]
        described = tuple((value, mark) for mark in (*marks, retained, link) if mark is not None)
        places = {name: Place(name, value) for name in names}
        comma = rows.cells.decimal_comma
        rows.layout = timed_table.layout(names, places, carried, comma, marks=described, category=category)
    return rows


def _naming_columns(table: Table, sensor: int) -> list[int]:
    """The parts of `place/sensor/quantity`. The place is one only where it tells like-named sensors apart."""
    quantity = table.find(_QUANTITY)
    naming = [sensor] if quantity in (None, sensor) else [sensor, quantity or 0]
    place = table.find(_PLACE)
    if place is None:
        return naming
    series, _ = series_of(table, naming)
    return naming if is_constant(table.columns[place], series) else [place, *naming]


def _holds_link_words(column: pl.Series) -> bool:
    return set(column.cast(pl.String).drop_nulls().unique()) <= {"", *LINK_WORDS.values()}


def _origins(table: Table, retained: int | None, link: int | None) -> NDArray[np.uint8] | None:
    if retained is None and link is None:
        return None

    def says(column: int | None, word: str) -> NDArray[np.bool_]:
        if column is None:
            return np.zeros(len(table), bool)
        return (table.columns[column].cast(pl.String) == word).fill_null(False).to_numpy()

    found = [*(says(link, word) for word in LINK_WORDS.values()), says(retained, "1")]
    return np.select(found, [*LINK_WORDS, RETAINED], REPORTED).astype(np.uint8)


def _names_codes(sensors: NDArray[np.int32], texts: pl.Series, values: pl.Series) -> bool:
    """Whether the column spells out numbered categories, and is not the user's own grouping of sensors."""
    pairs = pl.DataFrame({"sensor": sensors, "text": texts, "code": values}).drop_nulls().unique().cast(pl.String)
    return pairs["code"].str.contains(r"^\d{1,3}$").all() and not pairs.select("sensor", "text").is_duplicated().any()
