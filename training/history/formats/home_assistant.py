"""Home Assistant's history download: `entity_id,state,last_changed`, one entity after another."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from edge_runtime.times import HOUR, NEVER
from training.history.file import counted, some
from training.history.header import key
from training.history.layout import Place
from training.history.rows import Hint, Rows, long_rows, numbered
from training.history.table import Table, is_empty
from training.history.times.timed import stamped, timed

_STATE_DOMAINS = {"binary_sensor", "switch", "light", "input_boolean", "fan", "siren"}
_ATTRIBUTES = (
    *("action", "current_humidity", "current_temperature", "humidity", "hvac_action", "operation_mode"),
    *("target_temp_high", "target_temp_low", "temperature"),
)
"""Thermostats, humidifiers and water heaters add these columns, each kind its own even where the name is the same."""


def matches(table: Table) -> bool:
    return all(table.find([name]) is not None for name in ("entity_id", "state", "last_changed"))


def hint(entity: str, unit: str = "", device_class: str = "", state_class: str = "") -> Hint:
    is_state = entity.partition(".")[0] in _STATE_DOMAINS and "/" not in entity
    kind = "state" if is_state else "counter" if state_class == "total_increasing" else None
    return Hint(kind, unit, quantity=device_class, on_change=True)  # type: ignore[arg-type]


def read(table: Table) -> Rows:
    entity_at = table.find(["entity_id"]) or 0
    state_at = table.find(["state"]) or 0
    found = stamped(table)
    which, entities = numbered(found.table.columns[entity_at], table.file)
    timed_table = timed(found, which)
    assert timed_table.series is not None
    table = timed_table.table
    time = timed_table.time
    which = timed_table.series
    entity = table.columns[entity_at]
    state = table.columns[state_at].cast(pl.String)
    means = _hourly_means(time, which, state)
    if means.all() or table.file.site.history.hourly_means:
        means[:] = False
    elif means.any():
        table.file.note(
            f"dropped {counted(int(means.sum()), 'hourly mean')} from before the raw rows, as they are smoother "
            "than live readings; keep them with --set history.hourly_means=true"
        )
    parts = [(time[~means], entity.filter(~means), state.filter(~means)) if means.any() else (time, entity, state)]
    places = {each: Place(each, state_at) for each in entities}
    for column, name in enumerate(map(key, table.names)):
        if name in _ATTRIBUTES:
            given = ~is_empty(table.columns[column])
            places |= {f"{entities[n]}/{name}": Place(entities[n], column) for n in np.unique(which[given]) if n >= 0}
            named = (entity.filter(given).cast(pl.String).str.strip_chars() + f"/{name}").cast(entity.dtype)
            parts.append((time[given], named, table.columns[column].filter(given)))
    own = {"", "entity_id", "state", "last_changed", *_ATTRIBUTES}
    if others := [name for name in table.names if key(name) not in own]:
        table.file.note(f"left out the columns {some(others)}")
    times, names, values = zip(*parts, strict=True)
    texts = pl.concat([part.cast(pl.String) for part in values])
    rows = long_rows(np.concatenate(times), pl.concat(names), texts, table.file, table.separator)
    rows.hints = {name: hint(name) for name in rows.names}
    if table.file.rewritten:  # a row gives an entity's whole state, which stands until its next
        timed_table.series = np.where(means, np.int32(-1), which)
        rows.layout = timed_table.layout(entities, places, range(len(table.names)), rows.cells.decimal_comma)
    return rows


def _hourly_means(time: NDArray[np.int64], entity: NDArray[np.int32], state: pl.Series) -> NDArray[np.bool_]:
    """Nothing marks them, but they are numbers stamped on the hour, before the entity's first other row.

    One such row alone is the state at the start of the chosen range.
    """
    means = time % HOUR == 0
    means[means] = state.filter(means).str.contains(r"^\s*[-+]?\d").fill_null(False).to_numpy()
    first_raw = np.full(entity.max() + 2, NEVER)
    np.minimum.at(first_raw, entity[~means], time[~means])
    means[means] = time[means] < first_raw[entity[means]]
    means[means] = np.bincount(entity[means] + 1)[entity[means] + 1] > 1
    return means
