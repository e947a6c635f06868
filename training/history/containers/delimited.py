"""CSV, with commas, semicolons, tabs or bars."""

import csv
from collections.abc import Collection
from itertools import islice

import polars as pl

from edge_runtime.sensors import MAX_SENSORS
from training.history.file import File
from training.history.header import HEAD_ROWS, Header, find_header
from training.history.table import Table, is_empty

_HEAD_BYTES = 2**21


def head_lines(text: bytes) -> list[str]:
    return [line.decode(errors="replace") for line in text[:_HEAD_BYTES].split(b"\n", HEAD_ROWS)[:HEAD_ROWS]]


def read(file: File, text: bytes, wanted: Collection[str], timed: bool) -> Table:
    lines = head_lines(text)
    if not any(map(str.strip, lines)):
        raise file.error("the file is empty; export it again")
    found = []
    for separator in ",;\t|":
        if any(separator in line for line in lines):
            rows, starts = _split(lines, separator)
            if header := find_header(rows, wanted, timed):
                found.append((header, separator, starts[header.first_row]))
    if not found:
        raise no_table(file, wanted, timed)
    header, separator, skipped = max(found, key=lambda each: sum(map(bool, each[0].names)))
    return below(Header(header.names, skipped, header.units, header.titles), text, separator, file)


def no_table(file: File, wanted: Collection[str], timed: bool) -> Exception:
    example = " with rows of times below it, such as 2026-01-31 14:05:00" if timed else ""
    return file.error(f"found no row of column names that has `{next(iter(wanted))}`{example}")


def _split(lines: list[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """The rows, and how many lines come before each. A quoted cell may span lines."""
    reader = csv.reader((line + "\n" for line in lines), delimiter=separator, skipinitialspace=True)
    rows, starts = [], [0]
    try:
        for row in islice(reader, HEAD_ROWS):
            rows.append(row)
            starts.append(reader.line_num)
    except csv.Error:
        pass  # the rows so far may still hold the header
    return rows, starts


def below(header: Header, text: bytes, separator: str, file: File) -> Table:
    """The table whose data begins after `header.first_row` lines."""
    width = len(header.names)
    if width > MAX_SENSORS + 10:
        raise file.error(f"{width:,} columns, but a site may have {MAX_SENSORS:,} sensors; export fewer")
    file.check_readings(text.count(b"\n") * max(1, width - 3))
    if b'"' in text:
        text = text.replace(f'{separator} "'.encode(), f'{separator}"'.encode())
    try:
        cells = pl.read_csv(
            text,
            has_header=False,
            separator=separator,
            skip_lines=header.first_row,
            schema={f"column_{number + 1}": pl.String for number in range(width + 1)},
            truncate_ragged_lines=True,
            missing_columns="insert",
            extra_columns="ignore",
            raise_if_empty=False,
        )
    except pl.exceptions.PolarsError:
        lines = (number for number, line in enumerate(text.split(b"\n"), 1) if line.count(b'"') % 2)
        raise file.error('not valid CSV; close each quote, and write one in a cell as ""', next(lines, None)) from None
    table = Table.under(header, cells, file, separator)
    if not (fits := is_empty(table.columns.pop())).all():
        raise file.error(
            f"more cells than the {width} that have names; put quotes around cells that hold {separator!r}",
            table.lines[fits.argmin()],
        )
    return table
