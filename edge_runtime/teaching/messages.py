"""The teaching commands and their replies, and an example as bytes."""

from datetime import datetime
from typing import Annotated

import msgspec

from edge_runtime.data.packing import pack_history, unpack_history
from edge_runtime.errors import KithError
from edge_runtime.settings import Section
from edge_runtime.teaching.examples import Example, checked_label, example_id, task_for
from edge_runtime.times import to_datetime

FORMAT = 1
LATEST = "latest"
MAX_EXAMPLE_BYTES = 16 * 2**20
PART_BYTES = 40 * 1024
_LAST_INSTANT = 253_000_000_000_000_000  # late in the year 9987: a datetime can still hold it
_Instant = Annotated[int, msgspec.Meta(ge=0, le=_LAST_INSTANT)]


class Teach(Section, frozen=True, kw_only=True, omit_defaults=True):
    """With no times and no alert, it is about the last little while."""

    label: str
    sensor: str = ""
    start: datetime | None = None
    """With no zone, it is in the site's."""
    end: datetime | None = None
    seconds: Annotated[float, msgspec.Meta(gt=0, le=366 * 86400)] | None = None
    """The interval's length, in place of `start`."""
    alert: str = ""
    """The id of a recent anomaly or fault alert, or `latest`. It stands for the interval and the sensors."""


class ExampleChoice(Section, frozen=True, kw_only=True):
    """The arguments of a command about one example."""

    example: str = LATEST


class NoArguments(Section, frozen=True, kw_only=True):
    """The arguments of a command that takes none."""


class ImportPart(Section, frozen=True, kw_only=True):
    """Part 0 is empty, and is answered with a key. The others are an example that is sealed to that key."""

    part: Annotated[int, msgspec.Meta(ge=0)] = 0
    last: bool = False
    data: bytes = b""


class Lesson(msgspec.Struct, frozen=True, kw_only=True):
    """An example without its readings."""

    id: str
    task: str
    label: str
    sensor: str
    start: datetime
    end: datetime
    problem: str = ""
    """Why the running bundle cannot use it. It is kept for one that can."""
    others: tuple[str, ...] = ()

    @classmethod
    def of(cls, example: Example, problem: str = "") -> "Lesson":
        start = to_datetime(example.start)
        end = to_datetime(example.end)
        words = {"id": example.id, "task": example.task, "label": example.label, "sensor": example.sensor}
        return cls(**words, start=start, end=end, problem=problem, others=example.others)


class _Packed(msgspec.Struct, omit_defaults=True):
    format: int
    label: str
    sensor: str
    start: _Instant
    end: _Instant
    context: bytes
    others: tuple[str, ...] = ()


def pack_example(example: Example) -> bytes:
    fields = example.label, example.sensor, example.start, example.end
    return msgspec.msgpack.encode(_Packed(FORMAT, *fields, pack_history(example.context), example.others))


def unpack_example(packed: bytes) -> Example:
    try:
        found = msgspec.msgpack.decode(packed, type=_Packed)
    except (ValueError, RecursionError) as error:
        raise KithError(f"the example is damaged ({error})") from None
    if found.format != FORMAT:
        raise KithError(f"the example has format {found.format} and this version reads {FORMAT}; upgrade kithwatch")
    label = checked_label(found.label)
    sensor = found.sensor
    start = found.start
    end = found.end
    context = unpack_history(found.context)
    name = example_id(label, sensor, start, end, found.others)
    return Example(name, task_for(label, sensor), label, start, end, sensor, context, found.others)
