"""Which conditions have one cause, and how urgent each is.

In doubt they are kept apart: a second alert costs less than a cause that nobody hears of.
"""

from collections.abc import Sequence

from edge_runtime.alerts.condition import Condition
from edge_runtime.alerts.state import Incident
from edge_runtime.data.severity import Severity, rank
from edge_runtime.tasks.results import Concern
from edge_runtime.times import to_instant

_BY_CLARITY = ("faults", "anomaly", "forecast", "limit")
"""The sources that judge what a sensor reads. Of two that are as urgent, the later one has the clearer words."""


def urgency(severity: Severity, source: str) -> int:
    """A limit that the user set outranks whatever a model found."""
    return rank(severity) + (source == "limit")


def leader(members: Sequence[Condition]) -> Condition:
    """The condition that speaks for an incident: of those that still hold, the most urgent and then the clearest."""

    def standing(condition: Condition) -> tuple[bool, int, int]:
        concern = condition.concern
        clarity = _BY_CLARITY.index(concern.source) if concern.source in _BY_CLARITY else 0
        return condition.ended is None, urgency(concern.severity, concern.source), clarity

    return max(members, key=standing)


def is_about_readings(concern: Concern) -> bool:
    """Silence, error codes, rules and care each say something of their own, whatever else is open."""
    return concern.source in _BY_CLARITY and bool(concern.sensors) and not concern.key.endswith("/invalid")


def share_a_cause(incident: Incident, members: Sequence[Condition], condition: Condition) -> bool:
    """Whether another task has found the same thing on the same sensor."""
    concern = condition.concern
    if not (is_about_readings(concern) and is_about_readings(members[0].concern)):
        return False
    if not any(concern.sensors[0] in member.concern.sensors for member in members):
        return False
    is_known = bool(concern.diagnosis) and any(member.concern.diagnosis for member in members)
    if incident.alert.settled and condition.began > to_instant(incident.alert.settled) and not is_known:
        return False
    if concern.source != "faults" and any(member.concern.source == concern.source for member in members):
        return False  # the task itself has told the two apart
    brings_other_sensors = not set(concern.sensors) <= set(incident.alert.sensors)
    return not brings_other_sensors or condition.began <= to_instant(incident.alert.time)
