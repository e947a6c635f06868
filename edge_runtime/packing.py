"""Readings as compact bytes, for the recording, taught examples and sealed transfers."""

import zlib

import msgspec
import numpy as np

from edge_runtime.errors import KithError
from edge_runtime.history import History
from edge_runtime.readings import Readings
from edge_runtime.sensors import Sensor

FORMAT = 1
MAX_READINGS = 20_000_000
_COLUMNS = ("<i8", "<u2", "<f8", "u1")
_ROW_BYTES = 19


class _Packed(msgspec.Struct):
    format: int
    sensors: tuple[Sensor, ...]
    readings: bytes


def pack_readings(readings: Readings) -> bytes:
    columns = np.diff(readings.time, prepend=0), readings.sensor, readings.value, readings.origin
    return zlib.compress(b"".join(c.astype(kind).tobytes() for c, kind in zip(columns, _COLUMNS, strict=True)), 1)


def unpack_readings(packed: bytes) -> Readings:
    inflater = zlib.decompressobj()
    try:
        raw = inflater.decompress(packed, MAX_READINGS * _ROW_BYTES)
    except zlib.error as error:
        raise KithError(f"stored readings are damaged ({error})") from None
    if not inflater.eof or len(raw) % _ROW_BYTES:
        raise KithError(f"stored readings are cut short, or number more than {MAX_READINGS:,}")
    count, offset, columns = len(raw) // _ROW_BYTES, 0, []
    for kind in _COLUMNS:
        columns.append(np.frombuffer(raw, kind, count, offset))
        offset += columns[-1].nbytes
    return Readings.of(columns[0].cumsum(), columns[1], columns[2].copy(), columns[3].copy())


def pack_history(history: History) -> bytes:
    return msgspec.msgpack.encode(_Packed(FORMAT, history.sensors, pack_readings(history.readings)))


def unpack_history(packed: bytes) -> History:
    try:
        found = msgspec.msgpack.decode(packed, type=_Packed)
    except msgspec.DecodeError as error:
        raise KithError(f"stored readings are damaged ({error})") from None
    if found.format != FORMAT:
        raise KithError(f"stored readings have format {found.format} and this version reads {FORMAT}; upgrade it")
    readings = unpack_readings(found.readings)
    if len(readings) and readings.sensor.max() >= len(found.sensors):
        raise KithError("stored readings are damaged (they name a sensor that is not listed)")
    return History(found.sensors, readings)
