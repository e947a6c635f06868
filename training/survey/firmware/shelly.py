"""Shelly: the first generation's `shellies/` topics, and the later ones' RPC notices and statuses."""

import re
from collections.abc import Iterator
from typing import Any

from edge_runtime.data.source import Source
from edge_runtime.payloads.json_records import join_path, pick
from training.survey.found import Found, Traffic, as_json, shaped, take
from training.survey.meanings import is_diagnostic, room_in
from training.survey.shapes import flatten, sensors_in

_SHELLY_UNITS = {
    "apower": "W", "act_power": "W", "power": "W", "voltage": "V", "current": "A", "freq": "Hz", "tC": "°C",
    "aenergy/total": "Wh",
}  # fmt: skip
_SHELLY_NOISE = re.compile(
    r"^(sys|wifi|cloud|mqtt|ble|ws|eth|devicepower|script|info|announce|input_event|longpush)\b|"
    r"by_minute|minute_ts|tF$|/source$|/errors|timer_|^(switch|cover|light):\d+/temperature|^temperature|^overtemp"
)


def read(traffic: Traffic) -> Iterator[Found]:
    for topic, payloads in take(traffic, "shellies/").items():
        device, _, key = topic.removeprefix("shellies/").partition("/")
        if key not in ("", "online", "info", "announce") and not key.endswith(("command", "/set")):
            for found in sensors_in(topic, payloads, device):
                found.key = (f"{key}/{found.key}" if found.source.field else key).removeprefix("sensor/")
                if re.fullmatch(r"relay/\d+", key):
                    found.kind = "state"
                    found.change_source(words={"overpower": 0.0})
                yield _of_shelly(found, f"shellies/{device}/online", key)
    sent = r"(.+)/(?:events/rpc|status/[a-z0-9]+:\d+)"
    for device in sorted({where[1] for topic in traffic if (where := re.fullmatch(sent, topic))}):
        for topic, payloads in take(traffic, device + "/").items():
            if topic.endswith("/events/rpc"):
                sensors = list(_shelly_notices(topic, payloads, device))
            else:
                sensors = sensors_in(topic, payloads, device) if topic.startswith(device + "/status/") else []
                for found in sensors:
                    found.key, found.second_best = f"{topic.rpartition('/')[2]}/{found.key}", True
            yield from (_of_shelly(found, f"{device}/online", found.key) for found in sensors)


def _shelly_notices(topic: str, payloads: list[bytes], device: str) -> Iterator[Found]:
    for payload in payloads:
        params = shaped(pick(as_json(payload), ("params",)), dict[str, Any]) or {}
        for event in shaped(params.pop("events", []), list[dict[str, Any]]) or []:
            if isinstance(part := event.get("component"), str) and "push" in str(event.get("event")):
                match = {"component": part}
                source = Source(topic=topic, each="params.events", match={**match}, field="event", time="ts")
                yield Found(device, f"{part}/event", source, kind="event", heard=[event["event"]])
        for path, value in flatten(params):
            source = Source(topic=topic, field=join_path(["params", *path]), time="params.ts")
            yield Found(device, "/".join(path), source, heard=[value])


def _of_shelly(found: Found, availability: str, part: str) -> Found:
    found.sender, found.place = "Shelly", room_in(found.device)
    found.unit = next((unit for end, unit in _SHELLY_UNITS.items() if f"/{found.key}".endswith(f"/{end}")), "")
    is_probe = re.match(r"temperature:\d+/tC", part)
    found.diagnostic = is_diagnostic(found.key) or bool(_SHELLY_NOISE.search(part) and not is_probe)
    found.quantity = "temperature" if is_probe else ""
    if not re.match(r"(sensor/|temperature:0|humidity:0)", part):  # battery sensors are "offline" while they sleep
        found.also_needs(availability)
    return found
