"""Home Assistant's history download: `entity_id,state,last_changed`, one entity after another."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from edge_runtime.times import HOUR
from training.history.file import counted
from training.history.rows import Hint, Rows, long_rows
from training.history.table import Table, is_empty
from training.history.timed import timed

_STATE_DOMAINS = {"binary_sensor", "switch", "light", "input_boolean", "fan", "siren"}


def matches(table: Table) -> bool:
    return all(table.find([name]) is not None for name in ("entity_id", "state", "last_changed"))


def hint(entity: str, unit: str = "", device_class: str = "", state_class: str = "") -> Hint:
    is_state = entity.partition(".")[0] in _STATE_DOMAINS and "/" not in entity
    kind = "state" if is_state else "counter" if state_class == "total_increasing" else None
    return Hint(kind, unit, quantity=device_class, on_change=True)  # type: ignore[arg-type]


def read(table: Table) -> Rows:
    entity_at, state_at = table.find(["entity_id"]) or 0, table.find(["state"]) or 0
    found = timed(table, entity_at)
    table, time = found.table, found.time
    entity, state = (table.columns[column].cast(pl.String).str.strip_chars() for column in (entity_at, state_at))
    means = _hourly_means(time, entity, state)
    if means.all() or table.file.site.history.hourly_means:
        means[:] = False
    elif means.any():
        table.file.note(
            f"dropped {counted(int(means.sum()), 'hourly mean')} from before the raw rows, as they are smoother "
            "than live readings; keep them with --set history.hourly_means=true"
        )
    parts = [(time[~means], entity.filter(~means), state.filter(~means))]
    for column, name in enumerate(table.names):  # thermostats, humidifiers and water heaters add their attributes
        if name and column not in (entity_at, state_at, *found.used):
            given = ~is_empty(table.columns[column])
            parts.append((time[given], entity.filter(given) + f"/{name}", table.columns[column].filter(given)))
    times, names, values = zip(*parts, strict=True)
    texts = pl.concat([part.cast(pl.String) for part in values])
    rows = long_rows(np.concatenate(times), pl.concat(names), texts, table.file, table.separator)
    rows.hints = {name: hint(name) for name in rows.names}
    return rows


def _hourly_means(time: NDArray[np.int64], entity: pl.Series, state: pl.Series) -> NDArray[np.bool_]:
    """Nothing marks them, but they are numbers stamped on the hour, before the entity's first other row.

    One such row alone is the state at the start of the chosen range.
    """
    on_the_hour = pl.Series(time % HOUR == 0) & state.str.contains(r"^[-+]?\d").fill_null(False)
    frame = pl.DataFrame({"entity": entity, "time": time, "round": on_the_hour})
    first_raw = pl.col("time").filter(~pl.col("round")).min().over("entity")
    frame = frame.with_columns(early=pl.col("round") & (pl.col("time") < first_raw).fill_null(True))
    return frame.select(pl.col("early") & (pl.col("early").sum().over("entity") > 1)).to_series().to_numpy().copy()
