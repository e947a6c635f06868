"""Zigbee2MQTT: its retained device list says what each device will report, before any has."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec

from edge_runtime.data.source import Source
from edge_runtime.payloads.json_records import join_path, pick
from training.survey.discovery import polarity
from training.survey.found import Found, Survey, Traffic, as_json, newest, shaped, take
from training.survey.meanings import is_diagnostic, room_in, slug
from training.survey.shapes import sensors_in

SENDER = "Zigbee2MQTT"
_PUBLISHED = 1
_SETTABLE = 2
_WORKING_FEATURES = (
    "state", "position", "local_temperature", "running_state", "pi_heating_demand", "occupied_heating_setpoint",
    "current_heating_setpoint",
)  # fmt: skip
_NUISANCES = ("tamper", "trigger_count", "test", "elapsed")
_PASSIVE_TIMEOUT_S = 25 * 3600.0
"""After this, Zigbee2MQTT itself takes a battery device that has not been heard for offline."""


class _Expose(msgspec.Struct):
    type: str = ""
    name: str = ""
    property: str = ""
    access: int = _PUBLISHED
    unit: str | None = None
    category: str | None = None
    value_on: Any = True
    value_off: Any = False
    values: list[Any] = []
    features: list["_Expose"] = []


class _Definition(msgspec.Struct):
    exposes: list[_Expose] = []


class _Device(msgspec.Struct):
    friendly_name: str
    definition: _Definition | None = None
    disabled: bool = False
    power_source: str | None = None


def read(traffic: Traffic, survey: Survey) -> list[str]:
    """Gives the base topics of the bridges whose device list was heard."""
    listed = sorted(topic.removesuffix("/bridge/devices") for topic in traffic if topic.endswith("/bridge/devices"))
    described = []
    for base in dict.fromkeys([*listed, "zigbee2mqtt"]):
        devices = newest(traffic, f"{base}/bridge/devices", list[Any])
        config = pick(newest(traffic, f"{base}/bridge/info", dict), ("config",))
        own = take(traffic, base + "/")
        heard = {found.address: found for found in _overheard(base, own)}
        sensors = list(heard.values())
        if devices:
            described.append(base)
            sensors = _listed(base, devices, pick(config, ("advanced", "output")) == "attribute")
            for found in sensors:
                found.heard = heard[found.address].heard if found.address in heard else []
            for device in sorted({each.device for each in heard.values()} - {each.device for each in sensors}):
                survey.leave_out(device, "Zigbee groups, or devices that the bridge no longer lists")
        for found in sensors:
            found.sender = SENDER
            found.place = found.device.rpartition("/")[0] or room_in(found.device)
            found.entity = found.entity or f"sensor.{slug(found.device + ' ' + found.key)}"
            found.also_needs(f"{base}/bridge/state", f"{base}/{found.device}/availability")
            if found.source.field:
                found.change_source(time="last_seen")
        if devices:
            _without_availability(base, sensors, config, own, survey)
        survey.found += sensors
    return described


def _without_availability(base: str, sensors: list[Found], config: Any, own: Traffic, survey: Survey) -> None:
    """Availability is off by default, and nothing then says that a device is gone.

    Every message of a device repeats all its values, so a long silence of any one of them means just that.
    """
    watched = {device: _has_availability(base, device, config, own) for device in {each.device for each in sensors}}
    unwatched = [found for found in sensors if not watched[found.device]]
    for found in unwatched:
        if found.on_battery and found.kind != "event":
            found.max_age = _PASSIVE_TIMEOUT_S
    if unwatched:
        survey.notes.append(
            f"Availability is off in Zigbee2MQTT ({base}), so it does not say when a device is gone. Battery devices "
            "got a `max_age` of 25 hours in its place, and mains devices nothing. In Zigbee2MQTT's settings, turn on "
            "Availability, and set Last seen to ISO_8601; then take those `max_age` lines out."
        )


def _has_availability(base: str, device: str, config: Any, own: Traffic) -> bool:
    """The bridge's settings decide, as an availability message stays retained after the feature is turned off."""
    if not isinstance(config, dict):
        return f"{base}/{device}/availability" in own
    devices = config.get("devices")
    for options in devices.values() if isinstance(devices, dict) else ():
        is_own = isinstance(options, dict) and options.get("friendly_name") == device
        if is_own and options.get("availability") is not None:
            return options["availability"] is not False
    setting = config.get("availability")  # true or a table in version 1, and a table with `enabled` in version 2
    return bool(setting.get("enabled", True) if isinstance(setting, dict) else setting)


