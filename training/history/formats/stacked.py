"""A row per device and a column per quantity: `time,device,temperature,humidity`."""

from dataclasses import replace

import numpy as np

from training.history.cells import read_cells
from training.history.formats.wide import unit_in, value_columns
from training.history.header import TIME_NAMES
from training.history.layout import Place
from training.history.rows import Hint, Rows, check_sensors, numbered
from training.history.table import Table, holds_decimals
from training.history.timed import timed

_DEVICE = ("sensor", "sensor_id", "sensorid", "entity_id", "device", "device_id", "deviceid", "node_id", "moteid")
_PLACE = ("station", "station_id", "site", "location", "room", "place", "machine", "machine_id", "node", "name", "id")


def device_column(table: Table) -> int | None:
    """A column such as `room` could also be a sensor that says where someone is. It is not if times repeat."""
    device, time = table.find(_DEVICE), table.find(TIME_NAMES)
    if device is not None and table.columns[device].n_unique() <= max(20, len(table) // 2):
        return device if not holds_decimals(table.columns[device]) else None
    place = table.find(_PLACE)
    if place is None or time is None or table.columns[time].n_unique() > 0.75 * len(table):
        return None
    return place if 1 < table.columns[place].n_unique() <= len(table) // 2 else None


def read(table: Table, device: int) -> Rows:
    file = table.file
    found = timed(table, device)
    table = found.table
    columns = value_columns(table, [*found.used, device])
    which, devices = numbered(table.columns[device], file)
    if (which < 0).any():
        raise file.error(f"the {table.names[device]} is empty; fill it in", table.lines[which.argmin()])
    names = [f"{each}/{table.names[column]}" for each in devices for column in columns]
    check_sensors(names, file)
    cells = read_cells([table.columns[column] for column in columns], file, table.separator)
    sensor = (which[:, None] * len(columns) + np.arange(len(columns))).astype(np.int32).ravel()
    hints = {name: Hint(unit=unit_in(name)) for name in names}
    rows = Rows(np.repeat(found.time, len(columns)), sensor, names, cells, hints)
    if file.rewritten:
        shape = replace(found.shape(cells.decimal_comma), dense=True)
        places = dict(zip(names, (Place(each, column) for each in devices for column in columns), strict=True))
        rows.layout = found.layout(shape, (which, devices), places, [device])
    return rows
