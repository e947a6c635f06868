"""Teaching a gateway from the workstation: what `kith teach` and the web console both call."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import msgspec

from edge_runtime.commands.sealing import seal
from edge_runtime.data.history import History
from edge_runtime.errors import KithError
from edge_runtime.files import PRIVATE, replacing
from edge_runtime.settings import typed
from edge_runtime.storage.example_shelf import MAX_SHELF_BYTES
from edge_runtime.teaching.examples import Example
from edge_runtime.teaching.messages import (
    FORMAT,
    LATEST,
    PART_BYTES,
    ExampleChoice,
    ImportPart,
    Lesson,
    Teach,
    pack_example,
    unpack_example,
)
from training.remote.gateways import Gateways

_REPLY = "the gateway's reply"


class _Offer(msgspec.Struct):
    key: Annotated[str, msgspec.Meta(pattern="^[0-9a-f]{64}$")]


class _File(msgspec.Struct):
    kithwatch_examples: int
    """The format."""
    examples: list[bytes]


def teach(gateways: Gateways, gateway: str, request: Teach) -> Lesson:
    """When this returns, the example is on the gateway's disk and in force."""
    return typed(gateways.command(gateway, "teach", request), Lesson, _REPLY)


def undo(gateways: Gateways, gateway: str, example: str = LATEST) -> Lesson:
    return typed(gateways.command(gateway, "undo", ExampleChoice(example=example)), Lesson, _REPLY)


def list_lessons(gateways: Gateways, gateway: str) -> list[Lesson]:
    """In the order taught."""
    try:
        return msgspec.json.decode(_sealed(gateways.command(gateway, "examples")), type=list[Lesson])
    except ValueError as error:
        raise KithError(f"{_REPLY} cannot be read ({error})") from None


def fetch_examples(gateways: Gateways, gateway: str) -> list[Example]:
    """With their raw readings, in the order taught."""
    wanted = [ExampleChoice(example=lesson.id) for lesson in list_lessons(gateways, gateway)]
    return [unpack_example(_sealed(gateways.command(gateway, "export", which))) for which in wanted]


def send_example(gateways: Gateways, gateway: str, example: Example) -> Lesson:
    """One that the gateway's bundle cannot use is kept there all the same; the lesson's `problem` says why."""
    key = typed(gateways.command(gateway, "import", ImportPart()), _Offer, _REPLY).key
    sealed = seal(pack_example(example), key)
    for part, start in enumerate(range(0, len(sealed), PART_BYTES), 1):
        piece = ImportPart(part=part, last=start + PART_BYTES >= len(sealed), data=sealed[start : start + PART_BYTES])
        reply = gateways.command(gateway, "import", piece)
    return typed(reply, Lesson, _REPLY)


def renamed(examples: list[Example], names: Mapping[str, str]) -> list[Example]:
    """For a gateway that calls some of the sensors otherwise."""
    if strangers := names.keys() - {sensor.name for each in examples for sensor in each.context.sensors}:
        raise KithError(f"no example has a sensor {min(strangers)!r} to rename; check its spelling")

    def rename(example: Example) -> Example:
        old = example.context.sensors
        sensors = tuple(msgspec.structs.replace(each, name=names.get(each.name, each.name)) for each in old)
        if len({sensor.name for sensor in sensors}) < len(sensors):
            raise KithError("after renaming, two sensors would have the same name; rename the other one too")
        context = History(sensors, example.context.readings)
        others = tuple(names.get(name, name) for name in example.others)
        return replace(example, sensor=names.get(example.sensor, example.sensor), others=others, context=context)

    return [rename(example) for example in examples]


def write_examples(path: Path, examples: Iterable[Example]) -> None:
    """The file holds raw readings in the clear, so only its owner may read it."""
    with replacing(path, PRIVATE) as file:
        file.write(msgspec.msgpack.encode(_File(FORMAT, [pack_example(example) for example in examples])))


def load_examples(path: Path) -> list[Example]:
    try:
        if path.stat().st_size > 2 * MAX_SHELF_BYTES:
            raise KithError("it is larger than all that a gateway can keep")
        found = msgspec.msgpack.decode(path.read_bytes(), type=_File)
        if found.kithwatch_examples != FORMAT:
            raise KithError(f"it has format {found.kithwatch_examples} and this version reads {FORMAT}; upgrade it")
        return [unpack_example(packed) for packed in found.examples]
    except OSError as error:
        raise KithError(f"{path}: {error.strerror}") from None
    except (ValueError, RecursionError):
        raise KithError(f"{path}: not a file from `kith teach --export`; for a table of intervals use --file") from None
    except KithError as error:
        raise KithError(f"{path}: {error}") from None


def _sealed(reply: Any) -> bytes:
    if not isinstance(reply, bytes):
        raise KithError(f"{_REPLY} was not sealed, so it did not come from the gateway")
    return reply
