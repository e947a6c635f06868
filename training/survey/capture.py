"""Captured messages as a history, read by the gateway's own decoder."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from edge_runtime.data.history import History
from edge_runtime.data.readings import Readings
from edge_runtime.data.sensors import Sensor
from edge_runtime.errors import KithError
from edge_runtime.mqtt.message import Message
from edge_runtime.payloads.decoder import Decoder, PayloadError
from training.survey.found import Found, FoundIndex
from training.survey.inventory import name_all, take_inventory

if TYPE_CHECKING:
    from training.config.site import SensorSettings

_MOST_REASONS = 20
_MESSAGES_AT_ONCE = 50_000


@dataclass(frozen=True)
class Capture:
    """What captured messages came to."""

    history: History
    dropped: dict[str, int]
    """How many messages or fields, by reason."""
    notes: list[str]
    """What `kith init` would mark CHECK."""


def read_messages(messages: Sequence[Message], sources: Mapping[str, "SensorSettings"] | None = None) -> Capture:
    """Sensors that `sources` gives a source keep their name. The rest are named as `kith init` names them."""
    survey = take_inventory(messages)
    index = FoundIndex(survey.found)
    sensors = []
    configured = set()
    for name, given in (sources or {}).items():
        if given.source:
            guesses = index.read_by(given.source)
            if len(guesses) > 1:
                raise _mixed_senders(name, guesses)
            configured |= {guess.address for guess in guesses}
            sensor = guesses[0].sensor() if guesses else Sensor(name=name)
            if given.source.scale != 1 or given.source.offset:
                sensor = msgspec.structs.replace(sensor, unit="")  # no longer the one that was sent
            stated = {key: getattr(given, key) for key in ("kind", "unit", "place", "quantity", "categories")}
            stated = {key: value for key, value in stated.items() if value}
            sensors.append(msgspec.structs.replace(sensor, name=name, source=given.source, **stated))
    others = [found for found in survey.found if found.address not in configured]
    name_all(others, [sensor.name for sensor in sensors])
    sensors += [found.sensor() for found in others]
    readings, dropped = decode_all(sensors, messages)
    dropped.update({f"fields left out as {reason}": len(names) for reason, names in survey.left_out.items()})
    heard = [sensors[index] for index in np.unique(readings.sensor).tolist()]
    history = History(tuple(sensors), readings.in_time_order()).for_sensors(heard)
    doubts = [f"{found.name}: {doubt}" for found in others for doubt in found.doubts]
    notes = [*survey.notes, *doubts[:_MOST_REASONS]] if others else []
    return Capture(history, dict(dropped), notes)


def _mixed_senders(name: str, senders: list[Found]) -> KithError:
    match = ", ".join(f"{path!r} = {value!r}" for path, value in senders[0].source.match.items())
    return KithError(
        f"{len(senders)} senders share the topic {senders[0].source.topic!r}, and the sensor {name!r} would read them "
        f"all; choose one in its source, as in: match = {{ {match} }}"
    )


def decode_all(sensors: Sequence[Sensor], messages: Iterable[Message]) -> tuple[Readings, Counter[str]]:
    """A capture does not say which broker it is from, so every sensor listens to it."""
    replace = msgspec.structs.replace
    local = [replace(each, source=replace(each.source, broker="")) if each.source else each for each in sensors]
    decoder = Decoder(local)
    parts = []
    dropped: Counter[str] = Counter()
    for number, message in enumerate(messages, 1):
        try:
            decoder.decode(message.topic, message.payload, message.retained, message.time)
        except PayloadError as error:
            reason = str(error)
            has_room = reason in dropped or len(dropped) < _MOST_REASONS
            dropped[reason if has_room else "other unreadable payloads"] += 1
        if number % _MESSAGES_AT_ONCE == 0:
            parts.append(decoder.take())
    if decoder.unclaimed:
        dropped["messages on topics with no sensor"] = decoder.unclaimed
    return Readings.joined([*parts, decoder.take()]), dropped
