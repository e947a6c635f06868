"""The fields of a JSON record that give the unit or the quality of its readings."""

from collections.abc import Callable, Sequence
from typing import Any

from edge_runtime.data.quality import OPC_GOOD, is_bad_mark, is_good_mark
from edge_runtime.payloads.json_records import Path, join_path
from training.survey.field_names import is_status, quality_of, unit_of
from training.survey.meanings import is_diagnostic, words
from training.survey.senders import FlatRecord


def unit_fields(record: FlatRecord) -> list[Path]:
    return [path for path, value in record.items() if type(value) is str and value and unit_of(path[-1]) is not None]


def unit_field_of(reading: Path, units: Sequence[Path], is_the_value: bool) -> Path:
    """A `unit` beside a record's one value, or a key such as `TempUnit` beside the reading or above it."""
    own_words = [word for step in reading for word in words(step)]
    for unit in units:
        subject = unit_of(unit[-1])
        if unit[:-1] != reading[: len(unit) - 1]:
            continue
        if subject and all(any(word.startswith(part) for word in own_words) for part in subject):
            return unit
        if not subject and len(unit) == len(reading) and is_the_value:
            return unit
    return ()


def quality_fields(
    records: Sequence[FlatRecord], readings_of: Callable[[FlatRecord], list[Path]]
) -> dict[Path, object]:
    """Each has the one value that is good, or None if words say it."""
    paths = list(dict.fromkeys(path for record in records for path in record))
    names = {(path[:-1], words(path[-1])) for path in paths}
    found: dict[Path, object] = {}
    for path in paths:
        subject = quality_of(path[-1])
        if subject is None or (subject and (path[:-1], subject) not in names):
            continue
        marks = {record[path] for record in records if record.get(path) is not None}
        texts = [mark for mark in marks if isinstance(mark, str)]
        if is_status(path[-1]) and words(path[-1]) != ("q",):
            # A `status` beside several readings is the machine's own, and its faults are worth watching.
            readings = readings_of(next(record for record in records if path in record))
            beside = [each for each in readings if each != path and each[:-1] == path[:-1]]
            is_about_one = subject or sum(not is_diagnostic(each[-1]) for each in beside) == 1
            if not (is_about_one and any(map(is_good_mark, texts))):
                continue
        if marks and all(isinstance(mark, bool) for mark in marks):
            found[path] = True
        elif OPC_GOOD[0] in marks:
            found[path] = OPC_GOOD[0]
        elif any(is_good_mark(mark) or is_bad_mark(mark) for mark in texts):
            found[path] = None
    return found


def quality_source(path: Path, marks: dict[Path, object]) -> dict[str, Any]:
    """The keys of a Source that make a reading missing where its mark is bad."""
    for mark, good in marks.items():
        if mark[:-1] == path[: len(mark) - 1] and quality_of(mark[-1]) in ((), words(path[-1])):
            return {"quality": join_path(mark)} if good is None else {"valid": {join_path(mark): good}}
    return {}
