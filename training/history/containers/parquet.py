"""Parquet. Columns keep their types, so nothing is parsed twice."""

import polars as pl

from training.history.file import File, some
from training.history.header import Header, clean
from training.history.table import Table


def read(file: File) -> Table:
    try:
        scan = pl.scan_parquet(file.path.absolute(), glob=False)
        schema = scan.collect_schema()
        file.check_readings(scan.select(pl.len()).collect().item() * max(1, len(schema) - 3))
        odd = [name for name, kind in schema.items() if kind.is_nested() or kind in (pl.Binary, pl.Duration)]
        cells = scan.select(pl.nth([n for n, name in enumerate(schema) if name not in odd])).collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        raise file.error("the Parquet file is damaged or cut short; copy it again") from None
    if odd:
        file.note(f"left out columns that hold neither numbers nor text: {some(odd)}")
    names = ["" if name.startswith("__index_level_") else clean(name) for name in cells.columns]
    return Table.under(Header(names, 0, []), cells, file)
