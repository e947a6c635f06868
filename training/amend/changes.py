"""How two manifests differ in what a user sets, in words."""

from collections.abc import Iterator

import msgspec

from edge_runtime.bundle.manifest import Manifest
from edge_runtime.data.sensors import Sensor
from edge_runtime.data.source import default_topic
from edge_runtime.settings import plain
from edge_runtime.times import spoken

_SPANS = ("lasting", "max_age", "period", "step")
_KEYS = {"ignored": "ignore", "site": "name"}
"""What site.toml calls a field, where that differs."""


def changes_between(old: Manifest, new: Manifest) -> list[str]:
    lines = list(_fields("site", old, new, ("site", "timezone", "step")))
    lines += _fields("alerts", old.alerts, new.alerts, [key for key in old.alerts.__struct_fields__ if key != "rules"])
    lines += _rules(old, new)
    before = {sensor.name: sensor for sensor in old.sensors}
    for sensor in new.sensors:
        if sensor.name in before:
            lines += _fields(sensor.name, before[sensor.name], sensor, Sensor.__struct_fields__)
        else:
            topic = sensor.source.topic if sensor.source else default_topic(sensor.name)
            lines.append(f"{sensor.name}: added, as a {sensor.kind} read from {topic}")
    return lines


def _rules(old: Manifest, new: Manifest) -> Iterator[str]:
    before = {rule.name: rule for rule in old.alerts.rules}
    after = {rule.name: rule for rule in new.alerts.rules}
    for name in before | after:
        if name not in after:
            yield f"the rule {name!r}: removed"
        elif after[name] != before.get(name):
            task = after[name].task
            idle = f", but it raises nothing until the bundle has the task {task}" if task else ""
            yield f"the rule {name!r}: {'changed' if name in before else 'added'}{'' if task in new.tasks else idle}"


def _fields(subject: str, old: object, new: object, fields: tuple[str, ...] | list[str]) -> Iterator[str]:
    for field in fields:
        before = getattr(old, field)
        after = getattr(new, field)
        if before != after:
            yield f"{subject}: {_KEYS.get(field, field)} {_shown(field, before)} -> {_shown(field, after)}"


def _shown(field: str, value: object) -> str:
    if value is None:
        return "none"
    if isinstance(value, float):
        return spoken(value) if field in _SPANS else f"{value:.10g}"
    return msgspec.json.encode(plain(value)).decode()
