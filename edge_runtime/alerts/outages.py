"""Sensors that go silent together share one alert. These rules say when they do, and when that is news."""

from collections.abc import Sequence

from edge_runtime.alerts.state import Incident
from edge_runtime.tasks.results import Concern
from edge_runtime.times import SECOND

NAMED_IN_A_SENTENCE = 3
_AT_ONCE = 5 * SECOND


def shared_span(incident: Incident, concern: Concern) -> tuple[int, int] | None:
    """When one outage can have silenced both the incident's sensors and the concern's."""
    if not (incident.outage and concern.outage):
        return None
    first = max(concern.outage[0], incident.outage[0])
    last = min(concern.outage[1], incident.outage[1])
    return (first, last) if first <= last else None


def joining_is_news(incident: Incident, members: Sequence[Concern], joining: Concern) -> bool:
    """Whoever has put an alert aside must hear of a further sensor. So must all, while one cause is only a guess."""
    if incident.alert.acknowledged or incident.alert.snoozed_until:
        return True
    assert incident.outage and joining.outage
    is_a_guess = any(concern.outage_is_vague for concern in (*members, joining))
    went_apart = abs(joining.outage[0] - incident.outage[0]) > _AT_ONCE
    return is_a_guess and went_apart and len(members) < NAMED_IN_A_SENTENCE


def in_words(members: Sequence[Concern]) -> str:
    """For more than one silent sensor."""
    names = [name for concern in members[:NAMED_IN_A_SENTENCE] for name in concern.sensors]
    more = len(members) - len(names)
    listed = ", ".join(names) + (f" and {more} more" if more > 0 else "")
    return f"{len(members)} sensors went silent together ({listed}); check their bridge or network."
