"""Teaching from the console, and showing what was taught."""

from datetime import datetime

from edge_runtime.errors import KithError
from edge_runtime.teaching.examples import checked_label, task_for
from edge_runtime.teaching.messages import Lesson, Teach
from edge_runtime.times import DAY, to_instant, zone
from training.console.gaps import gaps_in
from training.console.json_forms import Json, cleared_alerts, with_ms
from training.console.live_site import LiveSite
from training.core.holes import outside
from training.remote import teaching

_ALERTS_SOUGHT_FOR = 366 * DAY
_LEAST_SHARE_HEARD = 0.5


def teach(site: LiveSite, gateway: str, request: Teach) -> Lesson:
    if request.start and request.end:
        timezone = site.known(gateway).status.timezone
        start, end = (_instant(moment, timezone) for moment in (request.start, request.end))
        if start == end:
            raise KithError("the start and the end are the same; choose a stretch of time")
        if (
            0 < end - start <= _ALERTS_SOUGHT_FOR
            and task_for(checked_label(request.label), request.sensor) == "activity"
        ):
            _refuse_a_gap(site, gateway, start, end)
    client = site.reachable(gateway)
    try:
        return teaching.teach(client, gateway, request)
    finally:
        site.last_seen(gateway).forget_lessons()


def undo(site: LiveSite, gateway: str, example: str) -> Lesson:
    client = site.reachable(gateway)
    try:
        return teaching.undo(client, gateway, example)
    finally:
        site.last_seen(gateway).forget_lessons()


def lessons(site: LiveSite, gateway: str) -> list[Json]:
    """In the order taught. One that began with an alert has that alert's `message`, and its `sensors`."""
    remote = site.remote(gateway)
    taught = remote.lessons(site.known(gateway).fields.get("examples"))
    alerts = {}
    if taught:
        heard = site.overheard.of(gateway)
        past = cleared_alerts(heard, remote.journal(_ALERTS_SOUGHT_FOR, None))
        alerts = {alert.start: alert for alert in (*past, *heard.open_alerts.values())}
    shown = []
    for lesson in taught:
        alert = alerts.get(lesson.start)
        sensors = [lesson.sensor, *lesson.others] if lesson.sensor else list(alert.sensors if alert else ())
        shown.append(with_ms(lesson) | {"sensors": sensors, "message": alert.message if alert else ""})
    return shown


def lessons_between(site: LiveSite, gateway: str, start: int, end: int) -> list[Json]:
    return [each for each in lessons(site, gateway) if 1000 * each["start"] <= end and 1000 * each["end"] >= start]


def _refuse_a_gap(site: LiveSite, gateway: str, start: int, end: int) -> None:
    remote = site.remote(gateway)
    end = min(end, remote.glance()[1].now)
    if not 0 < start < end:  # the gateway says why
        return
    heard = outside((start, end), gaps_in(remote.window(2 * (end - start), end), end))
    if sum(stop - first for first, stop in heard) < _LEAST_SHARE_HEARD * (end - start):
        raise KithError("most of that time has no readings, so there is nothing to learn from")


def _instant(moment: datetime, timezone: str) -> int:
    return to_instant(moment if moment.tzinfo else moment.replace(tzinfo=zone(timezone)))
