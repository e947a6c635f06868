"""A table of cells with named columns, whichever kind of file it came from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from training.history.file import File, counted, some
from training.history.header import Header, clean, key


@dataclass
class Table:
    file: File
    names: list[str]
    columns: list[pl.Series]
    lines: NDArray[np.int32]
    """Each row's line in the file."""
    units: list[str] = field(default_factory=list)
    separator: str = ","

    @classmethod
    def under(cls, header: Header, cells: pl.DataFrame, file: File, separator: str = ",") -> "Table":
        """`cells` are the rows from `header.first_row` on. Empty ones are left out."""
        if header.titles:
            file.note(f"passed over {counted(header.titles, 'row')} of titles or units above the data")
        lines = np.arange(cells.height, dtype=np.int32) + header.first_row + 1
        table = cls(file, header.names, cells.get_columns(), lines, header.units, separator)
        empty = np.arange(cells.height)
        for column in table.columns:
            column = column if len(empty) == cells.height else column.gather(empty)
            empty = empty[is_empty(column)]
            if not len(empty):
                return table
        return table[np.delete(np.arange(cells.height), empty)]

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, rows: NDArray[np.intp]) -> "Table":
        return replace(self, columns=[column.gather(rows) for column in self.columns], lines=self.lines[rows])

    def find(self, wanted: Iterable[str]) -> int | None:
        """The column of the first of these names that the table has."""
        keys = [key(name) for name in self.names]
        return next((keys.index(name) for name in wanted if name in keys), None)

    def column(self, wanted: Sequence[str]) -> pl.Series:
        """One that the table must have. A complaint uses the first of its names."""
        if (found := self.find(wanted)) is None:
            raise self.file.error(f"there is no column `{wanted[0]}`, only {some(self.names)}; add it or rename one")
        return self.columns[found]

    def texts(self, wanted: Sequence[str], required: bool = True) -> list[str]:
        """A column's cells as names. One that is not `required` may be absent, or have empty cells."""
        if not required and self.find(wanted) is None:
            return [""] * len(self)
        column = self.column(wanted).cast(pl.String).fill_null("")
        cleaned = {text: clean(text) for text in column.unique()}
        texts = [cleaned[text] for text in column]
        if required and "" in texts:
            raise self.file.error(
                f"the {wanted[0]} is empty; fill it in or remove the row", self.lines[texts.index("")]
            )
        return texts


def is_empty(column: pl.Series) -> NDArray[np.bool_]:
    if column.dtype == pl.Categorical:
        texts = column.unique().drop_nulls()
        return column.is_in(texts.filter(is_empty(texts.cast(pl.String))).implode()).fill_null(True).to_numpy()
    if column.dtype != pl.String:
        return column.is_null().to_numpy()
    return (~column.str.contains(r"\S")).fill_null(True).to_numpy()


def holds_decimals(column: pl.Series) -> bool:
    return bool(column.head(50).cast(pl.String).str.contains(r"^\s*-?\d*[.,]\d+\s*$").any())
