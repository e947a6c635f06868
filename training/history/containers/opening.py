"""Opens a table in whichever kind of file holds it."""

from collections.abc import Collection

from training.history.containers import delimited, excel, parquet
from training.history.file import File
from training.history.table import Table

_PARQUET = b"PAR1"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
BINARY_TABLES = (_PARQUET, *_WORKBOOKS)
"""How those files begin."""


def read_table(file: File, wanted: Collection[str], timed: bool = True, text: bytes | None = None) -> Table:
    """`wanted` are names that mark the header, in `header.key`'s spelling. A `timed` table has times under one."""
    start = file.start()
    if start.startswith(_PARQUET):
        return parquet.read(file)
    if start.startswith(_WORKBOOKS):
        return excel.read(file, wanted, timed)
    return delimited.read(file, file.as_utf8(file.content()) if text is None else text, wanted, timed)
