"""Changes keys of a TOML file. Its comments, its order and all other keys stay as their owner wrote them."""

from collections.abc import Mapping, MutableMapping, Sequence
from typing import Any

import tomlkit
from tomlkit.items import AoT, InlineTable

Keys = tuple[str, ...]
"""The way to one value, such as ("sensors", "freezer/temperature", "high")."""
_LEVELS_WITH_HEADINGS = 2
"""`[sensors."hall/door"]` has a heading, and its `source = {...}` is written on one line."""


def edited(text: str, changes: Mapping[Keys, object]) -> str:
    """`text` is valid TOML. None removes a key. A list of dicts is written as `[[tables]]`."""
    document = tomlkit.parse(text)
    for keys, value in changes.items():
        _change(document, keys, value)
    return tomlkit.dumps(document)


def _change(document: tomlkit.TOMLDocument, keys: Keys, value: Any) -> None:
    table: Any = document
    for depth, key in enumerate(keys[:-1], 1):
        if key not in table:
            if value is None:
                return
            has_heading = depth <= _LEVELS_WITH_HEADINGS and not isinstance(table, InlineTable)
            table[key] = tomlkit.table(depth < len(keys) - 1) if has_heading else tomlkit.inline_table()
        table = table[key]
    key = keys[-1]
    if value is None:
        table.pop(key, None)
    elif isinstance(table.get(key), AoT) and value:
        _change_tables(table[key], value)
    elif key not in table or table[key] != value:
        is_inline = isinstance(value, dict) and len(keys) > _LEVELS_WITH_HEADINGS
        table[key] = _on_one_line(value) if is_inline else value


def _change_tables(tables: AoT, wanted: Sequence[dict[str, Any]]) -> None:
    """A table that stays keeps its comments, and so does one that is changed and keeps its `name`."""
    missing = list(wanted)
    for position in reversed(range(len(tables))):
        table = tables[position]
        same = next((each for each in missing if each == table or each.get("name", ...) == table.get("name")), None)
        if same is None:
            del tables[position]
        else:
            missing.remove(same)
            _make_equal(table, same)
    tables.extend(map(tomlkit.item, missing))


def _make_equal(table: MutableMapping[str, Any], wanted: dict[str, Any]) -> None:
    for key in table.keys() - wanted.keys():
        del table[key]
    table.update({key: value for key, value in wanted.items() if table.get(key) != value})


def _on_one_line(value: dict[str, Any]) -> InlineTable:
    table = tomlkit.inline_table()
    table.update(value)
    return table
