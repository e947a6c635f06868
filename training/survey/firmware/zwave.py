"""Z-Wave JS UI's topic per value: `zwave/[location/]node/command class/endpoint/property[/key]`."""

import re
from collections.abc import Iterator

from training.survey.found import Found, Traffic, take
from training.survey.meanings import is_diagnostic, room_in
from training.survey.shapes import sensors_in

_VALUE_TOPICS = (
    re.compile(r"(?P<node>.+?)/(?P<class>[^/]+)/endpoint_(?P<endpoint>\d+)/(?P<property>.+)"),
    # A node's number may look like a class's, which starts at 32. But no device has that many endpoints.
    re.compile(r"(?P<node>.+?)/(?P<class>3[2-9]|[4-9]\d|[12]\d\d)/(?P<endpoint>[12]?\d|3[01])/(?P<property>.+)"),
)
"""Named topics, and the ValueID topics that are the default."""
_READING_CLASSES = {
    37: "switch_binary", 38: "switch_multilevel", 48: "sensor_binary", 49: "sensor_multilevel", 50: "meter",
    53: "meter_pulse", 64: "thermostat_mode", 66: "thermostat_operating_state", 67: "thermostat_setpoint",
    69: "thermostat_fan_state", 91: "central_scene", 98: "door_lock", 102: "barrier_operator", 113: "notification",
    118: "lock", 144: "energy_production", 156: "sensor_alarm",
}  # fmt: skip
"""All other command classes are about the device itself."""
_SECRET_CLASSES = ("99", "user_code")
_NO_READING = re.compile(r"(^|/)(targetValue|targetMode|duration|set|reset|Up|Down|restorePrevious)(/|$)")
_HOUSEKEEPING = re.compile(
    r"^(alarm(Type|Level)|Power_Management|System|slowRefresh|deltaTime|previousValue)|Cover_status"
)
_LOCK_STATES = ("currentMode", "boltStatus", "doorStatus")
_DOOR = "Access_Control/Door_state"
_METERS = {"65537": "kWh", "66049": "W", "66561": "V", "66817": "A"}
"""An electric meter's consumption, by the key that packs its type, scale and direction."""


def read(traffic: Traffic) -> Iterator[Found]:
    gateways = [topic for topic in traffic if re.fullmatch(r".+/_CLIENTS/ZWAVE_GATEWAY-[^/]+/status", topic)]
    for base in dict.fromkeys([*(topic.partition("/_CLIENTS/")[0] for topic in gateways), "zwave"]):
        own = take(traffic, base + "/")
        for topic, payloads in own.items():
            path = topic.removeprefix(base + "/")
            parts = next(filter(None, (form.fullmatch(path) for form in _VALUE_TOPICS)), None)
            if not parts or path.startswith("_") or parts["class"] in _SECRET_CLASSES:
                continue
            for found in () if _NO_READING.search(parts["property"]) else sensors_in(topic, payloads, parts["node"]):
                if not found.source.field:
                    _describe(found, parts)
                    found.diagnostic |= parts["property"] == _DOOR and f"{topic}_simple" in own
                    found.also_needs(*(each for each in gateways if each.startswith(base + "/")))
                    found.also_needs(f"{base}/{parts['node']}/status")
                    yield found


def _describe(found: Found, parts: re.Match[str]) -> None:
    given = parts["class"]
    command_class = _READING_CLASSES.get(int(given), given) if given.isdecimal() else given
    name = command_class if parts["property"] == "currentValue" else parts["property"]
    found.sender = "Z-Wave JS UI"
    found.key = name if parts["endpoint"] == "0" else f"{name} {parts['endpoint']}"
    found.place = found.device.rpartition("/")[0] or room_in(found.device)
    is_setting = command_class not in _READING_CLASSES.values() or (
        command_class == "door_lock" and name not in _LOCK_STATES
    )
    found.diagnostic = is_setting or is_diagnostic(name) or bool(_HOUSEKEEPING.search(name))
    if command_class == "meter" and (unit := _METERS.get(name.removeprefix("value/"))):
        found.unit = unit
    elif command_class == "central_scene":
        found.kind = "event"
        found.change_source(words={"0": 1.0})  # one press
    elif command_class == "door_lock" and name == "currentMode":
        found.kind = "state"
        found.change_source(invert=True)  # 255 is secured, and locked is 0
    elif name.startswith(_DOOR):
        found.kind = "state"
        found.change_source(words={"22": 1.0, "23": 0.0})
    elif command_class in ("notification", "sensor_binary", "switch_binary"):
        found.kind = "state"  # a notification is 0 while idle, and otherwise has its event's number
