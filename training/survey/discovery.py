"""Home Assistant's retained discovery configs, which name, place and type the entities of most home firmware."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec

from edge_runtime.data.source import Source
from edge_runtime.payloads.availability import PRESENCE
from edge_runtime.payloads.channel import WORDS, as_text
from edge_runtime.payloads.json_records import join_path
from training.survey.found import Found, Survey, Traffic, newest, shaped
from training.survey.meanings import quantity_of, room_in, slug

_CONFIG = re.compile(r".+?/(?P<platform>[a-z_]+)/(?:[\w-]+/)?(?P<id>[\w-]+)/config")
_SHORT = {
    "avty": "availability", "avty_t": "availability_topic", "avty_mode": "availability_mode", "cmps": "components",
    "curr_temp_t": "current_temperature_topic", "curr_temp_tpl": "current_temperature_template",
    "def_ent_id": "default_entity_id", "dev": "device", "dev_cla": "device_class", "en": "enabled_by_default",
    "ent_cat": "entity_category", "exp_aft": "expire_after", "obj_id": "object_id", "off_dly": "off_delay",
    "ops": "options", "p": "platform", "pl_avail": "payload_available", "pl_not_avail": "payload_not_available",
    "pl_off": "payload_off", "pl_on": "payload_on", "pos_t": "position_topic", "pos_tpl": "position_template",
    "sa": "suggested_area", "stat_cla": "state_class", "stat_off": "state_off", "stat_on": "state_on",
    "stat_t": "state_topic", "stat_locked": "state_locked", "stat_unlocked": "state_unlocked",
    "stat_val_tpl": "state_value_template", "t": "topic", "uniq_id": "unique_id",
    "unit_of_meas": "unit_of_measurement", "val_tpl": "value_template",
}  # fmt: skip
_SWITCHED = ("binary_sensor", "switch", "light", "fan", "lock", "device_tracker")
_PLATFORMS = (*_SWITCHED, "sensor", "event", "climate", "cover")
_STEP = r"""\.(\w+)|\[\s*(?:'([^']*)'|"([^"]*)"|(\d+))\s*\]"""
_VALUE = re.compile(rf"\bvalue(?:_json((?:{_STEP})*+))?(?![\w(])")
_HARMLESS = re.compile(r"\|\s*(?:float|int|round|default|is_defined|trim|string|lower|upper)\b(?:\([^()]*\))?|[\s()]")
_ARITHMETIC = re.compile(r"\{\{V(?:([*/])(\d+\.?\d*))?([+-]\d+\.?\d*)?\}\}")
_LONGEST_TEMPLATE = 2000


class _EntityDevice(msgspec.Struct):
    name: str | None = None
    suggested_area: str | None = None


class _Signal(msgspec.Struct):
    topic: str
    payload_available: Any = "online"
    payload_not_available: Any = "offline"


class _Entity(msgspec.Struct):
    platform: str = ""
    name: str | None = ""
    device: _EntityDevice = msgspec.field(default_factory=_EntityDevice)
    default_entity_id: str | None = None
    object_id: str | None = None
    state_topic: str = ""
    value_template: str = ""
    state_value_template: str = ""
    current_temperature_topic: str = ""
    current_temperature_template: str = ""
    position_topic: str = ""
    position_template: str = ""
    schema: str = ""
    device_class: str | None = None
    state_class: str | None = None
    unit_of_measurement: str | None = None
    options: list[str] = []
    entity_category: str | None = None
    enabled_by_default: bool = True
    expire_after: float | None = None
    off_delay: float | None = None
    payload_on: Any = "ON"
    payload_off: Any = "OFF"
    state_on: Any = None
    state_off: Any = None
    state_locked: Any = "LOCKED"
    state_unlocked: Any = "UNLOCKED"
    availability: list[_Signal] = []
    availability_mode: str = "latest"
    availability_topic: str = ""
    payload_available: Any = "online"
    payload_not_available: Any = "offline"


def read(traffic: Traffic, survey: Survey) -> list[Found]:
    """Takes the configs out of `traffic`. The caller decides where they add to what else is known."""
    described = []
    for topic in [topic for topic in traffic if topic.endswith("/config")]:
        config = newest(traffic, topic, dict[str, Any])
        where = _CONFIG.fullmatch(topic)
        if not where or topic.startswith("tasmota/discovery/"):
            continue
        del traffic[topic]
        for fallback, entity in _entities(config or {}, where["platform"], where["id"]):
            try:
                if found := _sensor(entity, fallback):
                    described.append(found)
            except ValueError as reason:
                survey.leave_out(f"{entity.device.name or ''} {entity.name or fallback}".strip(), str(reason))
    return described


def polarity(on: object, off: object) -> dict[str, Any]:
    """The keys of a Source under which `on` reads 1 and `off` reads 0."""
    usual = WORDS | {"1": 1.0, "0": 0.0}
    read_as = usual.get(as_text(on).lower()), usual.get(as_text(off).lower())
    if read_as in ((1, 0), (0, 1)):
        return {"invert": read_as == (0, 1)}
    return {"words": {as_text(on): 1.0, as_text(off): 0.0}}


