"""SenML in JSON (RFC 8428). A value is named by its base name and name together."""

import math
from contextlib import suppress

import msgspec

from edge_runtime.payloads.errors import PayloadError
from edge_runtime.payloads.json_records import parse_json
from edge_runtime.payloads.named_values import NamedValue
from edge_runtime.payloads.source_time import source_time
from edge_runtime.times import micros

_RELATIVE_BELOW = 2**28
"""A smaller time counts in seconds from now."""
_LONGEST_NAME = 4096


class _Record(msgspec.Struct, gc=False):
    bn: str | None = None
    bt: float | None = None
    bu: str | None = None
    bv: float | None = None
    bs: float | None = None
    n: str = ""
    u: str = ""
    t: float = 0.0
    v: float | None = None
    vb: bool | None = None
    vs: str | None = None
    s: float | None = None


_read_pack = msgspec.json.Decoder(list[_Record]).decode


def _records(payload: bytes) -> list[_Record]:
    with suppress(ValueError, RecursionError):
        return _read_pack(payload)
    try:
        pack = msgspec.convert(parse_json(payload), list[_Record])  # a bare nan costs only its own record
    except (ValueError, PayloadError):
        raise PayloadError("the payload is not a SenML pack in JSON") from None
    return [record for record in pack if math.isfinite(record.t + (record.bt or 0))]


def parse_senml(payload: bytes, arrival: int) -> list[NamedValue]:
    """In time order, which a pack need not be."""
    pack = _records(payload)
    name = unit = ""
    time = value = total = 0.0
    samples = []
    for record in pack:
        name = name if record.bn is None else record.bn[:_LONGEST_NAME]
        unit = unit if record.bu is None else record.bu
        time = time if record.bt is None else record.bt
        value = value if record.bv is None else record.bv
        total = total if record.bs is None else record.bs
        given: object
        if record.v is not None:
            given = value + record.v
        elif record.vb is not None or record.vs is not None:
            given = record.vs if record.vb is None else record.vb
        elif record.s is not None:
            given = total + record.s
        else:
            continue
        seconds = time + record.t
        sent = arrival + micros(seconds) if 0 < abs(seconds) < _RELATIVE_BELOW else source_time(seconds)
        samples.append(NamedValue(name + record.n, given, sent, record.u or unit))
    return sorted(samples, key=lambda sample: arrival if sample.time is None else sample.time)
