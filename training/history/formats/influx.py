"""InfluxDB's CSV: Flux's tables, each under its own `#` rows and header, and InfluxQL's in versions 1 and 3."""

import csv
import re

import polars as pl

from edge_runtime.data.units import is_unit
from training.history.containers.delimited import below
from training.history.file import File, counted
from training.history.formats.home_assistant import hint
from training.history.header import Header, clean
from training.history.rows import Rows, long_rows, state_units
from training.history.table import Table, examples, holds_decimals
from training.history.times.timed import stamped, timed
from training.survey.field_names import names_identifier

_HEADER = re.compile(
    rb'\b_time"?([,;\t])[^\n]*\b_(?:value|field|measurement)\b|\b_value"?([,;\t]) ?"?_time\b|^name(,)tags,time,'
    rb'|(?i:\biox::measurement) *"?([,;\t])|([,;\t])[ "]*(?i:iox::measurement)'
)
_ANNOTATION = re.compile(rb"#(?:group|datatype|default)\b")
_MEASUREMENT = ("_measurement", "iox::measurement", "name")
_BOOKKEEPING = {"", "result", "table", "_start", "_stop", "_time", "time", "_field", "_value"}


def matches(lines: list[str]) -> bool:
    return any(_HEADER.search(line.encode()) for line in lines[:10])


def _tables(text: bytes) -> dict[tuple[bytes, str], list[bytes]]:
    """The rows under each distinct header line, which comes with its separator."""
    headers: list[tuple[int, int, str]] = []
    for word in re.finditer(rb"_time|name,tags,time,|(?i:iox::measurement)", text):
        start = text.rfind(b"\n", 0, word.start()) + 1
        end = text.find(b"\n", word.end()) + 1 or len(text)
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
        heading = line.decode().replace("\r", " ")[: csv.field_size_limit()]
        names = [clean(name) for name in next(csv.reader([heading], delimiter=separator, skipinitialspace=True))]
        frames.append(_readings(below(Header(names, 1, []), b"\n".join([line, *parts]), separator, file)))
    frame = pl.concat(frames)

    # Home Assistant writes an entity's state as the field `value` if it is a number, as `state`, or as both.
    field = pl.col("field")
    own = pl.col("entity").is_not_null()
    best = pl.when((field == "value").any().over("entity")).then(pl.lit("value")).otherwise(pl.lit("state"))
    if frame["entity"].is_not_null().any():
        kept = frame.filter(~own | (field == best))
        if dropped := frame.height - kept.height:
            file.note(f"dropped {counted(dropped, 'value')} of Home Assistant's attributes and repeated states")
        frame = kept
    name = pl.coalesce("entity", pl.concat_str("measurement", "tags", field, separator="/", ignore_nulls=True))
    rows = long_rows(frame["time"].to_numpy(), frame.select(name).to_series(), frame["value"], file)
    rows.hints = {entity: hint(entity) for entity in frame["entity"].drop_nulls().unique()}
    units = [text for text in frame.filter(own)["measurement"].drop_nulls().unique() if is_unit(text)]
    if units:  # Home Assistant names each measurement after the unit that the entity had at that time
        state_units(
            rows, frame.select(pl.when(own & pl.col("measurement").is_in(units)).then("measurement")).to_series()
        )
    return rows


def _readings(table: Table) -> pl.DataFrame:
    """A row per value, with the names that identify its series."""
    found = timed(stamped(table, "UTC"))  # version 3 writes no zone
    given = {}
    for name, cells in zip(found.table.names, found.table.columns, strict=True):
        is_influx_s_own = name.casefold() in (*_MEASUREMENT[:2], *_BOOKKEEPING)
        given[name.casefold() if is_influx_s_own else name] = cells.cast(pl.String).str.strip_chars()
    measurement = next((name for name in _MEASUREMENT if name in given), "")
    others = sorted(set(given) - _BOOKKEEPING - {measurement})
    # Where fields are columns, the columns of plain text are the tags.
    fields = {name: given[name] for name in others if "_value" not in given and _is_field(name, given[name])}
    tags = [
        given[name].str.replace_all(r"(^|,)[^=,]+=", "/").str.strip_chars("/") for name in others if name not in fields
    ]
    nothing = pl.lit(None, pl.String)
    series = pl.DataFrame({"time": found.time}).with_columns(
        measurement=given[measurement] if measurement else nothing,
        tags=pl.concat_str(tags, separator="/", ignore_nulls=True).replace("", None) if tags else nothing,
        entity=given["domain"] + "." + given["entity_id"] if {"domain", "entity_id"} <= set(given) else nothing,
    )
    if "_value" in given:
        return series.with_columns(field=given.get("_field", pl.lit("value")), value=given["_value"])
    if not fields:
        raise table.file.error("found no `_value` column and no column of numbers; export the query's raw result")
    parts = [series.with_columns(field=pl.lit(name), value=column) for name, column in fields.items()]
    return pl.concat(parts).drop_nulls("value")


def _is_field(name: str, column: pl.Series) -> bool:
    if names_identifier(name) and not holds_decimals(column):
        return False
    cells = [text.strip().casefold() for text in examples(column)]
    return 2 * sum(bool(re.fullmatch(r"true|false|[-+]?[\d.,]+(e[-+]?\d+)?", text)) for text in cells) >= len(cells)
