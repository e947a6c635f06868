"""From what a user asked to teach, to an example with the readings that go with it."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from edge_runtime.alerts.alert import Alert
from edge_runtime.bundle.manifest import Manifest
from edge_runtime.data.history import History
from edge_runtime.data.readings import NO_READINGS, REPORTED
from edge_runtime.errors import KithError
from edge_runtime.storage.recording import Recording
from edge_runtime.teaching.examples import Example, checked_label, checked_sensor, example_id, task_for
from edge_runtime.teaching.messages import LATEST, Teach
from edge_runtime.times import MINUTE, iso, micros, to_instant, zone

MAX_INTERVAL_READINGS = 2_000_000
"""An hour of 500 sensors that each report once a second."""
_MOST_EARLIER_READINGS = 250_000
_RECENT_STEPS = {"faults": 48, "anomaly": 12}
_RECENT_ACTIVITY = 5 * MINUTE
_WHY_NOT = {
    "faults": "a word about one sensor needs it",
    "anomaly": "`normal` with no sensor needs it; name a sensor if this is about a fault",
    "activity": "a label with no sensor is an activity; name a sensor if this is a fault",
}


def routed(label: str, sensor: str, manifest: Manifest, known: Sequence[str]) -> tuple[str, str, str]:
    """The task, and the label and sensor as they are kept. A label in `known` keeps its spelling."""
    label, sensor = checked_label(label), checked_sensor(sensor, manifest.sensors)
    label = next((each for each in known if each.casefold() == label.casefold()), label)
    if (task := task_for(label, sensor)) not in manifest.tasks:
        raise KithError(f"the bundle has no task {task}: {_WHY_NOT[task]}")
    return task, label, sensor


def asked_for(request: Teach, manifest: Manifest, now: int, alerts: Sequence[Alert], known: Sequence[str]) -> Example:
    """The example, still with no readings. `alerts` are the recent ones that can be taught from, oldest first."""
    start, end = (_instant(moment, manifest.timezone) for moment in (request.start, request.end))
    sensor = request.sensor
    if sum((start is not None, request.seconds is not None, bool(request.alert))) > 1:
        raise KithError("give only one of a start, a length and an alert")
    if request.alert:
        alert = _alert(request.alert, alerts)
        sensor = sensor or (alert.sensors[0] if alert.source == "faults" else "")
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
    start, end = max(start, 0), min(end, now)
    nothing = History(manifest.sensors, NO_READINGS)
    return Example(example_id(label, sensor, start, end), task, label, start, end, sensor, nothing)


def with_context(example: Example, recording: Recording, lookback: float) -> Example:
    """Reads the interval, and `lookback` seconds before it, or on a very busy site as much of that as is reasonable."""
    begin, inside, earlier = example.start - micros(lookback), 0, []
    for chunk in recording.chunks(begin, example.end):
        time = chunk.readings.time
        if (inside := inside + int((time >= example.start).sum())) > MAX_INTERVAL_READINGS:
            raise KithError(f"the interval holds more than {MAX_INTERVAL_READINGS:,} readings; choose a shorter one")
        if len(before := time[time < example.start]):
            earlier.append((int(before.min()), len(before)))
    room = _MOST_EARLIER_READINGS
    for first, count in sorted(earlier, reverse=True):
        if (room := room - count) < 0:
            begin = first
            break
    example = replace(example, context=recording.read(begin, example.end, example.context.sensors))
    check_has_readings(example, recording.span())
    return example


def check_has_readings(example: Example, span: tuple[int, int] | None) -> None:
    """`span` is the first and last instant of all that there is."""
    readings = example.context.between(example.start, example.end).readings
    # Sleeping is an activity in which nothing fires, so there the readings before the interval may be enough.
    if (readings.origin == REPORTED).any() or (example.task == "activity" and span and span[0] <= example.end):
        return
    there = f"the readings run from {iso(span[0])} to {iso(span[1])}" if span else "nothing has been recorded yet"
    raise KithError(f"there are no readings from {iso(example.start)} to {iso(example.end)}; {there}")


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
    return max(matching, key=lambda alert: (alert.state == "open", alert.time))
