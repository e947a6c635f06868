"""InfluxDB's CSV: Flux's tables, each under its own `#` rows and header, and InfluxQL's `name,tags,time,...`."""

import csv
import re

import polars as pl

from edge_runtime.data.units import is_unit
from training.history.containers.delimited import below
from training.history.file import File, counted
from training.history.formats.home_assistant import hint
from training.history.header import Header, clean
from training.history.rows import Rows, long_rows
from training.history.table import Table
from training.history.timed import timed

_HEADER = re.compile(
    rb'\b_time"?([,;\t])[^\n]*\b_(?:value|field|measurement)\b|\b_value"?([,;\t]) ?"?_time\b|^name(,)tags,time,'
)
_ANNOTATION = re.compile(rb"#(?:group|datatype|default)\b")
_BOOKKEEPING = {"", "result", "table", "_start", "_stop", "_time", "time", "_measurement", "name", "_field", "_value"}


def matches(lines: list[str]) -> bool:
    return any(_HEADER.search(line.encode()) for line in lines[:10])


def _tables(text: bytes) -> dict[tuple[bytes, str], list[bytes]]:
    """The rows under each distinct header line, which comes with its separator."""
    headers: list[tuple[int, int, str]] = []
    for word in re.finditer(rb"_time|name,tags,time,", text):
        start, end = text.rfind(b"\n", 0, word.start()) + 1, text.find(b"\n", word.end()) + 1 or len(text)
        if (found := _HEADER.search(text[start:end])) and (not headers or headers[-1][0] != start):
            headers.append((start, end, found[found.lastindex or 0].decode()))
    tables: dict[tuple[bytes, str], list[bytes]] = {}
    for (start, end, separator), stop in zip(headers, [*(each[0] for each in headers[1:]), len(text)], strict=True):
        if annotation := _ANNOTATION.search(text, end, stop):
            stop = text.rfind(b"\n", 0, annotation.start())
        tables.setdefault((text[start:end].strip(b"\r\n"), separator), []).append(text[end:stop].strip(b"\r\n"))
    return tables


def read(file: File, text: bytes) -> Rows:
    frames = []
    for (line, separator), parts in _tables(text).items():
        names = [clean(name) for name in next(csv.reader([line.decode()], delimiter=separator, skipinitialspace=True))]
        frames.append(_readings(below(Header(names, 1, []), b"\n".join([line, *parts]), separator, file)))
    frame = pl.concat(frames)

    # Home Assistant writes an entity's state as the field `value` if it is a number, as `state`, or as both.
    field, own = pl.col("field"), pl.col("entity").is_not_null()
    best = pl.when((field == "value").any().over("entity")).then(pl.lit("value")).otherwise(pl.lit("state"))
    if frame["entity"].is_not_null().any():
        kept = frame.filter(~own | (field == best))
        if dropped := frame.height - kept.height:
            file.note(f"dropped {counted(dropped, 'value')} of Home Assistant's attributes and repeated states")
        frame = kept
    name = pl.coalesce("entity", pl.concat_str("measurement", "tags", field, separator="/", ignore_nulls=True))
    rows = long_rows(frame["time"].to_numpy(), frame.select(name).to_series(), frame["value"], file)
    entities = frame.filter(own).select("entity", pl.col("measurement").fill_null("")).unique(maintain_order=True)
    rows.hints = {entity: hint(entity, unit if is_unit(unit) else "") for entity, unit in entities.iter_rows()}
    return rows


def _readings(table: Table) -> pl.DataFrame:
    """A row per value, with the names that identify its series."""
    found = timed(table)
    given = {
        name: cells.cast(pl.String).str.strip_chars()
        for name, cells in zip(found.table.names, found.table.columns, strict=True)
    }
    others = sorted(set(given) - _BOOKKEEPING)
    # Where fields are columns, the columns of plain text are the tags.
    fields = {name: given[name] for name in others if "_value" not in given and _is_field(given[name])}
    tags = [
        given[name].str.replace_all(r"(^|,)[^=,]+=", "/").str.strip_chars("/") for name in others if name not in fields
    ]
    nothing = pl.lit(None, pl.String)
    series = pl.DataFrame({"time": found.time}).with_columns(
        measurement=given.get("_measurement", given.get("name", nothing)),
        tags=pl.concat_str(tags, separator="/", ignore_nulls=True).replace("", None) if tags else nothing,
        entity=given["domain"] + "." + given["entity_id"] if {"domain", "entity_id"} <= set(given) else nothing,
    )
    if "_value" in given:
        return series.with_columns(field=given.get("_field", pl.lit("value")), value=given["_value"])
    if not fields:
        raise table.file.error("found no `_value` column and no column of numbers; export the query's raw result")
    parts = [series.with_columns(field=pl.lit(name), value=column) for name, column in fields.items()]
    return pl.concat(parts).drop_nulls("value")


def _is_field(column: pl.Series) -> bool:
    return bool(column.drop_nulls().head(100).str.contains(r"^(true|false|[-+]?[\d.]+([eE][-+]?\d+)?)$").all())
