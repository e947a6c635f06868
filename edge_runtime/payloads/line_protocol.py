"""InfluxDB line protocol, as Telegraf sends it. A value is named `measurement,tag=value.field`, tags sorted."""

import re
from collections.abc import Iterator
from functools import lru_cache

from edge_runtime.payloads.errors import PayloadError
from edge_runtime.payloads.json_records import parse_text
from edge_runtime.payloads.named_values import NamedValue
from edge_runtime.payloads.source_time import source_time

# Possessive quantifiers keep the time linear in the payload.
_FIELD = re.compile(r'((?:[^\\=, \n]++|\\.)++)=("(?:[^\\"]++|\\.)*+"|[^", \r\n]++)')
_POINT = re.compile(
    rf"(?P<series>(?:[^\\ \n]++|\\.)++) ++(?P<fields>{_FIELD.pattern}(?:,{_FIELD.pattern})*+)"
    r"(?: ++(?P<time>-?\d{1,20}))?[ \r]*+(?:\n|$)"
)
_BETWEEN = re.compile(r"(?:[\s\x00]++|#[^\n]*+)*+")
_PART = re.compile(r"(?:[^\\,]++|\\.)++")
_NAME_ESCAPE = re.compile(r"\\([ ,=])")
_TEXT_ESCAPE = re.compile(r'\\(["\\])')
_BOOLEANS = dict.fromkeys(("t", "T", "true", "True", "TRUE"), True)
_BOOLEANS |= dict.fromkeys(("f", "F", "false", "False", "FALSE"), False)
_LONGEST_SERIES = 4096


def parse_lines(payload: bytes, arrival: int) -> Iterator[NamedValue]:
    """Gives every good line before it raises for a bad one."""
    text = parse_text(payload)
    position = bad = 0
    while (position := _BETWEEN.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        point = _POINT.match(text, position)
        if point is None or len(point["series"]) > _LONGEST_SERIES:
            position = text.find("\n", position) + 1 or len(text)
            bad += 1
            continue
        position = point.end()
        series = _series(point["series"])
        sent = source_time(int(point["time"])) if point["time"] else None
        for key, given in _FIELD.findall(point["fields"]):
            try:
                value = _value(given)
            except ValueError:
                value = None
                bad += 1
            yield NamedValue(f"{series}.{_unescaped(key)}", value, sent)
    if bad:
        raise PayloadError("the payload is not valid line protocol")


@lru_cache(maxsize=1024)
def _series(text: str) -> str:
    parts = [_unescaped(part) for part in _PART.findall(text)]
    return ",".join(parts[:1] + sorted(parts[1:]))


def _unescaped(name: str) -> str:
    return _NAME_ESCAPE.sub(r"\1", name) if "\\" in name else name


def _value(given: str) -> object:
    if given[0] == '"':
        return _TEXT_ESCAPE.sub(r"\1", given[1:-1])
    if given in _BOOLEANS:
        return _BOOLEANS[given]
    return int(given[:-1]) if given[-1] in "iu" else float(given)