def _listed(base: str, devices: list[Any], by_attribute: bool) -> list[Found]:
    sensors: list[Found] = []
    for given in devices:
        device = shaped(given, _Device)
        if device and device.definition and not device.disabled:
            with suppress(ValueError):  # a name that cannot be a topic
                sensors += list(_exposed(base, device, device.definition.exposes, by_attribute))
    return sensors


def _exposed(base: str, listed: _Device, exposes: list[_Expose], by_attribute: bool) -> Iterator[Found]:
    device = listed.friendly_name
    on_battery = listed.power_source == "Battery" or any(expose.name == "battery" for expose in exposes)
    for outer in exposes:
        for expose in (outer.features or [outer]) if outer.type != "composite" else ():
            if not (expose.property and expose.access & _PUBLISHED and expose.type in ("numeric", "binary", "enum")):
                continue
            key = expose.property
            meaning = expose.name or key
            topic, field = (f"{base}/{device}/{key}", "") if by_attribute else (f"{base}/{device}", join_path([key]))
            found = Found(device, key, Source(topic=topic, field=field), unit=expose.unit or "", on_battery=on_battery)
            is_setting = meaning not in _WORKING_FEATURES if outer.features else expose.access & _SETTABLE
            is_noise = is_diagnostic(key) or meaning in _NUISANCES or meaning.startswith("action_")
            found.diagnostic = bool(expose.category or is_setting or is_noise or (on_battery and key == "voltage"))
            if meaning == "action":
                found.kind = "event"
                found.diagnostic = False
            elif expose.type == "binary":
                found.kind = "state"
                # A lock's `value_on` is LOCK, but in Home Assistant and its histories, unlocked is on.
                on_and_off = expose.value_on, expose.value_off
                found.change_source(**polarity(*(reversed(on_and_off) if outer.type == "lock" else on_and_off)))
                title = device if outer.features and key == "state" else f"{device} {key.removeprefix('state_')}"
                found.entity = f"{outer.type if outer.features else 'binary_sensor'}.{slug(title)}"
            elif expose.type == "enum":
                found.kind = "category"
                found.categories = tuple(dict.fromkeys(map(str, expose.values)))
            else:
                found.kind = "counter" if found.unit in ("Wh", "kWh") else "measurement"
            yield found


def _overheard(base: str, traffic: Traffic) -> Iterator[Found]:
    """What the messages alone say, for a capture that lacks the device list."""
    for topic, payloads in traffic.items():
        levels = topic.removeprefix(base + "/").split("/")
        if levels[0] == "bridge" or levels[-1] in ("availability", "action") or {"set", "get"} & set(levels[1:]):
            continue
        if any(map(as_json, payloads)):
            sensors = sensors_in(topic, [each for each in payloads if each], "/".join(levels))
        elif len(levels) > 1 and topic.rpartition("/")[0] not in traffic:
            sensors = sensors_in(topic, payloads, "/".join(levels[:-1]))
        else:
            continue
        on_battery = any(found.key == "battery" for found in sensors)
        for found in sensors:
            found.diagnostic = is_diagnostic(found.key) or found.key in _NUISANCES
            found.diagnostic |= on_battery and found.key == "voltage"
            if found.key == "contact":
                found.change_source(invert=True)
            yield found
