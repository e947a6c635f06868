"""Home Assistant's recorder database, `home-assistant_v2.db`, opened read-only."""

import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import polars as pl

from edge_runtime.times import SECOND
from training.history.file import File, counted, some
from training.history.formats.home_assistant import hint
from training.history.formats.home_assistant_areas import areas_beside
from training.history.header import clean
from training.history.rows import Rows, long_rows, state_units

_NOT_SENSORS = {
    *("automation", "script", "scene", "update", "zone", "button", "input_button", "tts", "stt", "conversation"),
    *("persistent_notification", "todo", "calendar", "camera", "image", "event", "notify"),
}
_STATES = """SELECT last_updated_ts, metadata_id, state, attributes_id FROM states WHERE last_updated_ts IS NOT NULL
    AND (last_changed_ts IS NULL OR last_changed_ts = last_updated_ts) ORDER BY state_id"""
_ENTITIES = """SELECT metadata_id, entity_id, attributes ->> '$.unit_of_measurement', attributes ->> '$.device_class',
    attributes ->> '$.state_class' FROM states_meta LEFT JOIN (
        SELECT metadata_id, iif(json_valid(shared_attrs), shared_attrs, '{}') AS attributes FROM (
            SELECT metadata_id, attributes_id, max(state_id) FROM states WHERE attributes_id IS NOT NULL GROUP BY 1
        ) JOIN state_attributes USING (attributes_id)
    ) USING (metadata_id)"""
_UNITS = """SELECT attributes_id, CAST(shared_attrs ->> '$.unit_of_measurement' AS TEXT) AS unit FROM state_attributes
    WHERE iif(json_valid(shared_attrs), shared_attrs ->> '$.unit_of_measurement', NULL) IS NOT NULL"""
_SCHEMA = {"time": pl.Float64, "entity": pl.Int64, "state": pl.String, "attributes": pl.Int64}


def read(file: File) -> Rows:
    try:
        with closing(sqlite3.connect(f"{file.path.absolute().as_uri()}?mode=ro", uri=True)) as database:
            total = database.execute("SELECT count(*) FROM states").fetchone()[0]
            file.check_readings(total)
            entities = {number: [str(text or "") for text in rest] for number, *rest in database.execute(_ENTITIES)}
            units = dict(database.execute(_UNITS).fetchall())
            cursor = database.execute(_STATES)
            parts = [pl.DataFrame(schema=_SCHEMA)]
            while batch := cursor.fetchmany(100_000):
                parts.append(pl.DataFrame(batch, _SCHEMA, orient="row", strict=False))
    except sqlite3.Error as error:
        raise file.error(
            f"cannot read it as a recorder database of Home Assistant 2023.4 or later ({error}); "
            "use the one in a backup, or copy it together with its -wal file"
        ) from None
    states = pl.concat(parts).drop_nulls("time")
    if repeats := total - states.height:
        file.note(f"dropped {counted(repeats, 'row')} in which only attributes changed")
    names = {number: name for number, (name, *_) in entities.items() if _is_sensor(name)}
    if others := [name for number, (name, *_) in entities.items() if number not in names]:
        file.note(f"left out entities that measure nothing: {some(others)}")
    states = states.filter(pl.col("entity").is_in(list(names)))
    time = np.rint(states["time"].to_numpy() * SECOND).astype(np.int64)
    rows = long_rows(time, states["entity"].replace_strict(names, return_dtype=pl.String), states["state"], file)
    areas = areas_beside(file)
    rows.hints = {each[0]: replace(hint(*each), place=areas.get(each[0], "")) for each in entities.values()}
    if units:
        state_units(rows, states["attributes"].replace_strict(units, default=None, return_dtype=pl.String))
    return rows


def _is_sensor(entity: str) -> bool:
    return bool(clean(entity)) and entity.partition(".")[0] not in _NOT_SENSORS
