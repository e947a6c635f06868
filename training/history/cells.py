"""Cells to numbers, however they are written, or else to words."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from edge_runtime.data.units import is_unit
from training.history.file import File
from training.history.header import clean

PLAIN = -1
EMPTY = -2
_NUMBER = (
    r"^(?<open>\()?(?<sign>[-+])? ?(?<digits>\d{1,3}(?:[ ']\d{3})+(?:[.,]\d+)?|\d[\d.,]*|[.,]\d+)"
    r"(?<power>[eE][-+]?\d+)?(?<minus>-)?\)?(?<gap> )?(?<unit>[\p{L}%°℃][\p{L}%°/²³23]{0,9})?$"
)
_GROUPS = r"[1-9]\d{{0,2}}(?:{0}\d{{3}}){{1,3}}"
"""With more groups it is a list of numbers."""
_WITH_POINT = rf"^(?:{_GROUPS.format(',')}|\d*)(?:\.\d*)?$"
_WITH_COMMA = rf"^(?:{_GROUPS.format('[.]')}|\d*)(?:,\d*)?$"
_LOOKALIKES = {"−": "-", "\u00a0": " ", "\u202f": " ", "\u2009": " ", "’": "'", "．": ".", "－": "-", "℃": "°C"}
_LOOKALIKES |= {chr(0xFF10 + digit): str(digit) for digit in range(10)}


@dataclass
class Cells:
    """A number, a word, or a number with its unit, for each cell."""

    value: NDArray[np.float64]
    """NaN where the cell is no number."""
    word: NDArray[np.int32]
    """A position in `words`: the unit beside a number, or else the cell's text. Otherwise PLAIN or EMPTY."""
    words: list[str]
    decimal_comma: bool = False


def read_cells(columns: list[pl.Series], file: File, separator: str = ",") -> Cells:
    """Row by row. All of a file's values are read together, because any of them may show the decimal mark."""
    kind = pl.Float64 if all(column.dtype.is_numeric() for column in columns) else pl.String
    cells = _read(pl.concat([column.cast(kind) for column in columns]), file, separator)
    cells.value = cells.value.reshape(len(columns), -1).T.ravel()
    cells.word = cells.word.reshape(len(columns), -1).T.ravel()
    return cells


def _read(column: pl.Series, file: File, separator: str) -> Cells:
    if column.dtype.is_numeric():
        word = np.where(column.is_null().to_numpy(), EMPTY, PLAIN).astype(np.int32)
        return Cells(column.to_numpy(writable=True), word, [])
    numbers = column.cast(pl.Float64, strict=False)
    odd = (numbers.is_null() & column.is_not_null()).to_numpy()
    texts = column.filter(odd).unique(maintain_order=True)
    parts = _parts(texts)
    comma = _has_decimal_comma(parts, column, numbers, file, separator)
    if comma:  # 1.204 is then a thousand and more
        odd = odd | column.str.contains(r"^[-+]?[1-9]\d{0,2}\.\d{3}$").fill_null(False).to_numpy()
        texts = column.filter(odd).unique(maintain_order=True)
        parts = _parts(texts)
    word = np.where(column.is_null().to_numpy(), np.int32(EMPTY), np.int32(PLAIN))
    cells = Cells(numbers.to_numpy(writable=True), word, [], comma)
    if len(texts):
        read = _evaluated(parts, comma)
        words = read["word"].drop_nulls().unique(maintain_order=True)
        codes = np.where((read["text"] == "").to_numpy(), EMPTY, _positions(read["word"], words))
        which = _positions(column.filter(odd), texts)
        cells.value[odd] = read["number"].to_numpy()[which]
        cells.word[odd] = codes[which]
        cells.words = [clean(word) for word in words]
    return cells


def _positions(column: pl.Series, distinct: pl.Series) -> NDArray[np.int32]:
    """Where each cell stands in `distinct`; -1 for an empty cell."""
    return column.cast(pl.Enum(distinct)).to_physical().cast(pl.Int32).fill_null(-1).to_numpy()


def _parts(texts: pl.Series) -> pl.DataFrame:
    text = pl.col("text")
    spelt = text.str.replace_many(_LOOKALIKES).str.extract_groups(_NUMBER)
    parts = texts.str.strip_chars().to_frame("text").with_columns(spelt.alias("parts")).unnest("parts")
    units = [unit for unit in parts["unit"].drop_nulls().unique() if is_unit(unit) and unit not in "bdS"]
    is_number = pl.col("gap").is_not_null() | pl.col("unit").is_in(units).fill_null(True)  # unlike "1st" or "4a"
    digits = pl.when(is_number).then(pl.col("digits").str.replace_all("[ ']", ""))
    return parts.with_columns(digits, point=digits.str.contains(_WITH_POINT), comma=digits.str.contains(_WITH_COMMA))


def _has_decimal_comma(parts: pl.DataFrame, column: pl.Series, numbers: pl.Series, file: File, separator: str) -> bool:
    """The setting only settles a doubt, so that it can stand while files of the other kind are read too."""
    chosen = file.site.history.decimal
    point = pl.col("point")
    comma = pl.col("comma")
    digits = pl.col("digits")
    for_comma = parts.filter(comma & ~point)["text"]
    either = parts.filter(comma & point & digits.str.contains(","))["text"]
    if not len(for_comma) and not len(either) and separator not in (";\t|" if chosen else ";"):
        return False
    dotted = column.filter(numbers.is_not_null() & column.str.contains(".", literal=True))
    grouped = dotted.str.contains(r"^[-+]?[1-9]\d{0,2}\.\d{3}$")
    for_point = parts.filter(point & ~comma).height + int((~grouped).sum())
    if bool(for_point) != bool(len(for_comma)):
        return not for_point
    doubtful = either if len(either) or for_point > len(for_comma) else dotted.filter(grouped)
    if len(doubtful) and chosen:
        return chosen == "comma"
    if len(doubtful):
        raise file.error(
            f"the mark in {doubtful[0]!r} could set off decimals or thousands; "
            "name the decimal mark with --set history.decimal=comma or --set history.decimal=point"
        )
    return len(for_comma) > for_point


def _evaluated(parts: pl.DataFrame, comma: bool) -> pl.DataFrame:
    digits = pl.col("digits")
    by_comma = pl.col("comma") & (pl.lit(comma) | ~pl.col("point"))
    from_comma = digits.str.replace_all(".", "", literal=True).str.replace(",", ".")
    plain = pl.when(by_comma).then(from_comma).when("point").then(digits.str.replace_all(",", ""))
    size = (plain + pl.col("power").fill_null("")).cast(pl.Float64, strict=False)
    negative = pl.col("open").is_not_null() | pl.col("minus").is_not_null() | pl.col("sign").eq_missing("-")
    read = parts.with_columns(number=pl.when(negative).then(-size).otherwise(size))
    return read.with_columns(word=pl.when(pl.col("number").is_null()).then("text").otherwise("unit"))
