"""The gateway's entities. Their templates read the topics that it publishes anyway, so they cost it nothing."""

from __future__ import annotations

import math
import re
import zlib
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import msgspec

from edge_runtime import __version__
from edge_runtime.agent.home_assistant.care_entities import care_sensors
from edge_runtime.data.sensors import Sensor
from edge_runtime.data.topic_names import escaped
from edge_runtime.mqtt.topics import topic
from edge_runtime.times import spoken

if TYPE_CHECKING:
    from edge_runtime.agent.config import GatewayConfig
    from edge_runtime.engine.engine import Engine

Entity = dict[str, Any]
PROBLEMS = {
    "any": "Problem",
    "silent": "Silent sensor",
    "anomaly": "Anomaly",
    "faults": "Sensor fault",
    "forecast": "Limit warning",
    "limit": "Limit crossed",
    "rule": "Rule",
    "care": "Care alert",
}
"""By the source of the alerts that turn each one on."""
MOST_BYTES = 100_000
"""Some brokers cap a packet at 128 KB."""
_UPDATE = (
    "{% set verdict = value_json.get('update', {}).get('verdict') or {} %}"
    "{% set coming = verdict.get('bundle') and verdict.state in ('fetching', 'checking', 'waiting') %}"
    "{% set running = 'model ' ~ (value_json.bundle or 'none')[:12] %}"
    "{{ {'installed_version': running,"
    " 'latest_version': 'model ' ~ verdict.bundle[:12] if coming else running,"
    " 'in_progress': verdict.get('state') in ('fetching', 'checking'),"
    " 'update_percentage': verdict.get('percent', 0) if verdict.get('state') == 'fetching' else None,"
    " 'release_summary': verdict.get('reason', '')[:255]} | tojson }}"
)


def discovery_message(gateway: str, components: dict[str, Entity]) -> bytes:
    device = {"identifiers": [f"kithwatch_{gateway}"], "name": f"Kithwatch {gateway}", "model": "Kithwatch gateway"}
    return msgspec.json.encode(
        {
            "device": device | {"sw_version": __version__},
            "origin": {"name": "Kithwatch", "sw_version": __version__},
            "availability_topic": topic(gateway, "availability"),
            "components": components,
        }
    )


def activities(engine: Engine | None) -> tuple[str, ...]:
    """Taught ones included."""
    return getattr(engine.tasks.get("activity"), "labels", ()) if engine else ()


