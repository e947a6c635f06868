"""The table that `kith clean` writes: each raw reading beside its flag and the value to use."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from edge_runtime.data.readings import Readings
from edge_runtime.data.validity import error_codes
from training.clean.flags import Flag
from training.history.read import Loaded
from training.history.tidy import as_times
from training.history.write import category_names
from training.tasks.fill.offline.history import Repair

_KEYS = ["time", "sensor"]


def cleaned_table(loaded: Loaded, flags: NDArray, marked: Readings, repair: Repair) -> pl.DataFrame:
    """`loaded` has all its readings but error codes and those `marked` as bad. `flags` has an entry for each."""
    sensors = loaded.history.sensors
    readings = loaded.history.readings
    read = _frame(readings, "raw").with_columns(flag=pl.Series(flags, dtype=pl.Int8)).filter(~readings.is_mark)
    measured = read.filter(pl.col("raw").is_not_null())
    codes = _frame(loaded.masked, "raw").with_columns(flag=_code_flags(loaded))
    bad = _frame(marked, "raw").with_columns(flag=pl.lit(Flag.MARKED.value, pl.Int8))
    taken_out = pl.concat([codes, bad]).unique(maintain_order=True)
    gaps = (
        pl.concat([read.filter(pl.col("raw").is_null()).select(_KEYS), _skipped(repair)])
        .unique()
        .join(pl.concat([measured, taken_out]), _KEYS, "anti")
        .with_columns(raw=pl.lit(None, pl.Float64), flag=pl.lit(Flag.GAP.value, pl.Int8))
    )
    is_good = pl.col("flag") == Flag.GOOD.value
    rows = (
        pl.concat([measured, taken_out, gaps])
        .join(_frame(repair.estimates(), "estimate"), _KEYS, "left", maintain_order="left")
        .with_columns(value=pl.when(is_good).then("raw").otherwise("estimate"))
        .sort(_KEYS, maintain_order=True)
    )
    words = pl.Series([None if flag == Flag.GOOD else flag.word for flag in Flag])
    columns = {
        "time": as_times(rows["time"].to_numpy()),
        "sensor": pl.Series([sensor.name for sensor in sensors]).gather(rows["sensor"]),
        "raw": rows["raw"],
        "value": rows["value"],
        "flag": words.gather(rows["flag"]),
    }
    if any(sensor.categories for sensor in sensors):
        columns["category"] = category_names(Readings.of(rows["time"], rows["sensor"], rows["value"]), sensors)
    return pl.DataFrame(columns)


def _frame(readings: Readings, name: str) -> pl.DataFrame:
    value = pl.Series(readings.value, nan_to_null=True)
    return pl.DataFrame({"time": readings.time, "sensor": readings.sensor, name: value})


def _code_flags(loaded: Loaded) -> pl.Series:
    masked = loaded.masked
    flags = np.full(len(masked), Flag.CODE, np.int8)
    for index, sensor in enumerate(loaded.history.sensors):
        if sensor.valid:
            is_outside = (masked.value < sensor.valid[0]) | (masked.value > sensor.valid[1])
            flags[(masked.sensor == index) & is_outside & ~np.isin(masked.value, error_codes(sensor))] = Flag.RANGE
    return pl.Series(flags)


def _skipped(repair: Repair) -> pl.DataFrame:
    """The holes that were filled. For a sensor that reports on change, an empty cell is none."""
    is_gap = [np.isnan(each.track.standing(each.track.holes)) | (not each.track.holds) for each in repair.sensors]
    return _frame(repair.estimates(), "estimate").filter(np.concatenate(is_gap)).select(_KEYS)
