"""Sensors that go silent together share one alert. These rules say when they do, and when that is news."""

from collections.abc import Sequence

from edge_runtime.alerts.state import Episode
from edge_runtime.tasks.results import Concern
from edge_runtime.times import SECOND

_NAMED_IN_A_SENTENCE = 3
_AT_ONCE = 5 * SECOND


def shared_span(episode: Episode, concern: Concern) -> tuple[int, int] | None:
    """When one outage can have silenced both the episode's sensors and the concern's."""
    if not (episode.outage and concern.outage):
        return None
    first, last = max(concern.outage[0], episode.outage[0]), min(concern.outage[1], episode.outage[1])
    return (first, last) if first <= last else None


def joining_is_news(episode: Episode, members: Sequence[Concern], joining: Concern) -> bool:
    """Whoever has put an alert aside must hear of a further sensor. So must all, while one cause is only a guess."""
    if episode.alert.acknowledged or episode.alert.snoozed_until:
        return True
    assert episode.outage and joining.outage
    is_a_guess = any(concern.outage_is_vague for concern in (*members, joining))
    went_apart = abs(joining.outage[0] - episode.outage[0]) > _AT_ONCE
    return is_a_guess and went_apart and len(members) < _NAMED_IN_A_SENTENCE


def describe(members: Sequence[Concern]) -> dict[str, object]:
    """The `sensors` and `message` of their alert."""
    names = tuple(name for concern in members for name in concern.sensors)
    more = len(names) - _NAMED_IN_A_SENTENCE
    listed = ", ".join(names[:_NAMED_IN_A_SENTENCE]) + (f" and {more} more" if more > 0 else "")
    together = f"{len(names)} sensors went silent together ({listed}); check their bridge or network."
    return {"sensors": names, "message": together if len(names) > 1 else members[0].message}
