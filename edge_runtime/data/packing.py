"""Readings as compact bytes, for the recording, taught examples and sealed transfers."""

import zlib

import msgspec
import numpy as np

from edge_runtime.data.history import History
from edge_runtime.data.readings import Readings
from edge_runtime.data.sensors import Sensor
from edge_runtime.errors import KithError

FORMAT = 1
MAX_READINGS = 20_000_000
_COLUMNS = ("<i8", "<u2", "<f8", "u1")
_ROW_BYTES = 19


class _Packed(msgspec.Struct):
    format: int
    sensors: tuple[Sensor, ...]
    readings: bytes


def pack_readings(readings: Readings) -> bytes:
    columns: list[np.ndarray] = [np.diff(readings.time, prepend=0), readings.sensor, readings.value, readings.origin]
    return zlib.compress(b"".join(c.astype(kind).tobytes() for c, kind in zip(columns, _COLUMNS, strict=True)), 1)


def unpack_readings(*packed: bytes) -> Readings:
    """Several are joined, at a fraction of the cost of unpacking each."""
    raws = [_inflated(each) for each in packed]
    counts = [len(raw) // _ROW_BYTES for raw in raws]
    columns = []
    first = 0
    for kind in _COLUMNS:
        stop = first + np.dtype(kind).itemsize
        parts = [raw[first * count : stop * count] for raw, count in zip(raws, counts, strict=True)]
        columns.append(np.frombuffer(bytearray().join(parts), kind))
        first = stop
    time = columns[0].cumsum()
    if len(raws) > 1:  # each one's times count up from zero; a sum that wraps around comes right again here
        time -= np.repeat(np.concatenate([[0], time])[np.cumsum(counts) - counts], counts)
    return Readings.of(time, *columns[1:])


def _inflated(packed: bytes) -> memoryview:
    inflater = zlib.decompressobj()
    try:
        raw = inflater.decompress(packed, MAX_READINGS * _ROW_BYTES)
    except zlib.error as error:
        raise KithError(f"stored readings are damaged ({error})") from None
    if not inflater.eof or len(raw) % _ROW_BYTES:
        raise KithError(f"stored readings are cut short, or number more than {MAX_READINGS:,}")
    return memoryview(raw)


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
