"""Typed settings from a TOML file and `--set KEY=VALUE`, for the workstation and the gateway alike."""

import copy
import math
import re
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec.inspect import CollectionType, DictType, LiteralType, StructType, Type, UnionType, type_info

from edge_runtime.errors import KithError
from edge_runtime.files import read_text
from edge_runtime.times import Duration

T = TypeVar("T")
MAX_CONFIG_BYTES = 8 * 2**20
MAX_CONFIG_DEPTH = 32
"""Of tables and lists within each other. The deepest setting has 5."""
_KEY_PART = r"""[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+"""
_DEEP_KEY = re.compile(rf"(?:^|[\[{{,])(?:{_KEY_PART}\.){{{MAX_CONFIG_DEPTH}}}", re.MULTILINE)
"""Looked for before parsing, which takes the square of a dotted key's length."""
_TOO_DEEP = f"keys may be nested {MAX_CONFIG_DEPTH} deep at most; is this a config file?"
_PLAINER = {
    r"Object contains unknown field (.*)": r"unknown key \1; check its spelling",
    r"Object missing required field": "missing key",
    r"Expected `(int|float)[^`]*`, got `str`": r"\g<0>; write a number, without quotes",
    r"Expected `bool[^`]*`, got .*": r"\g<0>; write true or false, without quotes",
    r"Expected `array`, got `(str|int|float)`": r"\g<0>; put even a single one in [brackets]",
    r"Invalid enum value (.*)": r"\1 is not one of its choices",
}


class Section(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A table of a config file. A misspelt key is refused."""


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return _parse_toml(read_text(path, "a config file", MAX_CONFIG_BYTES), str(path))
    except ValueError as error:
        escape = re.search("hex value|Unescaped|Escaped", str(error))
        remedy = "; put text with a backslash, such as a Windows path, in 'single quotes'" if escape else ""
        raise KithError(f"{path}: not valid TOML: {error}{remedy}") from None


def gather(paths: Iterable[Path], overrides: Iterable[str], base: dict[str, Any] | None = None) -> dict[str, Any]:
    """`base`, then the tables of the files, then of the overrides. A later key replaces an earlier one."""
    merged = copy.deepcopy(base or {})
    for table in [*map(read_toml, paths), *map(_override, overrides)]:
        _merge(merged, table)
    return merged


def typed(table: object, kind: type[T], where: str, under: str = "") -> T:
    """`table` as a `kind`. `where` names its file and `under` its key, for the error."""
    try:
        return msgspec.convert(table, kind, dec_hook=_decode)
    except msgspec.ValidationError as error:
        problem, _, path = str(error).partition(" - at `$")
        key = (under + _with_name(path.rstrip("`"), table, kind)).strip(".")
        for said, clearer in _PLAINER.items():
            problem = re.sub(said, clearer, problem)
        if choices := _choices(type_info(kind), re.findall(r"\.(\w+)|\[", path)):
            problem = f"{problem.partition('; write')[0]}; write {' or '.join(choices)}"
        raise KithError(f"{where}: {key + ': ' if key else ''}{problem}") from None


def plain(settings: object) -> Any:
    """The inverse of `typed`: dicts, lists, text and numbers."""
    return msgspec.to_builtins(settings, enc_hook=_encode)


def _with_name(path: str, table: Any, kind: type) -> str:
    """msgspec writes `brokers[...]` for `[brokers.NAME]`. The name is that of the first which fails alone."""
    if named := re.match(r"\.(\w+)\[\.\.\.]", path):
        for name, inner in table[named[1]].items():
            try:
                msgspec.convert({named[1]: {name: inner}}, kind, dec_hook=_decode)
            except msgspec.ValidationError as error:
                if f"`${named[0]}" in str(error):
                    return f'.{named[1]}."{name}"{path[named.end() :]}'
    return path


def _choices(kind: Type, steps: list[str]) -> list[str]:
    """What the key at the end of `steps` may be, as TOML, if it has choices. An empty step enters a list or table."""
    match kind, steps:
        case UnionType(), _:
            return [choice for each in kind.types for choice in _choices(each, steps)]
        case LiteralType(), []:
            return [msgspec.json.encode(value).decode() for value in kind.values]
        case StructType(), [key, *rest]:
            return next((_choices(field.type, rest) for field in kind.fields if field.encode_name == key), [])
        case CollectionType(), ["", *rest]:
            return _choices(kind.item_type, rest)
        case DictType(), ["", *rest]:
            return _choices(kind.value_type, rest)
    return []


def _decode(kind: type, given: object) -> object:
    if kind is Duration:
        return Duration.parse(given)
    if kind is Path and isinstance(given, str):
        return Path(given).expanduser()
    raise TypeError(f"expected a {kind.__name__.lower()}, got {given!r}")


def _encode(value: object) -> object:
    if isinstance(value, Duration):
        return float(value)
    if isinstance(value, Path):
        return str(value)
    raise NotImplementedError(type(value))


def _override(text: str) -> dict[str, Any]:
    key, equals, value = text.partition("=")
    quoted = msgspec.json.encode(value.strip()).decode()  # a bare word needs no quotes on a command line
    for spelling in (value, quoted) if equals else ():
        try:
            return _parse_toml(f"{key} = {spelling}", "--set")
        except ValueError:
            continue
    raise KithError(f'--set {text}: write KEY=VALUE, and quote odd names: sensors."hall/door".kind=state')


def _parse_toml(text: str, where: str) -> dict[str, Any]:
    """Raises ValueError for what is not TOML."""
    if _DEEP_KEY.search(text):
        raise KithError(f"{where}: {_TOO_DEEP}")
    try:
        table = tomllib.loads(text)
    except RecursionError:
        raise KithError(f"{where}: {_TOO_DEEP}") from None
    _check_values(table, where, (), 0)
    return table


def _check_values(value: object, where: str, keys: tuple[str, ...], depth: int) -> None:
    """TOML has nan and inf. The JSON of a bundle does not."""
    if depth > MAX_CONFIG_DEPTH:
        raise KithError(f"{where}: {_TOO_DEEP}")
    if isinstance(value, dict):
        for key, inner in value.items():
            _check_values(inner, where, (*keys, key), depth + 1)
    elif isinstance(value, list):
        for inner in value:
            _check_values(inner, where, keys, depth + 1)
    elif isinstance(value, float) and not math.isfinite(value):
        raise KithError(f"{where}: {'.'.join(keys)}: {value} is not a finite number; give one, or leave the key out")


def _merge(into: dict[str, Any], table: dict[str, Any]) -> None:
    for key, value in table.items():
        if isinstance(value, dict) and isinstance(into.get(key), dict):
            _merge(into[key], value)
        else:
            into[key] = value
