"""Columns that give the unit or the quality of another column's values, row by row."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from edge_runtime.data.quality import OPC_BAD, OPC_GOOD, is_bad_mark, is_good_mark
from edge_runtime.data.units import with_degree_sign
from edge_runtime.data.values import MISSING_WORDS
from training.history.file import counted, some
from training.history.header import bracketed
from training.history.table import Table, examples, holds_decimals, holds_names, is_empty
from training.survey.field_names import describes_device, is_status, names_identifier, quality_of, unit_of
from training.survey.meanings import words

_MOST_MARKS = 50
_MOST_CODES = 12
"""More different numbers are a measurement of quality, such as a radio link's."""
_TEMPERATURE = re.compile(r"(?i)temp|dew")
_TRUE = {"true", "yes"}
_FALSE = {"false", "no"}
_FAILED_TESTS = {"0", "4", "9"}
"""Where 1 is the usual mark: not valid, and QARTOD's "fail" and "missing"."""


@dataclass
class Annotations:
    """By the position of each column of values."""

    units: dict[int, int] = field(default_factory=dict)
    qualities: dict[int, list[int]] = field(default_factory=dict)

    @property
    def quality_columns(self) -> set[int]:
        return {column for columns in self.qualities.values() for column in columns}

    @property
    def columns(self) -> set[int]:
        return {*self.units.values(), *self.quality_columns}


def find_annotations(
    table: Table, columns: Sequence[int], value: int | None = None, sensors: Collection[int] = ()
) -> Annotations:
    """Among `columns`, but for those known to be `sensors`. `value` is a long table's one column of values."""
    open_columns = [column for column in columns if column not in sensors]
    units = [column for column in open_columns if unit_of(table.names[column]) is not None]
    marks = [column for column in open_columns if quality_of(table.names[column]) is not None and column not in units]
    found = Annotations()
    if not units and not marks:
        return found
    plain = [column for column in columns if column not in (*units, *marks)] if value is None else [value]
    by_words = {words(_subject(table.names[column])): column for column in plain}
    by_words |= {words(_without_unit(table.names[column])): column for column in plain}
    numeric = [column for column in plain if column == value or _holds_readings(table, column)]

    def subjects(column: int, subject: tuple[str, ...] | None, like: list[int]) -> list[int]:
        if subject in by_words:
            return [by_words[subject]]
        if subject and value is None:
            return []
        is_repeated = sum(words(table.names[other])[:1] == words(table.names[column])[:1] for other in like) > 1
        if not is_repeated or len(numeric) < 2:
            return numeric
        if like[0] < numeric[0]:  # each stands before its value
            return [other for other in numeric if other > column][:1]
        return [other for other in numeric if other < column][-1:]

    for column in units:
        described = subjects(column, unit_of(table.names[column]), units)
        stated = {with_degree_sign(text.strip()) for text in examples(table.columns[column])}
        if len(described) > 1 and stated <= {"°C", "°F"}:
            described = [each for each in described if _TEMPERATURE.search(table.names[each])]
        elif len(described) > 1:
            described = []
        if stated and not any(text[0].isdecimal() and "/" not in text for text in stated):
            found.units |= dict.fromkeys(described, column)
    for column in marks:
        described = subjects(column, quality_of(table.names[column]), marks)
        if _holds_marks(table, column, is_about_one=len(described) == 1):
            for each in described:
                found.qualities.setdefault(each, []).append(column)
    return found


def without_bad_values(table: Table, value: int, marks: Sequence[int]) -> tuple[pl.Series, NDArray[np.bool_]]:
    """The column `value`, empty where one of the columns `marks` calls it bad; and those rows."""
    cells = table.columns[value]
    masked = np.zeros(len(table), bool)
    for column in marks if table.file.obeys_marks else ():
        texts = table.columns[column].cast(pl.String).str.strip_chars().fill_null("")
        filled = ~is_empty(cells)
        commonest_first = texts.filter(filled).value_counts(sort=True).to_series().to_list()
        bad = _bad_marks(table, column, commonest_first)
        rows = texts.is_in(bad).to_numpy() & filled
        if rows.any():
            table.file.note(
                f"read {counted(int(rows.sum()), 'value')} of {table.names[value]!r} as missing, as "
                f"{table.names[column]!r} marks them {some(bad)}; history.good_marks keeps them"
            )
        masked |= rows
    return (cells.clone().scatter(np.flatnonzero(masked), None) if masked.any() else cells), masked


def _bad_marks(table: Table, column: int, marks: list[str]) -> list[str]:
    """Words speak for themselves. What codes mean is told by the one that most values have."""
    settings = table.file.site.history
    codes = {mark: _as_code(mark) for mark in marks}
    usual = next(iter(codes.values()), "")
    name = table.names[column]
    is_own = bool(quality_of(name)) or not is_status(name)

    def is_bad(mark: str) -> bool:
        code = codes[mark]
        if mark in (*settings.good_marks, *settings.bad_marks):
            return mark in settings.bad_marks
        if is_bad_mark(mark) or is_good_mark(mark) or code in MISSING_WORDS:
            return is_bad_mark(mark)
        if any(each.isdecimal() and len(each) < 4 and int(each) in OPC_GOOD for each in codes.values()):
            return code.isdecimal() and len(code) < 4 and int(code) in OPC_BAD
        if code in _TRUE | _FALSE:
            return code in (_TRUE if "flag" in name.lower() else _FALSE)
        if "valid" in name.lower() and code in ("0", "1"):
            return code == "0"
        if usual in MISSING_WORDS or usual == "0":  # a mark is the exception
            return is_own and code != "0"
        return is_own and usual == "1" and code in _FAILED_TESTS

    return sorted(filter(is_bad, marks))


def _as_code(mark: str) -> str:
    """1.0 is 1."""
    try:
        return f"{float(mark.replace(',', '.')):g}"
    except ValueError:
        return mark.lower()


def _holds_readings(table: Table, column: int) -> bool:
    name = table.names[column]
    cells = table.columns[column]
    is_description = names_identifier(name) or (describes_device(name) and cells.n_unique() == 1)
    return bool(examples(cells)) and not is_description and not holds_names(cells, switches=True)


def _holds_marks(table: Table, column: int, is_about_one: bool) -> bool:
    """A `status` beside several readings is a machine's own. So is one that never says that all is well."""
    name = table.names[column]
    cells = table.columns[column]
    marks = [text.strip() for text in cells.drop_nulls().unique().head(_MOST_MARKS + 1).cast(pl.String)]
    if len(marks) > _MOST_MARKS or (holds_decimals(cells) and not _are_whole(cells)):
        return False
    is_known = any(map(is_good_mark, marks)) or str(OPC_GOOD[0]) in marks or all(map(is_bad_mark, marks))
    if "status" in words(name) or "state" in words(name):
        return is_about_one and is_known
    are_numbers = not holds_names(cells, switches=True)
    if is_status(name) and not quality_of(name):  # a `Q` may be a flow, and a `flag` a switch
        return is_about_one and (is_known or holds_names(cells))
    return is_known or not are_numbers or len(marks) <= _MOST_CODES


def _are_whole(cells: pl.Series) -> bool:
    return all(_as_code(text).isdecimal() for text in examples(cells))


def _without_unit(name: str) -> str:
    return name.removesuffix(f"[{bracketed(name)}]").removesuffix(f"({bracketed(name)})")


def _subject(name: str) -> str:
    """`FT1/Value` is what `FT1/Status` is about."""
    return re.sub(r"(?i)[\W_](value|val|pv)$", "", _without_unit(name).strip())
