"""Excel workbooks: the longest sheet that holds a table, or the one that `history.sheet` names."""

import zipfile
import zlib
from collections.abc import Collection
from xml.etree.ElementTree import ParseError

import polars as pl

from training.history.containers.delimited import no_table
from training.history.containers.sheet_extent import refuse_stray_cells
from training.history.file import File, some
from training.history.header import HEAD_ROWS, find_header
from training.history.table import Table


def read(file: File, wanted: Collection[str], timed: bool) -> Table:
    import fastexcel

    found = {}
    try:
        if zipfile.is_zipfile(file.path):
            with zipfile.ZipFile(file.path) as archive:
                file.check_size(sum(part.file_size for part in archive.infolist()), file.path.stat().st_size)
                refuse_stray_cells(archive, file)
        book = fastexcel.read_excel(file.content())
        chosen = file.site.history.sheet
        for name in [chosen] if chosen in book.sheet_names else book.sheet_names:
            cells = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
            head = [[cell or "" for cell in row] for row in cells.head(HEAD_ROWS).iter_rows()]
            if header := find_header(head, wanted, timed):
                found[name] = header, cells
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, ParseError, RuntimeError, ValueError):
        raise file.error("not a workbook that can be read; unpack it if it is a zip, or save it as CSV") from None
    if chosen and chosen not in book.sheet_names and len(found) > 1:
        raise file.error(f"history.sheet is {chosen!r}, but the sheets are {some(book.sheet_names)}")
    if not found:
        raise no_table(file, wanted, timed)
    name = max(found, key=lambda name: found[name][1].height)
    if len(found) > 1:
        others = some([other for other in found if other != name])
        file.note(f"read the longest sheet, {name!r}, and left out {others}; choose with --set history.sheet=NAME")
    header, cells = found[name]
    # As text, numbers have been cut to nine decimals.
    numbers = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="float").to_polars()
    cells = pl.DataFrame(list(map(_exact, cells.get_columns(), numbers.get_columns())))
    return Table.under(header, cells[header.first_row :], file)


def _exact(texts: pl.Series, numbers: pl.Series) -> pl.Series:
    cut = (texts.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    return texts.zip_with(~cut, numbers.cast(pl.String))
