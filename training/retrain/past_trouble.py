"""The times that a round must not learn as normal: the gateway's alerts and taught faults, less what was excused."""

from collections.abc import Sequence

import msgspec

from edge_runtime.agent.viewing.messages import AskJournal, Journal
from edge_runtime.alerts.alert import Alert
from edge_runtime.errors import KithError
from edge_runtime.tasks.care.spec import ABOUT_THE_RESIDENT
from edge_runtime.teaching.examples import NORMAL
from edge_runtime.teaching.messages import Lesson
from edge_runtime.times import NEVER, to_instant
from training.remote.alerts import open_alerts
from training.remote.gateways import Gateways
from training.retrain.folder import RoundFolder
from training.scoring.incidents import KnownIncident

_NOT_ABOUT_VALUES = ("silent", "gateway", "rule")
"""A silent sensor is missing anyway, and a rule tells of what may well be ordinary, such as an open door."""
_CARE_KEYS = {f"care/{kind}" for kind in ABOUT_THE_RESIDENT}
_MOST_KEPT = 20_000


def fetch_alerts(gateways: Gateways, gateway: str, folder: RoundFolder) -> list[Alert]:
    """The open ones, and all that have cleared. The folder remembers those for longer than the gateway does."""
    still_open = [alert for _, alert in open_alerts(gateways.broker, gateway)]  # first: one may clear meanwhile
    cleared = {alert.id: alert for alert in folder.read("alerts.json", list[Alert]) or ()}
    end = NEVER // 2
    while new := [alert for alert in _cleared_until(gateways, gateway, end) if alert.id not in cleared]:
        cleared |= {alert.id: alert for alert in new}
        end = min(to_instant(alert.time) for alert in new)
    kept = sorted(cleared.values(), key=lambda alert: alert.time)[-_MOST_KEPT:]
    folder.write("alerts.json", kept)
    return kept + [alert for alert in still_open if alert.id not in cleared]


def unexcused(alerts: Sequence[Alert], lessons: Sequence[Lesson]) -> list[KnownIncident]:
    """An incident for each alert, about those of its sensors that nobody called normal at that time."""
    normal = [_incident(lesson) for lesson in lessons if lesson.label == NORMAL]
    incidents = []
    for alert in alerts:
        if alert.source in _NOT_ABOUT_VALUES or alert.severity == "info" or alert.accepted:
            continue
        start = to_instant(alert.start)
        end = to_instant(alert.time) if alert.state == "cleared" else NEVER
        excuses = [each for each in normal if each.start <= end and each.end >= start]
        excused = {name for each in excuses for name in each.sensors or alert.sensors}
        if alert.key in _CARE_KEYS:
            incidents.append(KnownIncident(start, end))  # of every sensor that shows the resident
        elif sensors := tuple(name for name in alert.sensors if name not in excused):
            incidents.append(KnownIncident(start, end, sensors))
    return incidents


def taught_faults(lessons: Sequence[Lesson]) -> list[KnownIncident]:
    """A person has confirmed these, so a new bundle must catch them as well as the running one does."""
    return [_incident(lesson) for lesson in lessons if lesson.task == "faults" and lesson.label != NORMAL]


def _incident(lesson: Lesson) -> KnownIncident:
    sensors = (lesson.sensor, *lesson.others) if lesson.sensor else ()
    return KnownIncident(to_instant(lesson.start), to_instant(lesson.end), sensors)


def _cleared_until(gateways: Gateways, gateway: str, end: int) -> list[Alert]:
    reply = gateways.command(gateway, "journal", AskJournal(start=0, end=end))
    try:
        return msgspec.msgpack.decode(reply, type=Journal).cleared
    except (ValueError, TypeError) as error:
        raise KithError(f"the gateway's journal cannot be read ({error})") from None
