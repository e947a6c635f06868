"""A column per quantity, and a row per time or per device and time. Loggers, Grafana and spreadsheets write this."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge_runtime.data.units import is_unit, with_degree_sign
from training.history.cells import read_cells
from training.history.columns.annotations import Annotations, find_annotations, without_bad_values
from training.history.columns.bookkeeping import IDS, note_counting, note_left_out, why_no_reading, why_only_description
from training.history.columns.keys import find_keys
from training.history.file import some
from training.history.header import bracketed, key
from training.history.layout import Place
from training.history.rows import SAID_MISSING, Hint, Rows, check_sensors, series_of, state_units
from training.history.table import Table, holds_decimals, holds_names
from training.history.times.timed import StampedTable, stamped, timed

_DEVICE = ("sensor", "sensor_id", "sensorid", "entity_id", "device", "device_id", "deviceid", "node_id", "moteid")
"""Such a column is part of the sensors' names even where it has one device alone."""


class _ColumnRoles(NamedTuple):
    """What each column of a wide table is for."""

    headings: dict[int, str]
    """The columns of readings, each with a name of its own."""
    annotations: Annotations
    keys: list[int]
    series: NDArray[np.int32] | None
    """Each row's position in `subjects`, if the table has keys."""
    subjects: list[tuple[str, str]]
    """What stands before and after a heading in the names of each series' sensors."""
    descriptions: list[int]
    """The columns that say the same in all rows of a series."""


def read(table: Table) -> Rows:
    file = table.file
    if not any(table.names):
        raise file.error("the columns have no names; add a first line such as time,kitchen/temperature,hall/door")
    found = stamped(table)
    headings, annotations, keys, series, subjects, descriptions = _column_roles(found)
    timed_table = timed(found, series)
    table = timed_table.table
    # In the order of their names, so that readings of one instant do not depend on the file's order.
    columns = sorted(headings, key=headings.__getitem__)
    places = {
        (f"{device}/" if device else "") + headings[column] + unit: Place(device + unit, column)
        for device, unit in subjects
        for column in columns
    }
    check_sensors(list(places), file)

    checked = [without_bad_values(table, column, annotations.qualities.get(column, ())) for column in columns]
    cells = read_cells([values for values, _ in checked], file, table.separator)
    if annotations.qualities:
        cells.word[np.column_stack([masked for _, masked in checked]).ravel()] = SAID_MISSING
    series = np.zeros(len(table), np.int32) if timed_table.series is None else timed_table.series
    sensor = np.add.outer(series * len(columns), np.arange(len(columns), dtype=np.int32)).ravel()
    hints = {name: Hint(unit=_unit_of(table, place.column)) for name, place in places.items()}
    rows = Rows(np.repeat(timed_table.time, len(columns)), sensor, list(places), cells, hints, wide=not keys)
    for number, column in enumerate(columns):
        if column in annotations.units:
            state_units(rows, table.columns[annotations.units[column]], slice(number, None, len(columns)))

    carried = [*keys, *annotations.units.values(), *descriptions]
    marks = tuple((column, mark) for column, own in annotations.qualities.items() for mark in own)
    names = [device + unit for device, unit in subjects]
    rows.layout = timed_table.layout(names, places, carried, cells.decimal_comma, dense=True, marks=marks)
    return rows


def _column_roles(found: StampedTable) -> _ColumnRoles:
    """Each step takes its columns out of `others`. Those that a config or a bundle names stay to the end."""
    table = found.table
    others = [column for column in range(len(table.names)) if column not in found.used]
    wanted = {column for column in others if table.file.wants(table.names[column])}

    junk = {column: why for column in others if column not in wanted and (why := why_no_reading(found, column))}
    others = [column for column in others if column not in junk]

    annotations = find_annotations(table, others, sensors=wanted)
    others = [column for column in others if column not in annotations.columns]

    units = set(annotations.units.values())
    keys = _keys(found, others, wanted, units)
    series, subjects = series_of(table, keys, units) if keys else (None, [("", "")])
    if series is not None and (series < 0).any():
        raise table.file.error(f"the {table.names[keys[0]]} is empty; fill it in", table.lines[series.argmin()])
    others = [column for column in others if column not in keys]

    described = {n: why for n in others if n not in wanted and (why := why_only_description(table, n, series))}
    if len(described) == len(others):
        described = {}
    others = [column for column in others if column not in described]

    if all(key(table.names[column]) in _DEVICE and holds_names(table.columns[column]) for column in others):
        remedy = "add a column `value`, or a named column per sensor"
        raise table.file.error(f"no values beside {some(table.names)}; {remedy}")
    note_left_out(table, junk | described | dict.fromkeys(annotations.quality_columns, "quality marks"))
    note_counting(table, [column for column in others if column not in wanted])
    descriptions = [column for column, why in described.items() if why != IDS]
    return _ColumnRoles(table.distinct_names(others), annotations, keys, series, subjects, descriptions)


def _keys(found: StampedTable, others: list[int], wanted: set[int], units: set[int]) -> list[int]:
    table = found.table
    device = table.find(_DEVICE)
    given = []
    if device in others and len(others) > 1 and not holds_decimals(table.columns[device]):
        given = [device] if table.columns[device].n_unique() <= max(20, len(table) // 2) else []
    values = [column for column in others if column not in given]
    keys = find_keys(found, given, [column for column in values if column not in wanted], values, units)
    if keys:
        table.file.note(f"split its rows into series by {some([table.names[column] for column in keys])}")
    return sorted([*given, *keys])


def _unit_of(table: Table, column: int) -> str:
    """From the row of units, or from the heading: `flow [m³/h]`, `Temp (°C)` or `Temp, °C (logger 3)`."""
    name = table.names[column]
    if column < len(table.units) and table.units[column]:
        return with_degree_sign(table.units[column])
    if name.endswith("]") or is_unit(bracketed(name)):
        return with_degree_sign(bracketed(name))
    after_comma = name.partition(", ")[2].partition(" (")[0]
    return with_degree_sign(after_comma) if is_unit(after_comma) and len(after_comma) > 1 else ""
