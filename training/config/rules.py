"""Checks a site's rules against its sensors."""

from collections.abc import Collection, Iterable

from edge_runtime.bundle.alert_settings import Rule
from edge_runtime.errors import KithError


def check_rules(rules: Iterable[Rule], sensors: Collection[str]) -> None:
    for rule in rules:
        if rule.sensor and rule.sensor not in sensors:
            raise KithError(f"the rule {rule.name!r} names the sensor {rule.sensor!r}, which the site does not have")
