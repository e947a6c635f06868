"""From what a user asked to teach, to an example's task, label and interval."""

from collections.abc import Sequence
from datetime import datetime

from edge_runtime.alerts.alert import Alert
from edge_runtime.bundle.manifest import Manifest
from edge_runtime.data.history import History
from edge_runtime.data.readings import NO_READINGS
from edge_runtime.errors import KithError
from edge_runtime.teaching.examples import NORMAL, Example, example_id, routed
from edge_runtime.teaching.messages import LATEST, Teach
from edge_runtime.times import MINUTE, iso, micros, to_instant, zone

_RECENT_STEPS = {"faults": 48, "anomaly": 12}
_RECENT_ACTIVITY = 5 * MINUTE


def asked_for(request: Teach, manifest: Manifest, now: int, alerts: Sequence[Alert], known: Sequence[str]) -> Example:
    """The example, still with no readings. `alerts` are the recent ones that can be taught from, oldest first."""
    start, end = (_instant(moment, manifest.timezone) for moment in (request.start, request.end))
    sensor = request.sensor
    others: list[str] = []
    if sum((start is not None, request.seconds is not None, bool(request.alert))) > 1:
        raise KithError("give only one of a start, a length and an alert")
    if request.alert:
        alert = _alert(request.alert, alerts)
        named = [name for name in alert.sensors if any(each.name == name for each in manifest.sensors)]
        if named and not sensor:
            sensor, *others = named
        start = to_instant(alert.start)
        end = to_instant(alert.time) if end is None and alert.state == "cleared" else end
    task, label, sensor = routed(request.label, sensor, manifest, known)
    if start is not None and end is not None and end < start:
        raise KithError(f"the end {iso(end)} is before the start {iso(start)}; swap them")
    end = now if end is None else end
    if start is None:
        recent = micros(_RECENT_STEPS[task] * manifest.step) if task in _RECENT_STEPS else _RECENT_ACTIVITY
        start = end - (micros(request.seconds) if request.seconds else recent)
    if start > now:
        raise KithError(f"the interval starts at {iso(start)}, and the gateway's time is only {iso(now)}")
    start = max(start, 0)
    end = min(end, now)
    nothing = History(manifest.sensors, NO_READINGS)
    also = tuple(others) if label == NORMAL else ()
    return Example(example_id(label, sensor, start, end, also), task, label, start, end, sensor, nothing, also)


def _instant(moment: datetime | None, timezone: str) -> int | None:
    if moment is None:
        return None
    if not 1970 < moment.year < 9000:
        raise KithError(f"{moment.isoformat()} is no time that a gateway can have recorded")
    return to_instant(moment if moment.tzinfo else moment.replace(tzinfo=zone(timezone)))


def _alert(wanted: str, alerts: Sequence[Alert]) -> Alert:
    matching = [alert for alert in alerts if wanted in (alert.id, LATEST)]
    if not matching:
        which = "" if wanted == LATEST else f" {wanted[:40]!r}"
        raise KithError(f"there is no recent anomaly or fault alert{which}; give a start and an end instead")
    return max(matching, key=lambda alert: (alert.state == "open" and not alert.settled, alert.time))
