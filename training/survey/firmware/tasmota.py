"""Tasmota's `tele` and `stat` topics, and its own discovery."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec

from edge_runtime.data.source import Source
from edge_runtime.payloads.json_records import pick
from training.survey.found import Found, Traffic, as_json, newest, shaped, take
from training.survey.meanings import is_diagnostic, room_in, slug
from training.survey.shapes import sensors_in

_TASMOTA = re.compile(r"(?:tele|stat|cmnd)/(?P<first>.+)/[^/]+|(?P<second>.+)/(?:tele|stat|cmnd)/[^/]+")
_TASMOTA_UNITS = {
    "Power": "W", "ApparentPower": "VA", "ReactivePower": "var", "Voltage": "V", "Current": "A", "Frequency": "Hz",
    "Total": "kWh", "Today": "kWh", "Illuminance": "lx", "CarbonDioxide": "ppm",
}  # fmt: skip


class _TasmotaConfig(msgspec.Struct):
    t: str
    dn: str = ""
    ft: str = "%prefix%/%topic%/"
    rl: list[int] = []


def read(traffic: Traffic) -> Iterator[Found]:
    names = {}
    announced = take(traffic, "tasmota/discovery/")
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
            own = where["first"] or where["second"]
            for found in _tasmota_topic(topic, traffic.pop(topic), names.get(own) or own):
                found.sender = "Tasmota"
                found.place = room_in(found.device)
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
            # `stat` tells of a switching at once, but is not retained. Telemetry repeats the state every few minutes.
            source = Source(topic=_level(f"{folder}/{relay}", "stat"), also={_level(f"{folder}/STATE", "tele"): relay})
            heard = [each.decode(errors="replace") for each in payloads] if relay == last else [latest[relay]]
            yield Found(
                device, "relay" + relay[5:], source, kind="state", heard=[*heard], entity=f"switch.{slug(device)}"
            )
    for found in sensors_in(topic, payloads, device) if last in ("SENSOR", "STATUS8", "STATUS10") else ():
        found.second_best = last != "SENSOR"
        found.key = found.key.removeprefix("StatusSNS/")
        measure = next((part for part in reversed(found.key.split("/")) if not part.isdigit()), "")
        if measure == "DewPoint" and latest.get("TempUnit") in ("C", "F"):
            found.unit = f"°{latest['TempUnit']}"
            found.change_source(unit="TempUnit")
        found.unit = found.unit or _TASMOTA_UNITS.get(measure, "")
        found.diagnostic = is_diagnostic(found.key) or measure in ("Yesterday", "Period")
        found.diagnostic |= found.key.startswith("ESP32")
        found.entity = f"sensor.{slug(device + ' ' + found.key)}"
        yield found
