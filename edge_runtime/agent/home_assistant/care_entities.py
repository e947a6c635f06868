"""What a relative sees in Home Assistant. Each reads the care task's result."""

from collections.abc import Iterator
from typing import Any

_OF_TODAY: dict[str, tuple[str, dict[str, Any]]] = {
    "to_bed_at": ("To bed at", {"icon": "mdi:bed-clock"}),
    "night_visits": ("Night visits", {"icon": "mdi:toilet"}),
    "up_at": ("Up at", {"icon": "mdi:weather-sunset-up"}),
    "meals": ("Meals", {"icon": "mdi:silverware-fork-knife"}),
    "minutes_out": ("Time out", {"device_class": "duration", "unit_of_measurement": "min"}),
}


def care_sensors() -> Iterator[tuple[str, str, str, str, dict[str, Any]]]:
    """Each sensor's key, name, value and attributes as template expressions, and its other options."""
    presence = "value_json.presence if value_json.presence != 'unknown' else None"
    yield "presence", "Presence", presence, "", {"device_class": "enum", "options": ["home", "away"]}
    yield "last_seen_in", "Last seen in", "value_json.place[:255] or None", "", {"icon": "mdi:map-marker"}
    yield "last_seen", "Last seen", "value_json.last_seen", "", {"device_class": "timestamp"}
    for key, (name, options) in _OF_TODAY.items():
        yield key, name, f"value_json.today.summary.{key}", f"{{'usual': value_json.usual.{key}}}", options
    changes = "{'changes': value_json.changes}"
    yield "changed_habits", "Changed habits", "value_json.changes | length", changes, {"icon": "mdi:trending-up"}
