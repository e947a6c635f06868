"""Changes keys of a TOML file. Its comments, its order and all other keys stay as their owner wrote them."""

import re
import secrets
from collections.abc import Mapping, MutableMapping, Sequence
from typing import Any

import tomlkit
from tomlkit.items import AoT, InlineTable

Keys = tuple[str, ...]
"""The way to one value, such as ("sensors", "freezer/temperature", "high")."""
_LEVELS_WITH_HEADINGS = 2
"""`[sensors."hall/door"]` has a heading, and its `source = {...}` is written on one line."""
_COMMENT_LINE = r"""(?![^\n]*["']{3})[ \t]*(?:#.*)?\n"""
"""Or an empty one. One with three quotes may end a multi-line string."""
_GAP = re.compile(rf"(?<=\n)(\n(?:{_COMMENT_LINE})*+)([ \t]*\[.*\][ \t]*(?:#.*)?$|\Z)?", re.MULTILINE)
"""From an empty line over comments, and the heading or the file's end if that follows."""


def edited(text: str, changes: Mapping[Keys, object]) -> str:
    """`text` is valid TOML. None removes a key. A list of dicts is written as `[[tables]]`."""
    gaps = _LiftedGaps()
    document = tomlkit.parse(gaps.lift(text))
    for keys, value in changes.items():
        _change(document, keys, value)
    return gaps.put_back(tomlkit.dumps(document))


class _LiftedGaps:
    """To tomlkit, the comments above a heading end the table before it, so a new key would come after them and they
    would be deleted with that table. They are lifted out meanwhile, and a mark on the heading says where they go."""

    def __init__(self) -> None:
        self._mark = f" #{secrets.token_hex(8)}:"
        self._gaps: dict[str, str] = {}
        self._end = ""

    def lift(self, text: str) -> str:
        return _GAP.sub(self._lifted, text)

    def put_back(self, text: str) -> str:
        text = re.sub(rf"(?m)^(.*){self._mark}(\d+)", lambda found: self._gaps.pop(found[2]) + found[1], text)
        # Of a deleted table's gap, only the paragraph that touched its heading was about it.
        orphans = [gap[: gap.rfind("\n\n") + 1] for gap in self._gaps.values()]
        return text + "".join(orphans) + self._end

    def _lifted(self, found: re.Match[str]) -> str:
        gap, heading = found.groups()
        if heading is None:
            return gap
        if not heading:
            self._end = gap
            return ""
        self._gaps[number := str(len(self._gaps))] = gap
        return f"{heading}{self._mark}{number}"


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
    for added in map(tomlkit.item, missing):
        added.trivia.indent = "\n"
        tables.append(added)


def _make_equal(table: MutableMapping[str, Any], wanted: dict[str, Any]) -> None:
    for key in table.keys() - wanted.keys():
        del table[key]
    table.update({key: value for key, value in wanted.items() if table.get(key) != value})


def _on_one_line(value: dict[str, Any]) -> InlineTable:
    table = tomlkit.inline_table()
    table.update(value)
    return table
