"""A reading per row: `time,sensor,value`, under these names or a historian's."""

from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from edge_runtime.data.readings import REPORTED, RETAINED
from edge_runtime.data.values import OFF_WORDS, ON_WORDS
from training.history.file import counted, some
from training.history.header import clean
from training.history.layout import Place
from training.history.rows import LINK_WORDS, Hint, Rows, long_rows, numbered
from training.history.table import Table, holds_decimals, is_empty
from training.history.timed import timed

_SENSOR = (
    *("sensor", "sensor_id", "sensor_name", "sensorid", "entity_id", "entity", "tag", "tagname", "tag_name"),
    *("tagpath", "tag_path", "path", "metric", "series", "variable", "point", "channel", "name", "topic"),
)
_VALUE = ("value", "values", "state", "reading", "val", "wert", "measurement")
_QUANTITY = ("quantity", "field", "metric", "variable", "parameter", "measure_name")
_PLACE = ("place", "room", "location", "device", "device_id", "station")
_NOT_NAMES = ("status", "quality", "mode", "flag", "unit", "label", "phase")
_BAD_QUALITY = r"(?i)^\s*(bad|error|fail|stale|comm|not.?conn)"


def columns_of(table: Table) -> tuple[int, int] | None:
    """The columns of the sensor and the value, if this is a long table."""
    if len(table.names) == 3 and not any(table.names):
        return (1, 2) if _holds_names(table.columns[1]) else None
    sensor, value = table.find(_SENSOR), table.find(_VALUE)
    if sensor is None and value == 2 and len(table.names) == 3 and table.find(_NOT_NAMES) is None:
        sensor = 1 if _holds_names(table.columns[1]) else None
    if sensor is None or value is None:
        return None
    return (sensor, value) if sensor == table.find(["sensor"]) or not holds_decimals(table.columns[sensor]) else None


def _holds_names(column: pl.Series) -> bool:
    texts = column.head(50).cast(pl.String).str.strip_chars().str.to_lowercase()
    return texts.str.contains(r"^\p{L}").all() and not texts.is_in(list(ON_WORDS | OFF_WORDS)).all()


def read(table: Table, sensor: int, value: int) -> Rows:
    file = table.file
    quantity, place = table.find(_QUANTITY), table.find(_PLACE)
    unit, quality = table.find(["unit", "units"]), table.find(["quality"])
    converted = table.names[:3] == ["time", "sensor", "value"]  # `kith convert` may add these three
    category, retained, link = (table.find([name]) if converted else None for name in ("category", "retained", "link"))
    if link is not None and not _holds_link_words(table.columns[link]):
        link = None
    naming = [column for column in (sensor, quantity, place, unit) if column is not None]
    if quantity is not None and quantity != sensor:
        sensor = _qualified(table, sensor, quantity)
    if place is not None and _names_repeat(table, sensor, place):
        sensor = _qualified(table, place, sensor)
    found = timed(table, sensor)
    table = found.table
    values = table.columns[value]
    if category is not None and _names_codes(table.columns[sensor], table.columns[category], values):
        texts = table.columns[category].cast(pl.String)
        values = values.cast(pl.String).zip_with(pl.Series(is_empty(texts)), texts)
    else:
        category = None
    if quality is not None:
        marks = table.columns[quality].cast(pl.String)
        bad = marks.str.contains(_BAD_QUALITY).fill_null(False)
        if (marks == "192").any():  # OPC: 192 and up is good, and 0 to 63 is bad
            bad |= (marks.cast(pl.Int64, strict=False) < 64).fill_null(False)
        if bad.any():
            file.note(f"read {counted(int(bad.sum()), 'value')} of bad quality as missing")
            values = values.clone().scatter(bad.arg_true(), None)
    used = {*found.used, *naming, value, category, retained, link, quality}
    if unused := [name for column, name in enumerate(table.names) if column not in used and name]:
        file.note(f"left out the columns {some(unused)}")

    rows = long_rows(found.time, table.columns[sensor], values, file, table.separator, _origins(table, retained, link))
    if unit is not None:
        pairs = pl.DataFrame({"name": table.columns[sensor], "unit": table.columns[unit]}).cast(pl.String)
        pairs = pairs.drop_nulls().unique(maintain_order=True)
        rows.hints = {clean(name): Hint(unit=clean(text)) for name, text in pairs.iter_rows()}
    if file.rewritten:
        marks_at = tuple(column for column in (quality, retained, link) if column is not None)
        shape = replace(found.shape(rows.cells.decimal_comma), marks=marks_at, category=category)
        which, names = numbered(table.columns[sensor], file)
        carried = [*naming, *_constant(table, which, {*found.used, *naming, value, category, *marks_at})]
        rows.layout = found.layout(shape, (which, names), {name: Place(name, value) for name in names}, carried)
    return rows


def _holds_link_words(column: pl.Series) -> bool:
    return set(column.cast(pl.String).drop_nulls().unique()) <= {"", *LINK_WORDS.values()}


def _origins(table: Table, retained: int | None, link: int | None) -> NDArray[np.uint8] | None:
    if retained is None and link is None:
        return None

    def says(column: int | None, word: str) -> NDArray[np.bool_]:
        if column is None:
            return np.zeros(len(table.columns[0]), bool)
        return (table.columns[column].cast(pl.String) == word).fill_null(False).to_numpy()

    found = [*(says(link, word) for word in LINK_WORDS.values()), says(retained, "1")]
    return np.select(found, [*LINK_WORDS, RETAINED], REPORTED).astype(np.uint8)


def _constant(table: Table, sensor: NDArray[np.int32], known: set[int | None]) -> list[int]:
    """The other columns that say the same in all rows of a sensor, such as its room or its description."""

    def is_constant(column: int) -> bool:
        pairs = pl.DataFrame({"sensor": sensor, "cell": table.columns[column]}).unique()
        return not pairs["sensor"].is_duplicated().any()

    return [column for column in range(len(table.names)) if column not in known and is_constant(column)]


def _names_codes(sensors: pl.Series, texts: pl.Series, values: pl.Series) -> bool:
    """Whether the column spells out numbered categories, and is not the user's own grouping of sensors."""
    pairs = pl.DataFrame({"sensor": sensors, "text": texts, "code": values}).cast(pl.String).drop_nulls().unique()
    return pairs["code"].str.contains(r"^\d{1,3}$").all() and not pairs.select("sensor", "text").is_duplicated().any()


def _names_repeat(table: Table, sensor: int, place: int) -> bool:
    pairs = pl.DataFrame({"sensor": table.columns[sensor], "place": table.columns[place]}).unique()
    return bool(pairs["sensor"].is_duplicated().any())


def _qualified(table: Table, place: int, quantity: int) -> int:
    """Adds a column of `place/quantity`, with no name, and gives its position."""
    parts = [table.columns[column].cast(pl.String).str.strip_chars() for column in (place, quantity)]
    table.columns.append(pl.select(pl.concat_str(parts, separator="/", ignore_nulls=True)).to_series())
    return len(table.columns) - 1
