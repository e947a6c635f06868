"""How far a workbook's cells reach. Its reader makes room for the whole rectangle, filled or not."""

import zipfile
from typing import IO, NamedTuple
from xml.etree.ElementTree import iterparse

import polars as pl

from training.history.file import File

_ANY_AREA_BELOW = 10_000_000
"""Cells. A full column of a sheet has a million."""
_LEAST_FILLED = 0.001
_LARGEST_AREA = 200_000_000
_BLOCK_BYTES = 2**24
_FILLED_CELL = r"""<(?:\w+:)?c\s(?:[^>]*\s)?r=["'][A-Za-z]+\d+["'](?:[^>]*[^/>])?>"""
_ADDRESS = r"""\sr=["'](?<column>[A-Za-z]{1,6})(?<row>\d{1,12})"""
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


class Extent(NamedTuple):
    """The last row and column that hold something, and how many cells do."""

    rows: int
    columns: int
    filled: int


def refuse_stray_cells(archive: zipfile.ZipFile, file: File) -> None:
    for name in archive.namelist():
        if not name.lower().endswith(".xml"):
            continue
        with archive.open(name) as part:
            rows, columns, filled = _open_document_extent(part) if name == "content.xml" else _excel_extent(part)
        area = rows * columns
        if area > _LARGEST_AREA or (area > _ANY_AREA_BELOW and filled < _LEAST_FILLED * area):
            raise file.error(
                f"a sheet reaches to row {rows:,} and column {columns:,}, far beyond its {filled:,} cells; "
                "delete what stands out there (Ctrl+End goes to it), or save the table as CSV"
            )


def _excel_extent(part: IO[bytes]) -> Extent:
    """From the cells' own addresses, as the `dimension` that a sheet states may be absent or wrong."""
    rows = columns = filled = 0
    unfinished_tag = b""
    while block := part.read(_BLOCK_BYTES):
        whole_tags, end, unfinished_tag = (unfinished_tag + block).rpartition(b">")
        tags = pl.Series([(whole_tags + end).decode(errors="replace")]).str.extract_all(_FILLED_CELL)[0]
        addresses = tags.str.extract_groups(_ADDRESS).struct.unnest().drop_nulls()
        rows = max([rows, *addresses["row"].cast(pl.Int64).top_k(1)])
        columns = max([columns, *map(_column_number, addresses["column"].unique())])
        filled += addresses.height
    return Extent(rows, columns, filled)


def _column_number(letters: str) -> int:
    """A is 1, Z is 26 and AA is 27."""
    return sum((ord(letter) - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters.upper())))


def _open_document_extent(part: IO[bytes]) -> Extent:
    """LibreOffice's own format gives no addresses, but says how often each row and cell repeats."""
    rows = columns = filled = 0
    row = column = 0
    row_is_filled = False
    for _, element in iterparse(part):
        if element.tag in (f"{_TABLE}table-cell", f"{_TABLE}covered-table-cell"):
            column += int(element.get(f"{_TABLE}number-columns-repeated", 1))
            if len(element) or any(name.endswith("value-type") for name in element.attrib):
                columns = max(columns, column)
                filled += 1
                row_is_filled = True
        elif element.tag == f"{_TABLE}table-row":
            row += int(element.get(f"{_TABLE}number-rows-repeated", 1))
            rows = max(rows, row) if row_is_filled else rows
            column = 0
            row_is_filled = False
            element.clear()
        elif element.tag == f"{_TABLE}table":
            row = 0
    return Extent(rows, columns, filled)
