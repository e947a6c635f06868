"""What mosquitto_sub prints with `-F`. The gateway's own decoder reads the messages, and `kith init` names them."""

import json
import re

import numpy as np
import polars as pl

from edge_runtime.data.history import History
from edge_runtime.data.readings import REPORTED, RETAINED
from training.describe import printable
from training.history.cells import PLAIN, Cells
from training.history.file import File, counted
from training.history.rows import Hint, Rows
from training.history.times.stamps import NO_TIME
from training.history.times.timestamps import read_stamps

_STAMP = rb"(\d{10}(?:\.\d+)?|\d{4}-\d\d-\d\dT[\d:.]+Z?[+-]\d{4})"
_HEX = re.compile(rb'"?' + _STAMP + rb'"?\t"?([01])"?\t"?([^\t]+?)"?\t"?([0-9a-fA-F]*)"?\t? *')
_TEXT = re.compile(_STAMP + rb" (\S+/\S+) (.*)")
_JSON = re.compile(rb'\{ *"tst" *:')
_JSON_IN_HEX = {start.hex().encode() for start in (b'{"', b"{ ", b"{\n", b"[{")}
_UNTIMED = re.compile(rb"[A-Za-z$][^\s,;]*/\S+ [^,;]*(\{.*)?")
_ADVICE = r"capture with: mosquitto_sub -t '#' -F '%U\t%r\t%t\t%x'"

Captured = tuple[str, str, bytes, bool]
"""Time as written, topic, payload, retained."""


def matches(content: bytes) -> bool:
    return any(_is_message(line.rstrip(b"\r ")) for line in content[: 2**21].split(b"\n", 5)[:5])


def _is_message(line: bytes) -> bool:
    if hexed := _HEX.fullmatch(line):
        return b"/" in hexed[3] or hexed[4][:4].lower() in _JSON_IN_HEX
    return bool(_JSON.match(line) or _TEXT.fullmatch(line))


def refuse_untimed(file: File, lines: list[str]) -> None:
    if (filled := [line for line in lines if line.strip()]) and all(_UNTIMED.fullmatch(x.encode()) for x in filled[:5]):
        raise file.error(f"these MQTT messages have no times; {_ADVICE}")


def read(file: File, content: bytes) -> Rows:
    from edge_runtime.mqtt.message import Message
    from training.survey.capture import read_messages

    captured: list[Captured] = []
    lost: dict[str, list[int]] = {}
    for number, line in enumerate(content.split(b"\n"), 1):
        try:
            if line.strip():
                captured.append(_parsed(line.rstrip(b"\r")))
        except _Lost as reason:
            lost.setdefault(str(reason), []).append(number)
    for why, lines in lost.items():
        file.note(f"dropped {counted(len(lines), 'line')} {why}, the first on line {lines[0]}; {_ADVICE}")
    times = read_stamps(pl.Series([each[0] for each in captured], dtype=pl.String), file).time.tolist()
    messages = [Message(time, *each[1:]) for time, each in zip(times, captured, strict=True) if time != NO_TIME]
    if len(messages) < len(captured):
        file.note(f"dropped {counted(len(captured) - len(messages), 'message')} with no readable time")
    capture = read_messages(messages, file.site.sensors)
    for why, count in capture.dropped.items():
        file.note(f"dropped {count:,}: {why}")
    for remark in capture.notes:
        file.note(printable(f"CHECK: {remark}"))
    return _rows(capture.history)


class _Lost(Exception):
    """Why a line gives no message."""


def _parsed(line: bytes) -> Captured:
    try:
        if found := _HEX.fullmatch(line):
            return found[1].decode(), found[3].decode(), bytes.fromhex(found[4].decode()), found[2] == b"1"
        if found := _TEXT.fullmatch(line):
            return found[1].decode(), found[2].decode(), found[3], False
        fields = json.loads(line.decode(errors="surrogateescape"), strict=False)
        payload = fields.get("payload")
        if isinstance(payload, str):
            payload = payload.encode(errors="surrogateescape")
            if len(payload) + 2 < fields.get("payloadlen", 0):  # %J takes a JSON string's quotes off
                raise _Lost("whose binary payload was cut short")
        else:
            payload = b"" if payload is None else json.dumps(payload).encode()
        time, topic = (text.encode().decode() for text in (str(fields["tst"]), fields["topic"]))  # both must be UTF-8
        return time, topic, payload, bool(fields.get("retain"))
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise _Lost("with no whole message") from None


def _rows(history: History) -> Rows:
    readings = history.readings
    cells = Cells(readings.value.copy(), np.full(len(readings), PLAIN, np.int32), [])
    hints = {}
    for index, sensor in enumerate(history.sensors):
        hints[sensor.name] = Hint(
            sensor.kind, sensor.unit, sensor.place, sensor.quantity, source=sensor.source, max_age=sensor.max_age
        )
        if sensor.categories:
            own = (readings.sensor == index) & ~np.isnan(readings.value)
            cells.word[own] = len(cells.words) + readings.value[own]
            cells.value[own] = np.nan
            cells.words += sensor.categories
    # A backlog is too late only for a live gateway. Here it stands at its own time.
    origin = np.where(readings.origin == RETAINED, RETAINED, REPORTED).astype(np.uint8)
    return Rows(readings.time, readings.sensor, list(hints), cells, hints, origin)
