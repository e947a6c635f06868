"""A topic per entity, `base/domain/name/state`: ESPHome, and Home Assistant's statestream."""

import re
from collections.abc import Iterator
from typing import Any

from edge_runtime.payloads.json_records import pick
from training.survey.found import Found, Traffic, as_json, shaped, take
from training.survey.meanings import is_diagnostic, quantity_of, room_in, slug
from training.survey.shapes import sensors_in

_ENTITY = re.compile(r"(?P<base>.+)/(?P<domain>[a-z_]+)/(?P<object>[\w-]+)/state")
_SENSING = ("sensor", "binary_sensor", "switch", "light", "fan", "lock", "cover", "device_tracker", "person")
_HELPERS = ("input_select", "input_boolean", "input_number")
_STATESTREAM = re.compile(r"(^|[/_-])(ha|hass|home[_-]?assistant|statestream)($|[/_-])", re.IGNORECASE)


def read(traffic: Traffic) -> Iterator[Found]:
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
            found.place = room_in(f"{found.device} {name}")
            found.diagnostic = is_diagnostic(name)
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
        take(traffic, base + "/")


def _apply_attributes(found: Found, traffic: Traffic) -> None:
    def attribute(name: str, kind: Any) -> Any:
        payloads = traffic.get(found.source.topic.removesuffix("state") + name)
        return shaped(pick(as_json(b"[%s]" % payloads[-1]), ("0",)), kind) if payloads else None

    found.unit = attribute("unit_of_measurement", str) or ""
    meaning = attribute("device_class", str) or ""
    found.quantity = "" if meaning == "enum" else quantity_of(meaning) or meaning
    found.diagnostic |= meaning in ("battery", "signal_strength", "connectivity", "timestamp", "date")
    if options := attribute("options", list[str]):
        found.kind = "category"
        found.categories = tuple(dict.fromkeys(options))
    elif attribute("state_class", str) in ("total", "total_increasing"):
        found.kind = "counter"
