"""Where new devices would appear, and which topics there are no news."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import takewhile
from typing import Any

import msgspec

from edge_runtime.agent.new_devices.messages import MAX_TOPIC_LENGTH
from edge_runtime.data.sensors import Sensor
from edge_runtime.data.source import Source, check_topic, default_topic

DEVICE_LIST = "/bridge/devices"
"""Zigbee2MQTT retains its devices here, so one is known before it has reported."""
_BRIDGE_ROOTS = ("zigbee2mqtt", "zwave", "tele", "stat", "shellies", "rtl_433")
"""Every device of these is under this first level, however few of them the site has so far."""
_MOST_FILTERS = 32
_NO_READINGS = re.compile(
    r"(^|/)(set|get|cmd|cmnd|commands?|rpc|config|debug|logs?|bridge|_[A-Z]+|\$[^/]*)(/|$)"
    r"|/(availability|available|online|connected|status|lastActive|nodeinfo|LWT|STATE|RESULT|UPTIME|INFO\d)$"
)


class _Listed(msgspec.Struct):
    ieee_address: str = ""
    friendly_name: str = ""
    type: str = ""
    disabled: bool = False


def bridge_filters(sources: Iterable[Source]) -> list[str]:
    """A wildcard for each group of topics with the same first level, no wider than the levels that they share.

    So sites that share a broker do not look into each other's topics. Sparkplug's values mean nothing without births.
    """
    groups = defaultdict(list)
    for source in sources:
        if "/" in source.topic and not source.is_sparkplug:
            levels = source.topic.split("/")
            groups[levels[0]].append(levels[:-1])
    shared = ([root] if root in _BRIDGE_ROOTS else _shared_levels(folders) for root, folders in groups.items())
    return sorted("/".join([*levels, "#"]) for levels in shared)[:_MOST_FILTERS]


def _shared_levels(folders: list[list[str]]) -> list[str]:
    return [levels[0] for levels in takewhile(lambda levels: len(set(levels)) == 1, zip(*folders, strict=False))]


def read_topics(sensors: Sequence[Sensor]) -> set[str]:
    """Those that the gateway reads these sensors from."""
    sources = (source_of(sensor) for sensor in sensors if not sensor.ignored)
    return {topic for source in sources for topic in (source.topic, *source.also, *source.availability)}


def configured_topics(config: dict[str, Any]) -> set[str]:
    """Of every sensor in site.toml. Those that are ignored there are in no bundle, and are no news either."""
    tables = config.get("sensors", {})
    return {given.get("source", {}).get("topic") or default_topic(name) for name, given in tables.items()}


def source_of(sensor: Sensor) -> Source:
    return sensor.source or Source(topic=default_topic(sensor.name))


def may_be_a_device(topic: str, known: Collection[str]) -> bool:
    """Not if it is, or lies directly under, a `known` topic, or is a bridge's housekeeping."""
    if topic in known or len(topic) > MAX_TOPIC_LENGTH:
        return False
    is_default = topic.startswith("sensors/")
    if not is_default and (topic.rpartition("/")[0] in known or _NO_READINGS.search(topic)):
        return False
    try:
        check_topic(topic)
    except ValueError:
        return False
    return True


def listed_devices(topic: str, payload: bytes) -> dict[str, str]:
    """Each device's topic, by its radio address. Empty if the payload is no such list."""
    try:
        listed = msgspec.json.decode(payload, type=list[_Listed])
    except (ValueError, RecursionError):
        return {}
    base = topic.removesuffix(DEVICE_LIST)
    active = (each for each in listed if each.friendly_name and not each.disabled and each.type != "Coordinator")
    return {each.ieee_address or each.friendly_name: f"{base}/{each.friendly_name}" for each in active}
