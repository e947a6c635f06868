"""CSV, with commas, semicolons, tabs or bars, and failing those with spaces."""

import csv
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np
import polars as pl
from numpy.typing import NDArray

from edge_runtime.data.sensors import MAX_SENSORS
from training.history.file import File
from training.history.header import HEAD_ROWS, Header, find_header, key
from training.history.table import Table, is_empty

_HEAD_BYTES = 2**21
_BLOCK_BYTES = 2**25
_NAME_COLUMNS = {"sensor", "entity_id", "tag", "tagname", "tagpath", "field", "measurement", "domain", "result"}


def head_lines(text: bytes) -> list[str]:
    return [line.decode(errors="replace") for line in text[:_HEAD_BYTES].split(b"\n", HEAD_ROWS)[:HEAD_ROWS]]


def read(file: File, text: bytes, wanted: Collection[str], timed: bool) -> Table:
    lines = head_lines(text)
    if not any(map(str.strip, lines)):
        raise file.error("the file is empty; export it again")
    found = _headers(lines, wanted, timed)
    if not found and timed and _headers([re.sub(" +", "\t", line.strip()) for line in lines], wanted, timed):
        return read(file, re.sub(rb" +", b"\t", re.sub(rb"(?m)^ +| +(?=\r?$)", b"", text)), wanted, timed)
    if not found:
        raise no_table(file, wanted, timed)
    header, separator = max(found, key=lambda each: sum(map(bool, each[0].names)))
    return below(header, text, separator, file)


def _headers(lines: list[str], wanted: Collection[str], timed: bool) -> list[tuple[Header, str]]:
    """What each separator makes of the lines. `first_row` counts lines here."""
    found = []
    for separator in ",;\t|":
        if any(separator in line for line in lines):
            rows, starts = _split(lines, separator)
            if header := find_header(rows, wanted, timed):
                found.append((replace(header, first_row=starts[header.first_row]), separator))
    return found


def no_table(file: File, wanted: Collection[str], timed: bool) -> Exception:
    if file.path.suffix.lower() == ".toml":
        return file.error("this is a config, not a table; give it with --config")
    example = " with rows of times below it, such as 2026-01-31 14:05:00" if timed else ""
    return file.error(f"found no row of column names that has `{next(iter(wanted))}`{example}")


def _split(lines: list[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """The rows, and how many lines come before each. A quoted cell may span lines."""
    reader = csv.reader((line + "\n" for line in lines), delimiter=separator, skipinitialspace=True)
    rows = []
    starts = [0]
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
    # Names repeat, and cost a tenth of the memory as numbers. The last column only catches rows that are too long.
    kinds = [*(pl.Categorical if key(name) in _NAME_COLUMNS else pl.String for name in header.names), pl.Categorical]
    parse = partial(
        pl.read_csv,
        has_header=False,
        separator=separator,
        schema={f"column_{number}": kind for number, kind in enumerate(kinds, 1)},
        truncate_ragged_lines=True,
        missing_columns="insert",
        extra_columns="ignore",
        raise_if_empty=False,
    )
    spaced = f'{separator} "'.encode()
    tight = f'{separator}"'.encode()
    try:
        cells = pl.concat(parse(block.replace(spaced, tight)) for block in _blocks(text, header.first_row))
    except pl.exceptions.PolarsError:
        lines = (number for number, line in enumerate(text.split(b"\n"), 1) if line.count(b'"') % 2)
        raise file.error('not valid CSV; close each quote, and write one in a cell as ""', next(lines, None)) from None
    last_named = max((column for column, name in enumerate(header.names) if name), default=0)
    widths = None
    if cells.to_series(last_named).has_nulls():  # the parser does not tell an empty cell from one that is lacking
        widths = np.concatenate([_widths(block, separator) for block in _blocks(text, header.first_row)])
        widths = widths if len(widths) == cells.height else None
    table = Table.under(header, cells, file, separator, widths)
    if not (fits := is_empty(table.columns.pop())).all():
        raise file.error(
            f"more cells than the {width} that have names; put quotes around cells that hold {separator!r}",
            table.lines[fits.argmin()],
        )
    return table


def _widths(block: bytes, separator: str) -> NDArray[np.int32]:
    """How many cells each of its rows has."""
    characters = np.frombuffer(block if block.endswith(b"\n") else block + b"\n", np.uint8)
    quotes, separators, ends = (np.flatnonzero(characters == ord(mark)) for mark in ('"', separator, "\n"))
    separators, ends = (marks[quotes.searchsorted(marks) % 2 == 0] for marks in (separators, ends))
    return np.diff(separators.searchsorted(ends), prepend=0).astype(np.int32) + 1


def _blocks(text: bytes, skipped_lines: int) -> Iterator[bytes]:
    """Whole rows at a time. The parser needs twice the size of what it is given."""
    start = 0
    for _ in range(skipped_lines):
        start = text.find(b"\n", start) + 1 or len(text)
    end = start
    quotes = 0
    while (cut := text.find(b"\n", end + _BLOCK_BYTES) + 1) not in (0, len(text)):
        quotes += text.count(b'"', end, cut)
        end = cut
        if quotes % 2 == 0:
            yield text[start:end]
            start = end
    yield text[start:]