class Entities:
    """The components of the discovery message, for one gateway's config and bundle."""

    def __init__(self, config: GatewayConfig, engine: Engine | None) -> None:
        self._config = config
        self._engine = engine
        self._tasks = engine.tasks if engine else {}
        self.components: dict[str, Entity] = {}
        """By a key that outlives retraining."""
        self.left_out = 0
        """Sensors whose own entities would not fit in the message."""
        self.components.update([*self._alerts(), *self._results(), *self._controls()])
        room = MOST_BYTES - len(discovery_message(config.gateway, self.components))
        for entities in self._of_sensors() if engine else ():
            room -= len(msgspec.json.encode(entities)) if entities else 0
            if room >= 0:
                self.components |= entities
            else:
                self.left_out += bool(entities)

    def _topic(self, *levels: str) -> str:
        return topic(self._config.gateway, *levels)

    def _entity(self, platform: str, key: str, name: str, **options: Any) -> tuple[str, Entity]:
        unique = f"kithwatch_{self._config.gateway}_{key}"
        entity_id = f"{platform}.{_slug(unique)}"
        return key, {"platform": platform, "name": name, "unique_id": unique, "default_entity_id": entity_id, **options}

    def _sensor(self, key: str, name: str, under: str, value: str, **options: Any) -> tuple[str, Entity]:
        template = _when_there(value)
        return self._entity("sensor", key, name, state_topic=self._topic(under), value_template=template, **options)

    def _alerts(self) -> Iterator[tuple[str, Entity]]:
        possible = {"any", "silent", *self._tasks}
        if self._engine:
            manifest = self._engine.bundle.manifest
            has_limits = any(sensor.low is not None or sensor.high is not None for sensor in manifest.sensors)
            possible = possible | {"limit"} if has_limits else possible - {"forecast"}
            possible |= {"rule"} if manifest.alerts.rules else set()
        for source, name in PROBLEMS.items():
            if source in possible:
                yield self._entity(
                    "binary_sensor",
                    _slug(name),
                    name,
                    device_class="problem",
                    state_topic=self._topic("problems"),
                    value_template=_when_there(f"'ON' if value_json.{source} else 'OFF'"),
                    json_attributes_topic=self._topic("problems"),
                    json_attributes_template=_when_there(f"{{'alerts': value_json.{source}}} | tojson"),
                )
        template = "{{ dict(value_json, event_type=value_json.state) | tojson }}"
        events = {"event_types": ["open", "cleared"], "value_template": template, "qos": 1}
        yield self._entity("event", "alert", "Alert", state_topic=self._topic("alerts"), **events)
        yield self._sensor("open_alerts", "Open alerts", "status", "value_json.open_alerts", state_class="measurement")
        if self._tasks.keys() & {"anomaly", "faults"}:
            yield from self._of_the_model()
        mutes = ", ".join(
            f"'{name}': value_json.get('{name}')" for name in ("maintenance_until", "snoozes", "held_back")
        )
        yield self._entity(
            "binary_sensor",
            "muted",
            "Muted",
            icon="mdi:bell-off",
            state_topic=self._topic("status"),
            value_template=_when_there(
                "'ON' if value_json.get('maintenance_until') or value_json.get('snoozes') else 'OFF'"
            ),
            json_attributes_topic=self._topic("status"),
            json_attributes_template=_when_there(f"{{{mutes}}} | tojson"),
        )
        missing = "value_json.get('sensors_missing')"
        yield self._sensor("missing", "Sensors without a value", "status", missing, entity_category="diagnostic")

    def _of_the_model(self) -> Iterator[tuple[str, Entity]]:
        yield self._sensor(
            "settled_alerts",
            "Settled alerts",
            "status",
            "value_json.get('settled_alerts')",
            json_attributes_topic=self._topic("problems"),
            json_attributes_template=_when_there("{'alerts': value_json.get('settled')} | tojson"),
        )
        yield self._entity(
            "binary_sensor",
            "model_stale",
            "Model stale",
            device_class="problem",
            state_topic=self._topic("status"),
            value_template=_when_there("'ON' if value_json.get('model_stale') else 'OFF'"),
            json_attributes_topic=self._topic("status"),
            json_attributes_template=_when_there("value_json.get('alert_rate', {}) | tojson"),
        )

    def _results(self) -> Iterator[tuple[str, Entity]]:
        if "anomaly" in self._tasks:
            shown = {"state_class": "measurement", "suggested_display_precision": 2}
            yield self._sensor("anomaly_score", "Anomaly score", "anomaly", "value_json.score", **shown)
        if "activity" in self._tasks:
            yield self._sensor("activity", "Activity", "activity", "value_json.label[:255]")
        for key, name, value, attributes, options in care_sensors() if "care" in self._tasks else ():
            if attributes:
                template = _when_there(f"{attributes} | tojson")
                options = options | {"json_attributes_topic": self._topic("care"), "json_attributes_template": template}
            yield self._sensor(key, name, "care", value, **options)

    def _controls(self) -> Iterator[tuple[str, Entity]]:
        """Home Assistant cannot sign, so it gets only the commands that the gateway takes unsigned."""
        allowed = self._config.open_commands
        buttons: list[tuple[str, str, str, dict[str, object]]] = [
            ("acknowledge", "Acknowledge alerts", "ack", {"alert": "all"}),
            ("snooze", "Snooze alerts for an hour", "snooze", {"alert": "all", "seconds": 3600}),
            ("end_snoozes", "End snoozes", "snooze", {"alert": "all", "seconds": 0}),
            ("end_maintenance", "End maintenance", "maintenance", {"seconds": 0}),
        ]
        if self._tasks.keys() & {"anomaly", "faults"}:
            buttons.append(("normal", "This was normal", "teach", {"alert": "latest", "label": "normal"}))
            buttons.append(("accept", "Accept settled changes", "accept", {"alert": "settled"}))
        for key, name, kind, arguments in buttons:
            if kind in allowed:
                press = msgspec.json.encode(arguments).decode()
                yield self._entity("button", key, name, command_topic=self._topic("command", kind), payload_press=press)
        if "teach" in allowed and (labels := activities(self._engine)):
            known = f"[{', '.join(map(_literal, labels))}]"
            yield self._entity(
                "select",
                "current_activity",
                "Current activity",
                options=list(labels),
                state_topic=self._topic("activity"),
                value_template=_when_there(f"value_json.label if value_json.label in {known} else None"),
                command_topic=self._topic("command", "teach"),
                command_template="{{ {'label': value} | tojson }}",
            )
        if self._config.trust:
            install = {"command_topic": self._topic("command", "approve"), "payload_install": "{}"}
            template = f"{{% if value_json is defined %}}{_UPDATE}{{% endif %}}"
            state = {"state_topic": self._topic("status"), "value_template": template}
            yield self._entity("update", "model", "Model", **state, **(install if "approve" in allowed else {}))

    def _of_sensors(self) -> Iterator[dict[str, Entity]]:
        """Each change of an entity is a row in the user's database, so these start disabled unless they were named."""
        assert self._engine
        bundle = self._engine.bundle
        named = self._config.home_assistant.sensors
        sensors = bundle.manifest.sensors
        step = bundle.manifest.step
        tasks = bundle.manifest.tasks
        judged = set(getattr(self._tasks.get("faults"), "names", ()))
        filled = _names(sensors, tasks["fill"].spec["members"]) if "fill" in tasks else set()
        ahead = tasks["forecast"].spec if "forecast" in tasks else {"nodes": [], "decimals": []}
        foreseen = _names(sensors, ahead["nodes"][: len(ahead["decimals"])])
        for sensor in sensors if named is None else [each for each in sensors if each.name in named]:
            name = sensor.name
            entities = []
            key = f"{_slug(name)[:40]}_{zlib.crc32(name.encode()):08x}"
            text = _literal(name)
            options: dict[str, Any] = {} if named else {"enabled_by_default": False}
            if name in judged:
                under = f"faults/{escaped(name)}"
                entities.append(
                    self._sensor(f"fault_{key}", f"{name} fault", under, "value_json.label[:255]", **options)
                )
            options |= {"unit_of_measurement": sensor.unit} if sensor.unit.strip() else {}
            if name in foreseen:
                title = f"{name} in {spoken(ahead['horizon'] * step)}"
                value = f"value_json['values'].get({text}, [None])[-1]"
                entities.append(self._sensor(f"forecast_{key}", title, "forecast", value, **options))
            if name in filled and sensor.kind == "measurement":
                options["expire_after"] = math.ceil(2 * step + 5)  # estimates just stop when the sensor is back
                value = f"value_json['values'].get({text})"
                entities.append(self._sensor(f"estimate_{key}", f"{name} estimate", "fill", value, **options))
            yield dict(entities)


def _names(sensors: Sequence[Sensor], positions: Sequence[int]) -> set[str]:
    return {sensors[position].name for position in positions}


def _when_there(expression: str) -> str:
    """A cleared topic has no JSON. Home Assistant reads `None` as unknown."""
    return f"{{{{ ({expression}) if value_json is defined else None }}}}"


def _literal(text: str) -> str:
    """The user's text as a string in a template, and never as part of the template."""
    return "'" + re.sub(r"[^A-Za-z0-9 /_.:-]", lambda found: f"\\U{ord(found[0]):08x}", text) + "'"


def _slug(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "_", text.lower()).strip("_")
