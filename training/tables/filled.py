"""A filled history as a table with typed columns, in the layout that it was read from."""

import polars as pl

from training.history.layout import Layout
from training.history.rewrite import filled_history, filled_table
from training.history.tidy import as_times
from training.history.write import unguarded
from training.survey.field_names import unused_name
from training.tasks.fill.offline.history import Repair


def repaired_table(repair: Repair) -> pl.DataFrame:
    """With no layout to keep, it is `time`, `sensor` and `value`."""
    history = repair.loaded.history
    layout = repair.loaded.layout
    if layout is None:
        readings = filled_history(history, repair.replacements()).readings
        readings = readings[~readings.is_mark]
        names = pl.Series([sensor.name for sensor in history.sensors]).gather(readings.sensor)
        columns = {"time": as_times(readings.time), "sensor": names, "value": readings.value}
        return pl.DataFrame(columns, nan_to_null=True)
    table = filled_table(history, layout, repair.replacements())
    typed: dict[str, pl.Series] = {}
    for number, (name, cells) in enumerate(zip(layout.shape.header, table.columns, strict=True)):
        is_time = layout.shape.time_columns == (number,)
        typed[unused_name(name, set(typed)) if name in typed else name] = (
            as_times(table.times) if is_time else _as_numbers(unguarded(cells), number, layout)
        )
    return pl.DataFrame(typed)[table.order]


def _as_numbers(cells: pl.Series, number: int, layout: Layout) -> pl.Series:
    """If it is a column of readings, and all its cells are numbers or empty."""
    if all(place.column != number for place in layout.places.values()):
        return cells
    texts = cells.str.strip_chars().replace("", None)
    numbers = (texts.str.replace(",", ".") if layout.shape.decimal_comma else texts).cast(pl.Float64, strict=False)
    return numbers if numbers.null_count() == texts.null_count() else cells