def _entities(config: dict[str, Any], platform: str, name: str) -> Iterator[tuple[str, _Entity]]:
    shared = _spelt_out(config)
    components = shared.pop("components", None) if platform == "device" else {name: {"platform": platform}}
    for key, component in components.items() if isinstance(components, dict) else ():
        merged = shared | _spelt_out(component) if isinstance(component, dict) else {}
        if isinstance(merged.get("device"), dict):
            merged["device"] = _spelt_out(merged["device"])
        signals = merged.get("availability") or []
        signals = signals if isinstance(signals, list) else [signals]
        merged["availability"] = [_spelt_out(signal) for signal in signals if isinstance(signal, dict)]
        for table in (merged, *merged["availability"]):
            for option, topic in table.items():
                if option.endswith("topic") and isinstance(topic, str) and isinstance(base := merged.get("~"), str):
                    table[option] = base + topic[1:] if topic[:1] == "~" else topic
                    table[option] = topic[:-1] + base if topic[-1:] == "~" else table[option]
        if (entity := shaped(merged, _Entity)) and entity.platform in _PLATFORMS:
            yield key, entity


def _spelt_out(table: dict[str, Any]) -> dict[str, Any]:
    return {_SHORT.get(key, key): value for key, value in table.items()}


def _sensor(entity: _Entity, fallback: str) -> Found | None:
    topic = entity.state_topic
    template = entity.state_value_template or entity.value_template
    if entity.platform == "climate":
        topic = entity.current_temperature_topic
        template = entity.current_temperature_template
    elif entity.platform == "cover":
        topic = entity.position_topic
        template = entity.position_template
    elif entity.platform == "event" and not template:
        template = "{{ value_json.event_type }}"
    elif entity.schema == "json":
        template = "{{ value_json.state }}"
    if not topic or topic.startswith("kith/") or entity.device_class in ("timestamp", "date"):
        return None
    if "+" in topic or "#" in topic:
        return None  # the topics that it stands for are judged by their messages
    device = entity.device.name or ""
    meaning = entity.device_class or ""
    title = "" if entity.name is None else entity.name or meaning
    key = title.removeprefix(device).strip() or meaning or (entity.platform if device else fallback)
    found = Found(device, key, Source(topic=topic), "Home Assistant discovery", unit=entity.unit_of_measurement or "")
    found.entity = entity.default_entity_id or f"{entity.platform}.{slug(entity.object_id or f'{device} {title}')}"
    found.place = entity.device.suggested_area or room_in(f"{device} {key}")
    found.quantity = "" if meaning == "enum" else quantity_of(meaning) or meaning
    found.diagnostic = bool(entity.entity_category) or not entity.enabled_by_default
    found.diagnostic |= meaning in ("battery", "signal_strength", "connectivity", "update")
    found.max_age = entity.expire_after if 0 < (entity.expire_after or 0) < 1e9 else None
    _follow_template(found, template)
    _set_kind(found, entity)
    signals = [*entity.availability]
    if entity.availability_topic:
        signals.append(_Signal(entity.availability_topic, entity.payload_available, entity.payload_not_available))
    for signal in signals if entity.availability_mode != "any" or len(signals) == 1 else ():
        said = [
            PRESENCE.get(as_text(word).lower()) for word in (signal.payload_available, signal.payload_not_available)
        ]
        with suppress(ValueError):
            if said == [True, False]:
                found.also_needs(signal.topic)
    return found


def _set_kind(found: Found, entity: _Entity) -> None:
    if entity.platform == "event" or entity.off_delay:  # with `off_delay` the device only ever says "on"
        found.kind = "event"
    elif entity.platform == "lock":
        found.kind = "state"
        found.change_source(**polarity(entity.state_unlocked, entity.state_locked))
    elif entity.platform in _SWITCHED:
        found.kind = "state"
        on = entity.payload_on if entity.state_on is None else entity.state_on
        found.change_source(**polarity(on, entity.payload_off if entity.state_off is None else entity.state_off))
    elif entity.options:
        found.kind = "category"
        found.categories = tuple(dict.fromkeys(entity.options))
    elif entity.state_class in ("total", "total_increasing"):
        found.kind = "counter"
    elif entity.state_class or entity.platform != "sensor":
        found.kind = "measurement"


def _follow_template(found: Found, template: str) -> None:
    """Templates are programs. This follows those that pick one field and at most scale it, and runs none."""
    if not template:
        return
    paths = {use[1] or "" for use in _VALUE.finditer(template)} if len(template) <= _LONGEST_TEMPLATE else set()
    paths = {path for path in paths if not any(other != path and other.startswith(path) for other in paths)}
    if len(paths) != 1:
        raise ValueError("a template too involved to follow")
    found.change_source(field=join_path("".join(step) for step in re.findall(_STEP, paths.pop())))
    simple = _ARITHMETIC.fullmatch(_HARMLESS.sub("", _VALUE.sub("V", template)))
    if simple and (factor := float(simple[2] or 1)):
        found.change_source(scale=1 / factor if simple[1] == "/" else factor, offset=float(simple[3] or 0))
    else:
        found.doubts.append(f"Home Assistant passes it through {template[:200]!r}; here it is read as sent")
