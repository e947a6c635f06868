"""JSON of no known convention: its records, and in each the readings with their time, unit and quality."""

import re
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

from edge_runtime.data.units import is_unit, with_degree_sign
from edge_runtime.payloads.json_records import MESSAGE, Path, as_record, join_path
from edge_runtime.payloads.source_time import source_time
from training.survey.field_names import may_name_subject, names_sender, names_time, unit_of
from training.survey.meanings import is_bookkeeping, words
from training.survey.record_annotations import quality_fields, quality_source, unit_field_of, unit_fields
from training.survey.senders import FlatRecord, Senders, find_senders

_DEEPEST = 8
_LONGEST_LIST = 16
"""A longer list of numbers is a waveform or a log, not a row of channels."""
_TIMES = ("time", "timestamp", "ts", "t", "Time", "Timestamp", "datetime", "last_seen")
_OTHER_MOMENT = re.compile(r"\b(start|begin|boot|up|last|next|first|run|cycle|expire[sd]|installed|sunrise|sunset)\b")
_VALUE_KEYS = ("value", "v", "val", "values", "data", "reading")
_TAG_KEYS = ("id", "name", "tag")
_BY_POSITION = "its values are in a list beside a list of times, which no source can read; send a record for each time"
_NEW_IDS = "its `id` was new in every message; if that names a sender, listen for longer with --seconds"


class Leaf(NamedTuple):
    """One value of one message, and where it was found."""

    device: str
    key: str
    value: object
    source: dict[str, Any]
    """Keys of its Source, beside the topic."""
    unit: str = ""
    sender: str = ""
    doubt: str = ""


class _Parts(NamedTuple):
    """A message's own fields, and by their paths its lists of records."""

    own: FlatRecord
    lists: dict[Path, list[FlatRecord]]


class _Form(NamedTuple):
    """What all the records at one place in a topic's messages show together."""

    each: Path | None
    """The path of their list. None is the message itself."""
    senders: Senders
    marks: dict[Path, object]
    """The fields that mark quality, each with the one value that is good, or None if words say it."""
    known: dict[Hashable, list[tuple[Path, Leaf]]]
    """The leaves of each kind of record that has been seen. Most records only repeat them with other values."""


def leaves_of_records(messages: Sequence[Any], topic: str, device: str, may_be_shared: bool) -> Iterator[Leaf]:
    """`messages` are all the JSON objects and lists of one topic, oldest first."""
    parted = [_parts(message) for message in messages]
    whole = [parts.own for parts in parted]
    senders = find_senders(whole, topic) if may_be_shared else Senders()
    forms: dict[Path | None, _Form] = {None: _form(None, whole, senders)}
    for each in dict.fromkeys(each for parts in parted for each in parts.lists):
        records = [record for parts in parted for record in parts.lists.get(each, ())]
        forms[each] = _form(each, records, find_senders(records, topic))
    for own, lists in parted:
        yield from _leaves(own, forms[None], device, {"match": {}})
        outer: dict[str, Any] = {"match": {f"{MESSAGE}.{path}": value for path, value in senders.match(own).items()}}
        if time := _time_path(own):
            outer["time"] = join_path([MESSAGE, *time])
        for each, records in lists.items():
            for record in records:
                yield from _leaves(record, forms[each], "/".join([device, *senders.names(own)]), outer)


def flatten(node: Any, path: Path = ()) -> Iterator[tuple[Path, object]]:
    """Each value with its path, but for ids and times."""
    return ((steps, value) for steps, value in _all_values(node, path) if not is_bookkeeping(steps[-1]))


def _all_values(node: Any, path: Path = ()) -> Iterator[tuple[Path, object]]:
    if not isinstance(node, dict | list):
        if path and path[-1]:
            yield path, node
    elif len(path) < _DEEPEST and (isinstance(node, dict) or len(node) <= _LONGEST_LIST):
        for key, child in node.items() if isinstance(node, dict) else enumerate(node):
            yield from _all_values(child, (*path, str(key)))


def _parts(node: Any, path: Path = ()) -> _Parts:
    parts = _Parts({}, {})
    if isinstance(node, dict) and len(path) < _DEEPEST:
        for key, child in node.items():
            if isinstance(child, dict | list):
                inner = _parts(child, (*path, key))
                parts.own.update(inner.own)
                parts.lists.update(inner.lists)
            elif key:
                parts.own[*path, key] = child
    elif records := _as_records(node):
        parts.lists[path] = records
    elif path:
        parts.own.update(_all_values(node, path))
    return parts


