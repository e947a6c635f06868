"""The topic conventions of Tasmota, Shelly, ESPHome, Home Assistant's statestream, Z-Wave JS UI and LoRaWAN servers.

The shapes of their payloads are read elsewhere. These say which topics are readings, whose, and in what unit.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec

from edge_runtime.payloads.json_records import join_path, pick
from edge_runtime.payloads.source import Source
from training.survey.found import Found, Survey, Traffic, as_json, newest, shaped
from training.survey.meanings import is_diagnostic, quantity_of, room_in, slug
from training.survey.shapes import flatten, sensors_in

_TASMOTA = re.compile(r"(?:tele|stat|cmnd)/(?P<first>.+)/[^/]+|(?P<second>.+)/(?:tele|stat|cmnd)/[^/]+")
_TASMOTA_UNITS = {
    "Power": "W", "ApparentPower": "VA", "ReactivePower": "var", "Voltage": "V", "Current": "A", "Frequency": "Hz",
    "Total": "kWh", "Today": "kWh", "Illuminance": "lx", "CarbonDioxide": "ppm",
}  # fmt: skip
_SHELLY_UNITS = {
    "apower": "W", "act_power": "W", "power": "W", "voltage": "V", "current": "A", "freq": "Hz", "tC": "°C",
    "aenergy/total": "Wh",
}  # fmt: skip
_SHELLY_NOISE = re.compile(
    r"^(sys|wifi|cloud|mqtt|ble|ws|eth|devicepower|script|info|announce|input_event|longpush)\b|"
    r"by_minute|minute_ts|tF$|/source$|/errors|timer_|^(switch|cover|light):\d+/temperature|^temperature|^overtemp"
)
_ENTITY = re.compile(r"(?P<base>.+)/(?P<domain>[a-z_]+)/(?P<object>[\w-]+)/state")
_SENSING = ("sensor", "binary_sensor", "switch", "light", "fan", "lock", "cover", "device_tracker", "person")
_HELPERS = ("input_select", "input_boolean", "input_number")
_STATESTREAM = re.compile(r"(^|[/_-])(ha|hass|home[_-]?assistant|statestream)($|[/_-])", re.IGNORECASE)
_ZWAVE_NOISE = re.compile(
    r"/(_CLIENTS|_EVENTS|driver|configuration|version|manufacturer_specific|wake_up|indicator)/|"
    r"^[^/]+/\d+/(112|114|132|134|135)/|/(lastActive|nodeinfo|targetValue|duration|status|set)$"
)
_LORAWAN = re.compile(r"v3/[^/]+/devices/[^/]+/(.+)|application/[^/]+/device/[^/]+/(?:event|command)/(.+)")


def read(traffic: Traffic, survey: Survey) -> None:
    for convention in (_tasmota, _shelly, _entities, _zwave):
        survey.found += convention(traffic)
    _lorawan(traffic, survey)


def _take(traffic: Traffic, prefix: str) -> Traffic:
    return {topic: traffic.pop(topic) for topic in list(traffic) if topic.startswith(prefix)}


class _TasmotaConfig(msgspec.Struct):
    t: str
    dn: str = ""
    ft: str = "%prefix%/%topic%/"
    rl: list[int] = []


def _tasmota(traffic: Traffic) -> Iterator[Found]:
    names = {}
    announced = _take(traffic, "tasmota/discovery/")
    for topic in announced:
        if (config := newest(announced, topic, _TasmotaConfig)) and "%" not in (tele := _tele(config)):
            # Telemetry comes every five minutes, and the retained announcement holds a sample of it.
            names[config.t] = config.dn if config.dn != "Tasmota" else ""
            sample = pick(newest(announced, topic.removesuffix("config") + "sensors", dict), ("sn",))
            if isinstance(sample, dict):
                traffic.setdefault(f"{tele}SENSOR", []).insert(0, msgspec.json.encode(sample))
            relays = [number for number, kind in enumerate(config.rl, 1) if kind in (1, 2)]
            for number in relays:
                traffic.setdefault(f"{_level(tele, 'stat')}POWER{number if len(relays) > 1 else ''}", [])
    for topic in list(traffic):
        if where := _TASMOTA.fullmatch(topic):
            own, payloads = where["first"] or where["second"], traffic.pop(topic)
            for found in _tasmota_topic(topic, payloads, names.get(own) or own):
                found.sender, found.place = "Tasmota", room_in(found.device)
                found.also_needs(_level(topic, "tele").rpartition("/")[0] + "/LWT")
                yield found


def _tele(config: _TasmotaConfig) -> str:
    return config.ft.replace("%prefix%", "tele").replace("%topic%", config.t).rstrip("/") + "/"


def _level(topic: str, prefix: str) -> str:
    return re.sub(r"(^|/)(tele|stat)/", rf"\1{prefix}/", topic, count=1)


def _tasmota_topic(topic: str, payloads: list[bytes], device: str) -> Iterator[Found]:
    folder, _, last = topic.rpartition("/")
    if "cmnd" in topic.split("/"):
        return
    latest = shaped(as_json(payloads[-1]), dict[str, Any]) or {} if payloads else {}
    relays = [key for key in (latest if last == "STATE" else [last]) if re.fullmatch(r"POWER\d*", key)]
    for relay in relays:
        with suppress(ValueError):
            source = Source(topic=_level(f"{folder}/{relay}", "stat"))
            heard = [each.decode(errors="replace") for each in payloads] if relay == last else []
            yield Found(
                device, "relay" + relay[5:], source, kind="state", heard=[*heard], entity=f"switch.{slug(device)}"
            )
    for found in sensors_in(topic, payloads, device) if last in ("SENSOR", "STATUS8", "STATUS10") else ():
        found.second_best, found.key = last != "SENSOR", found.key.removeprefix("StatusSNS/")
        measure = next((part for part in reversed(found.key.split("/")) if not part.isdigit()), "")
        degrees = latest.get("TempUnit") if measure in ("Temperature", "DewPoint") else None
        found.unit = f"°{degrees}" if degrees in ("C", "F") else _TASMOTA_UNITS.get(measure, "")
        found.diagnostic = is_diagnostic(found.key) or measure in ("Yesterday", "Period")
        found.diagnostic |= found.key.startswith("ESP32")
        found.entity = f"sensor.{slug(device + ' ' + found.key)}"
        yield found


def _shelly(traffic: Traffic) -> Iterator[Found]:
    for topic, payloads in _take(traffic, "shellies/").items():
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
        for topic, payloads in _take(traffic, device + "/").items():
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


def _entities(traffic: Traffic) -> Iterator[Found]:
    """ESPHome and statestream share one shape of topic. Only statestream has attributes beside the state."""
    entities = [where for topic in traffic if (where := _ENTITY.fullmatch(topic))]
    bases = {where["base"] for where in entities if where["domain"] in (*_SENSING, *_HELPERS)}
    streamed = {base for base in bases if _STATESTREAM.search(base)}
    for where in entities:
        beside = (where.string.removesuffix("state") + key for key in ("last_changed", "last_updated", "friendly_name"))
        if where["domain"] in _HELPERS or any(topic in traffic for topic in beside):
            streamed.add(where["base"])
    for where in entities:
        base, domain, name = where.groups()
        if base not in bases or domain not in (*_SENSING, *_HELPERS) or name.startswith("kithwatch_"):
            continue
        for found in sensors_in(where.string, traffic[where.string], "" if base in streamed else base):
            if found.source.field not in ("", "state"):
                continue
            found.key, found.sender = (f"{domain}.{name}", "Statestream") if base in streamed else (name, "ESPHome")
            found.entity = found.key if base in streamed else f"{domain}.{slug(base + ' ' + name)}"
            found.place, found.diagnostic = room_in(f"{found.device} {name}"), is_diagnostic(name)
            found.kind = "state" if domain in ("binary_sensor", "switch", "light", "fan") else None
            if base in streamed:
                _apply_attributes(found, traffic)
            else:
                found.also_needs(f"{base}/status")
            yield found
    folders = {where.string.removesuffix("/state") for where in entities if where["base"] in bases}
    for topic in list(traffic):
        folder, _, last = topic.rpartition("/")
        if folder in folders or (folder in bases and last in ("status", "debug")):
            del traffic[topic]
    for base in streamed:
        _take(traffic, base + "/")


def _apply_attributes(found: Found, traffic: Traffic) -> None:
    def attribute(name: str, kind: Any) -> Any:
        payloads = traffic.get(found.source.topic.removesuffix("state") + name)
        return shaped(pick(as_json(b"[%s]" % payloads[-1]), ("0",)), kind) if payloads else None

    found.unit, meaning = attribute("unit_of_measurement", str) or "", attribute("device_class", str) or ""
    found.quantity = "" if meaning == "enum" else quantity_of(meaning) or meaning
    found.diagnostic |= meaning in ("battery", "signal_strength", "connectivity", "timestamp", "date")
    if options := attribute("options", list[str]):
        found.kind, found.categories = "category", tuple(dict.fromkeys(options))
    elif attribute("state_class", str) in ("total", "total_increasing"):
        found.kind = "counter"


def _zwave(traffic: Traffic) -> Iterator[Found]:
    gateways = [topic for topic in traffic if re.fullmatch(r".+/_CLIENTS/ZWAVE_GATEWAY-[^/]+/status", topic)]
    for base in dict.fromkeys([*(topic.partition("/_CLIENTS/")[0] for topic in gateways), "zwave"]):
        own = _take(traffic, base + "/")
        for topic, payloads in own.items():
            for found in () if _ZWAVE_NOISE.search(topic) else sensors_in(topic, payloads):
                path = topic.removeprefix(base + "/").removesuffix("/currentValue")
                parts = re.fullmatch(r"(.+?)/([^/]+)/(?:endpoint_)?(\d+)(?:/(.+))?", path)
                if parts is None or found.source.field:
                    continue
                found.device, found.sender = parts[1], "Z-Wave JS UI"
                found.key = (parts[4] or parts[2]) + ("" if parts[3] == "0" else f" {parts[3]}")
                found.place = found.device.rpartition("/")[0] or room_in(found.device)
                found.diagnostic = parts[2] in ("battery", "128") or is_diagnostic(found.key)
                found.also_needs(
                    *(each for each in gateways if each.startswith(base + "/")), f"{base}/{parts[1]}/status"
                )
                if found.key.endswith("Door_state"):
                    found.kind = "state"
                    found.change_source(words={"22": 1.0, "23": 0.0})
                elif found.key.endswith("Motion_sensor_status"):
                    found.kind = "state"
                yield found


def _lorawan(traffic: Traffic, survey: Survey) -> None:
    for topic in list(traffic):
        if where := _LORAWAN.fullmatch(topic):
            payloads, event = traffic.pop(topic), where[1] or where[2]
            sensors = sensors_in(topic, payloads) if event in ("up", "status") else []
            if event == "up" and not sensors:
                survey.notes.append(f"{topic} has no decoded payload. Give the device a payload formatter or codec.")
            for found in sensors:
                found.diagnostic = event == "status" or is_diagnostic(found.key)
                if found.key == "batteryLevel":
                    found.change_source(valid={"batteryLevelUnavailable": False})
            survey.found += sensors
