"""Alerts, scores and one task's results as tables."""

from collections.abc import Mapping, Sequence
from datetime import datetime

import msgspec
import polars as pl

from edge_runtime.bundle.manifest import Score
from edge_runtime.tasks.fill import FillResult
from edge_runtime.tasks.forecast.task import Forecast
from edge_runtime.tasks.results import Result
from edge_runtime.times import NEVER, to_datetime
from training.core.alert_review import PastAlert

_TIME = pl.Datetime("us", "UTC")
_ALERT_COLUMNS: dict[str, pl.DataType] = {
    "opened": _TIME,
    "cleared": _TIME,
    "source": pl.String(),
    "severity": pl.String(),
    "sensors": pl.List(pl.String),
    "message": pl.String(),
    "id": pl.String(),
}
_BANDS = ("value", "low", "high")
_BAND_COLUMNS: dict[str, pl.DataType] = {"time": _TIME, "sensor": pl.String(), **dict.fromkeys(_BANDS, pl.Float64())}


def alert_table(alerts: Sequence[PastAlert]) -> pl.DataFrame:
    """`cleared` is null for one that is open at the end."""
    rows = [
        msgspec.structs.asdict(past.alert)
        | {"opened": to_datetime(past.opened), "cleared": None if past.cleared == NEVER else to_datetime(past.cleared)}
        for past in alerts
    ]
    return pl.DataFrame({name: [row[name] for row in rows] for name in _ALERT_COLUMNS}, _ALERT_COLUMNS)


def score_records(scores: Mapping[str, Sequence[Score]]) -> pl.DataFrame:
    rows = [(task, *msgspec.structs.astuple(score)) for task, own in scores.items() for score in own]
    columns = ["task", *Score.__struct_fields__]
    return pl.DataFrame(rows, columns, schema_overrides=dict.fromkeys(("value", "baseline"), pl.Float64), orient="row")


def result_table(kind: type[Result], results: Sequence[Result]) -> pl.DataFrame:
    """A column for each field. Estimates get a row for each sensor, and forecasts for each step ahead too."""
    if kind not in (FillResult, Forecast):
        columns = {name: [_cell(getattr(each, name)) for each in results] for name in kind.__struct_fields__}
        return pl.DataFrame(columns, schema_overrides={"time": _TIME}, strict=False)
    rows = [
        (each.time, name, each.values[name], each.low.get(name), each.high.get(name))
        for each in results
        if isinstance(each, FillResult | Forecast)
        for name in each.values
    ]
    if kind is FillResult:
        return pl.DataFrame(rows, _BAND_COLUMNS, orient="row")
    paths = pl.DataFrame(rows, _BAND_COLUMNS | dict.fromkeys(_BANDS, pl.List(pl.Float64)), orient="row")
    ahead = pl.int_ranges(1, pl.col("value").list.len() + 1).alias("ahead")
    return paths.select("time", "sensor", ahead, *_BANDS).explode("ahead", *_BANDS)


def _cell(field: object) -> object:
    """A record within a result stays as its JSON."""
    if field is None or isinstance(field, str | float | int | list | tuple | datetime):
        return field
    return msgspec.json.encode(field).decode()
