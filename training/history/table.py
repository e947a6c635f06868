"""A table of cells with named columns, whichever kind of file it came from."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from edge_runtime.data.values import ERROR_WORDS, LARGEST_VALUE, MISSING_WORDS, OFF_WORDS, ON_WORDS
from training.history.file import File, counted, some
from training.history.header import Header, clean, key
from training.survey.field_names import unused_name

_EXAMPLES = 20
_STARTS_AS_NUMBER = re.compile(r"[-+(−]? ?[.,]?\d[\d.,' ]*(e[-+]?\d+)?( ?[^\d_:-]{0,8})$")
"""With or without a unit. A name such as 00:1A:2B or 3F-north is none."""


@dataclass
class Table:
    """Columns of cells under their names, with each row's place in the file."""

    file: File
    names: list[str]
    columns: list[pl.Series]
    lines: NDArray[np.int32]
    """Each row's line in the file."""
    units: list[str] = field(default_factory=list)
    separator: str = ","
    title: str = ""
    widths: NDArray[np.int32] | None = None
    """How many cells each row has, if some have fewer than there are columns."""

    @classmethod
    def under(
        cls, header: Header, cells: pl.DataFrame, file: File, separator: str = ",", widths: NDArray | None = None
    ) -> "Table":
        """`cells` are the rows from `header.first_row` on. Empty ones are left out."""
        if header.titles:
            file.note(f"passed over {counted(header.titles, 'row')} of titles or units above the data")
        lines = np.arange(cells.height, dtype=np.int32) + header.first_row + 1
        table = cls(file, header.names, cells.get_columns(), lines, header.units, separator, header.title, widths)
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
        columns = [column.gather(rows) for column in self.columns]
        widths = None if self.widths is None else self.widths[rows]
        return replace(self, columns=columns, lines=self.lines[rows], widths=widths)

    def find(self, wanted: Iterable[str]) -> int | None:
        """The column of the first of these names that the table has."""
        keys = [key(name) for name in self.names]
        return next((keys.index(name) for name in wanted if name in keys), None)

    def distinct_names(self, columns: Sequence[int]) -> dict[int, str]:
        """By column. A name that comes again gets a number."""
        used = {self.names[column] for column in columns}
        seen = set()
        distinct = {}
        for column in columns:
            name = self.names[column]
            distinct[column] = unused_name(name, used) if name in seen else name
            if name in seen:
                self.file.note(f"more than one column is named {name[:40]!r}; the later ones got a number")
            used.add(distinct[column])
            seen.add(name)
        return distinct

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


def holds_names(column: pl.Series, switches: bool = False) -> bool:
    """Whether its cells are texts, not numbers. Words for on and off count only with `switches`."""
    texts = {text.strip().casefold() for text in examples(column)} - MISSING_WORDS - ERROR_WORDS
    if not switches and texts <= ON_WORDS | OFF_WORDS:
        return False
    return bool(texts) and not any(_STARTS_AS_NUMBER.match(text) for text in texts)


def examples(column: pl.Series) -> list[str]:
    """Its first cells that are not empty."""
    head = column.head(_EXAMPLES)
    filled = column.drop_nulls().head(_EXAMPLES) if head.has_nulls() else head
    return [text for text in filled.cast(pl.String).to_list() if text.strip()]


def numbers_in(column: pl.Series) -> NDArray[np.float64]:
    """A rough reading, to judge a column by. NaN for what is no plain number."""
    if not column.dtype.is_numeric():
        column = column.cast(pl.String).str.strip_chars().str.replace(",", ".", literal=True)
    numbers = column.cast(pl.Float64, strict=False).to_numpy()
    return np.where(np.abs(numbers) <= LARGEST_VALUE, numbers, np.nan)
