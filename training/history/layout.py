"""A history's table as it was read, and where each sensor stands in it, so that `kith fill` can write it back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray


class Place(NamedTuple):
    """Where a sensor stands in a table."""

    subject: str
    """What the sensor's rows are about: the sensor itself, its device, or in a wide table nothing."""
    column: int


@dataclass(frozen=True)
class Shape:
    """What two files must share to be written as one."""

    header: tuple[str, ...]
    units: tuple[str, ...]
    separator: str
    decimal_comma: bool
    time_columns: tuple[int, ...]
    dense: bool = False
    """A row has a cell for each sensor of its subject, so that an empty one is a gap."""
    marks: tuple[tuple[int, int], ...] = ()
    """Pairs of a column of values and one that describes them, such as their quality. That is untrue of an estimate."""
    category: int | None = None
    """The column that spells out a category's number."""


@dataclass(frozen=True)
class Layout:
    """A table's own cells, with the time and the subject of each row."""

    shape: Shape
    cells: tuple[pl.Series, ...]
    """The columns. Their rows, like those of `times` and `subject`, are in the file's order unless `newest_first`."""
    times: NDArray[np.int64]
    subject: NDArray[np.int32]
    """A position in `subjects`, or -1 for a row that gave no reading."""
    subjects: tuple[str, ...]
    places: Mapping[str, Place]
    """By sensor."""
    zone: str | None
    """The zone of times that were written without one."""
    newest_first: bool
    carried: frozenset[int]
    """Columns that a new row takes over from its subject's row before it."""

    def renamed(self, names: Mapping[str, str]) -> "Layout":
        return replace(self, places={names[name]: place for name, place in self.places.items() if name in names})

    @staticmethod
    def joined(parts: "Sequence[Layout | None]") -> "Layout | None":
        """Tables of one shape make one, in order of time. A row that an earlier file has too is left out."""
        tables = [part for part in parts if part]
        if len(tables) < len(parts) or len({table.shape for table in tables}) > 1:
            return None
        if len(tables) == 1:
            return tables[0]
        subjects = {name: n for n, name in enumerate(sorted({name for table in tables for name in table.subjects}))}
        subject = [np.array([*map(subjects.get, table.subjects), -1], np.int32)[table.subject] for table in tables]
        frame = pl.concat(
            pl.DataFrame({str(n): column.cast(pl.String) for n, column in enumerate(table.cells)}).with_columns(
                time=table.times, subject=own, file=pl.lit(number)
            )
            for number, (table, own) in enumerate(zip(tables, subject, strict=True))
        )
        columns = frame.columns[:-3]
        frame = frame.filter(pl.col("file") == pl.col("file").min().over(*columns, "time"))
        frame = frame.sort("time", maintain_order=True)
        return replace(
            tables[0],
            cells=tuple(frame.select(columns).get_columns()),
            times=frame["time"].to_numpy(),
            subject=frame["subject"].to_numpy(),
            subjects=tuple(subjects),
            places={name: place for table in tables for name, place in table.places.items()},
            carried=frozenset.intersection(*(table.carried for table in tables)),
        )