def _as_records(node: Any) -> list[FlatRecord]:
    """A list's entries, if each says when or what it is. Otherwise an entry's position is all that names it."""
    entries = map(as_record, node) if isinstance(node, list) else ()
    records = [dict(_all_values(entry)) for entry in entries if entry]
    if any(_tag_key(record) or any(map(_names_subject, record.items())) for record in records):
        return records
    times = {record[path] for record in records if (path := _time_path(record))}
    return records if len(times) == len(records) else []


def _names_subject(field: tuple[Path, object]) -> bool:
    path, value = field
    return len(path) == 1 and (names_sender(path[0]) or (may_name_subject(path[0]) and isinstance(value, str)))


def _form(each: Path | None, records: Sequence[FlatRecord], senders: Senders) -> _Form:
    return _Form(each, senders, quality_fields(records, lambda record: _reading_paths(record, senders, {})), {})


def _leaves(record: FlatRecord, form: _Form, device: str, outer: dict[str, Any]) -> Iterator[Leaf]:
    """`outer` has the keys of a Source that come from the message around the record."""
    naming = [(_tag_key(record),), *form.senders.keys, *unit_fields(record)]
    kind = tuple(record), tuple(map(type, record.values())), tuple(map(record.get, naming)), device, str(outer)
    if kind not in form.known:
        form.known[kind] = list(_first_leaves(record, form, device, outer))
    return (leaf._replace(value=record[path]) for path, leaf in form.known[kind])


def _first_leaves(record: FlatRecord, form: _Form, device: str, outer: dict[str, Any]) -> Iterator[tuple[Path, Leaf]]:
    senders = form.senders
    tag = _tag_key(record)
    if form.each is None and (tag,) in senders.message_ids:
        tag = ""
    match = outer["match"] | senders.match(record) | ({tag: record[tag,]} if tag else {})
    shared = outer | {"each": join_path(form.each or ()), "match": match}
    if time := _time_path(record):
        shared["time"] = join_path(time)
    names = senders.names(record, but=tag)
    readings = _reading_paths(record, senders, form.marks)
    units = unit_fields(record)
    positions_of_times = {
        path[-1] for path in record if len(path) > 1 and path[-1].isdecimal() and names_time(path[-2])
    }
    doubt = _NEW_IDS if any(str(record.get(key)).isdecimal() for key in senders.message_ids) else ""
    for path in readings:
        unit_path = unit_field_of(path, units, is_the_value=len(readings) == 1 or path[-1] in _VALUE_KEYS)
        unit = with_degree_sign(str(record[unit_path])) if unit_path else ""
        source = shared | quality_source(path, form.marks)
        source |= {"field": join_path(path), "unit": join_path(unit_path) if is_unit(unit) else ""}
        if tag:
            folder, _, name = str(record[tag,]).rpartition(".")
            owner, key = _named("/".join([*names, folder] if folder else [device, *names]), [name], path)
        else:
            owner, key = _named(device, [*(step for step in form.each or () if step not in _VALUE_KEYS), *names], path)
        own_doubt = _BY_POSITION if path[-1] in positions_of_times else doubt
        yield path, Leaf(owner, key, record[path], source, unit, "Tag list" if tag else "", own_doubt)


def _named(device: str, steps: list[str], path: Path) -> tuple[str, str]:
    """The device and the key. A `value` or `values` on the way says nothing, where the sender has a name."""
    if not steps:
        return device, "/".join(path)
    telling = [step for step in path if step not in _VALUE_KEYS]
    if not telling:
        return "/".join([device, *steps[:-1]]), steps[-1]
    return "/".join([device, *steps]), "/".join(telling)


def _reading_paths(record: FlatRecord, senders: Senders, marks: dict[Path, object]) -> list[Path]:
    others = {_time_path(record), (_tag_key(record),), *senders.descriptions, *marks}
    return [
        path
        for path, value in record.items()
        if path not in others
        and not is_bookkeeping(path[-1])
        and not (unit_of(path[-1]) is not None and isinstance(value, str))
        and not (source_time(value) and any(map(names_time, path[-2:])))
    ]


def _tag_key(record: FlatRecord) -> str:
    """In an entry of a tag list, such as `{"id": "Line1.Speed", "v": 3}`, the key that names the tag."""
    named = (key for key in _TAG_KEYS if type(record.get((key,))) in (str, int))
    return next(named, "") if ("v",) in record or ("value",) in record else ""


def _time_path(record: FlatRecord) -> Path:
    """Where a record has its own time. In a row such as `[time, value]`, that is at either end."""
    usual = [(key,) for key in (*_TIMES, "0")]
    named = (path for path in record if len(path) <= 2 and _names_own_time(path[-1]))
    last = [(str(len(record) - 1),)] if ("0",) in record else []
    return next((path for path in (*usual, *named, *last) if source_time(record.get(path))), ())


def _names_own_time(name: str) -> bool:
    return names_time(name) and not _OTHER_MOMENT.search(" ".join(words(name)))
