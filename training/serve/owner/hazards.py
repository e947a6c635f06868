"""Leak, smoke and gas alarms. No model can learn what has never happened, so set-up offers each a rule."""

from collections.abc import Mapping
from typing import Any

from edge_runtime.data.sensors import Sensor
from training.config.site import Site
from training.survey.meanings import words

_HAZARDS = frozenset({"leak", "flood", "moisture", "smoke", "gas", "monoxide"})
_LONGEST_RULE_NAME = 100


def is_hazard_alarm(sensor: Sensor) -> bool:
    """By its own last word, as `smoke detector/tamper` is none."""
    own_words = words(sensor.quantity or sensor.name.rpartition("/")[2])
    return sensor.kind == "state" and bool(own_words) and own_words[-1] in _HAZARDS


def has_rule(site: Site, sensor: str) -> bool:
    return any(rule.sensor == sensor for rule in site.alerts.rules)


def rules_with(site: Site, wanted: Mapping[str, bool]) -> list[dict[str, Any]]:
    """The site's rules, with a critical one added or taken out for each sensor in `wanted`. Any other stays."""
    unwanted = [_rule_for(sensor) for sensor, is_wanted in wanted.items() if not is_wanted]
    kept = [rule for rule in site.table.get("alerts", {}).get("rules", []) if rule not in unwanted]
    return kept + [
        _rule_for(sensor) for sensor, is_wanted in wanted.items() if is_wanted and not has_rule(site, sensor)
    ]


def _rule_for(sensor: str) -> dict[str, Any]:
    return {"name": sensor[-_LONGEST_RULE_NAME:], "sensor": sensor, "severity": "critical"}
