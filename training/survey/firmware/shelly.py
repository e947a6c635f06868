"""Shelly: the first generation's `shellies/` topics, and the later ones' RPC notices and statuses."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from edge_runtime.data.source import Source
from edge_runtime.payloads.json_records import join_path, pick
from training.survey.found import Found, Traffic, as_json, shaped, take
from training.survey.meanings import is_diagnostic, room_in
from training.survey.records import flatten
from training.survey.shapes import sensors_in

_SHELLY_UNITS = {
    "apower": "W", "act_power": "W", "power": "W", "voltage": "V", "current": "A", "freq": "Hz", "tC": "°C",
    "aenergy/total": "Wh",
}  # fmt: skip
_SHELLY_NOISE = re.compile(
    r"^(sys|wifi|cloud|mqtt|ble|ws|eth|devicepower|script|info|announce|input_event|longpush)\b|"
    r"by_minute|minute_ts|tF$|/source$|/errors|/mute|timer_|^(switch|cover|light):\d+/temperature|^temperature|^overtemp"
)
_SLEEPING_PART = re.compile(r"sensor/|(devicepower|smoke|flood):|(temperature|humidity):0|sys/wakeup_")
"""Battery devices have these. They disconnect in order to sleep, so their `online` is mostly false."""
_MAINS_PART = re.compile(r"(switch|cover|light|relay|roller)[:/]")
_MISSED_WAKEUPS = 2.5


def read(traffic: Traffic) -> Iterator[Found]:
    by_online_topic: dict[str, list[Found]] = defaultdict(list)
    for found, part in _first_generation(traffic):
        by_online_topic[f"shellies/{found.device}/online"].append(_described(found, part))
    for found in _later_generations(traffic):
        by_online_topic[f"{found.device}/online"].append(_described(found, found.key))
    for online, sensors in by_online_topic.items():
        _watch_for_loss(sensors, online)
        yield from sensors


def _first_generation(traffic: Traffic) -> Iterator[tuple[Found, str]]:
    """Each sensor, with its topic's levels after the device's."""
    for topic, payloads in take(traffic, "shellies/").items():
        device, _, key = topic.removeprefix("shellies/").partition("/")
        if key not in ("", "online", "info", "announce") and not key.endswith(("command", "/set")):
            for found in sensors_in(topic, payloads, device):
                found.key = (f"{key}/{found.key}" if found.source.field else key).removeprefix("sensor/")
                if re.fullmatch(r"relay/\d+", key):
                    found.kind = "state"
                    found.change_source(words={"overpower": 0.0})
                yield found, key


def _later_generations(traffic: Traffic) -> Iterator[Found]:
    sent = r"(.+)/(?:events/rpc|status/[a-z0-9]+:\d+)"
    for device in sorted({where[1] for topic in traffic if (where := re.fullmatch(sent, topic))}):
        for topic, payloads in take(traffic, device + "/").items():
            if topic.endswith("/events/rpc"):
                yield from _shelly_notices(topic, payloads, device)
            elif topic.startswith(device + "/status/"):
                for found in sensors_in(topic, payloads, device):
                    found.key = f"{topic.rpartition('/')[2]}/{found.key}"
                    found.second_best = True
                    yield found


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


def _described(found: Found, part: str) -> Found:
    found.sender = "Shelly"
    found.place = room_in(found.device)
    found.unit = next((unit for end, unit in _SHELLY_UNITS.items() if f"/{found.key}".endswith(f"/{end}")), "")
    is_probe = re.match(r"temperature:\d+/tC", part)
    found.diagnostic = is_diagnostic(found.key) or bool(_SHELLY_NOISE.search(part) and not is_probe)
    found.quantity = "temperature" if is_probe else ""
    found.on_battery = bool(_SLEEPING_PART.match(part))
    return found


def _watch_for_loss(sensors: list[Found], online: str) -> None:
    """For one device's sensors. One that sleeps reports all of them at each wakeup, and says how often that is."""
    on_mains = any(_MAINS_PART.match(found.key) for found in sensors)
    sleeps = any(found.on_battery for found in sensors) and not on_mains
    periods = [value for found in sensors if found.key == "sys/wakeup_period" for value in found.heard]
    period = next((value for value in reversed(periods) if isinstance(value, int) and 0 < value < 10**7), None)
    for found in sensors:
        if not sleeps:
            found.also_needs(online)
        elif period and found.kind != "event":
            found.max_age = _MISSED_WAKEUPS * period
