"""Which fields tell apart the senders that share one topic, or the subjects of one list's records."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from edge_runtime.data.source import Scalar
from edge_runtime.data.units import conversion, is_unit
from edge_runtime.data.values import LARGEST_VALUE
from edge_runtime.payloads.channel import WORDS, as_text
from edge_runtime.payloads.json_records import Path, join_path
from edge_runtime.payloads.source_time import source_time
from training.survey.field_names import may_name_subject, names_sender, quality_of, unit_of
from training.survey.interleaving import is_interleaved
from training.survey.meanings import words

FlatRecord = dict[Path, object]
"""A JSON record's values by their paths."""
_DEEPEST_KEY = 3
_MOST_FIELDS = 30
"""Of one topic, tried as keys or as evidence."""
_LONGEST_NAME = 30
"""A longer `id` that never comes twice is a message's, such as a UUID."""


@dataclass
class Senders:
    """How one topic's records say what they are about."""

    keys: list[Path] = field(default_factory=list)
    """What a sensor's source must match."""
    labels: dict[Path, Path] = field(default_factory=dict)
    """For each key, the field that says the same most readably."""
    descriptions: set[Path] = field(default_factory=set)
    """The fields that only name a sender, and are no readings."""
    message_ids: set[Path] = field(default_factory=set)
    """Fields such as `id` that were different in every record."""

    def match(self, record: FlatRecord) -> dict[str, Scalar]:
        return {join_path(key): value for key in self.keys if isinstance(value := record.get(key), str | int)}

    def names(self, record: FlatRecord, but: str = "") -> list[str]:
        """What a record's sender is called. The path `but` is in its sensors' names already."""
        paths = [label for key, label in self.labels.items() if but not in (join_path(key), join_path(label))]
        return [as_text(record[path]) for path in paths if path in record]


def find_senders(records: Sequence[FlatRecord], topic: str) -> Senders:
    """`records` are in the order of their arrival."""
    senders = Senders()
    series = np.zeros(len(records), np.intp)
    readings = cache(partial(_readings, records))
    for path, cells in _candidates(records):
        finer = _numbered(list(zip(series.tolist(), cells, strict=True)))
        said = [cell for cell in cells if cell is not None]
        if finer.max() == series.max():
            _describe(senders, path, cells, topic, records)
        elif _is_message_id(path[-1], said):
            senders.message_ids.add(path)
        elif _tells_apart(path[-1], said) or (
            _may_be_name(path[-1], said) and any(is_interleaved(value, series, finer) for value in readings())
        ):
            senders.keys.append(path)
            senders.labels[path] = path
            senders.descriptions.add(path)
            series = finer
    return senders


def _candidates(records: Sequence[FlatRecord]) -> list[tuple[Path, list[str | None]]]:
    """The fields that most records have and that hold texts or whole numbers, the likeliest names first."""
    found = []
    for path in dict.fromkeys(path for record in records for path in record):
        if len(path) > _DEEPEST_KEY or any(step.isdecimal() for step in path):
            continue
        given = [record.get(path) for record in records]
        is_named = names_sender(path[-1]) or may_name_subject(path[-1])
        kinds = {type(cell) for cell in given if cell is not None}
        if 2 * given.count(None) <= len(given) and kinds <= ({str, int} if is_named else {str}):
            found.append((path, [None if cell is None else as_text(cell) for cell in given]))
    found.sort(key=lambda each: (not names_sender(each[0][-1]), not may_name_subject(each[0][-1])))
    return found[:_MOST_FIELDS]


def _describe(senders: Senders, path: Path, cells: list[str | None], topic: str, records: Sequence[FlatRecord]) -> None:
    """For a field that splits nothing further."""
    name = path[-1]
    if not (names_sender(name) or may_name_subject(name)):
        return
    distinct = set(cells)
    if len(distinct) > 1 or names_sender(name):
        senders.descriptions.add(path)
    if len(distinct) == 1:
        # Only one sender was heard, but another may share the topic, unless the topic is named after this one.
        if names_sender(name) and not senders.keys and _letters(str(cells[0])) not in _letters(topic):
            senders.keys.append(path)
    elif "name" in words(name) and None not in distinct:
        for key in senders.labels:
            pairs = {(record.get(key), cell) for record, cell in zip(records, cells, strict=True)}
            if len(pairs) == len(distinct) == len({own for own, _ in pairs}):
                senders.labels[key] = path


def _is_message_id(name: str, cells: list[str]) -> bool:
    if words(name) != ("id",) or len(set(cells)) < len(cells):
        return False
    if all(cell.isdecimal() and len(cell) < _LONGEST_NAME for cell in cells):
        return all(earlier < later for earlier, later in pairwise(map(int, cells)))
    return len(cells[0]) > _LONGEST_NAME


def _tells_apart(name: str, cells: list[str]) -> bool:
    if unit_of(name) == () and all(map(is_unit, set(cells))):
        return not all(conversion(unit, cells[0]) for unit in set(cells))
    is_measured = any("." in cell and not np.isnan(_number(cell)) for cell in cells)
    return (names_sender(name) or may_name_subject(name)) and not is_measured


def _may_be_name(name: str, cells: list[str]) -> bool:
    if quality_of(name) is not None or (unit_of(name) is not None and is_unit(cells[0])):
        return False
    return not any(cell.lower() in WORDS or source_time(cell) or not np.isnan(_number(cell)) for cell in set(cells))


def _readings(records: Sequence[FlatRecord]) -> list[NDArray[np.float64]]:
    paths = dict.fromkeys(path for record in records for path, cell in record.items() if not np.isnan(_number(cell)))
    return [numbers_among([record.get(path) for record in records]) for path in list(paths)[:_MOST_FIELDS]]


def numbers_among(cells: Sequence[object]) -> NDArray[np.float64]:
    """NaN for each that is none."""
    return np.array([_number(cell) for cell in cells])


def _number(cell: object) -> float:
    if not isinstance(cell, int | float | str) or isinstance(cell, bool):
        return np.nan
    try:
        number = float(cell)
    except (ValueError, OverflowError):
        return np.nan
    return number if abs(number) <= LARGEST_VALUE else np.nan


def _numbered(items: list[tuple[int, str | None]]) -> NDArray[np.intp]:
    numbers: dict[tuple[int, str | None], int] = {}
    return np.array([numbers.setdefault(item, len(numbers)) for item in items], np.intp)


def _letters(text: str) -> str:
    return "".join(words(text))
