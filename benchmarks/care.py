"""The table of docs/methods/care.md: false alerts on real days, and the wait for an alert after simulated trouble.

Trouble is simulated on each test day in turn, by cutting off the events that followed. The labels only place it.
"""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

import numpy as np

from benchmarks.homes import load, run_tables, site
from benchmarks.timing import row
from edge_runtime.alerts.policy import AlertPolicy
from edge_runtime.bundle.bundle import Bundle
from edge_runtime.data.history import History
from edge_runtime.data.readings import Readings
from edge_runtime.engine.engine import Engine
from edge_runtime.times import DAY, HOUR, MINUTE, SECOND, WEEK, to_instant
from training.core.alert_review import AlertLog
from training.core.job import Job
from training.history.labels import Labels
from training.tasks.care.train import train

STRETCHES = (
    ("named_home2", "2009-07-24", 10, 19),
    ("named_home2", "2009-09-01", 10, 16),
    ("named_kasteren_a", "2008-02-25", 10, 15),
    ("named_kasteren_b", "2009-07-24", 7, 7),
    ("named_kasteren_c", "2008-11-20", 10, 8),
    ("named_aras_a", "2000-01-01", 10, 20),
)
"""The home, the first day, and the days of training and of testing. Each was recorded without a long hole."""
_LONGEST_WAIT = 12 * HOUR


def opened(bundle: Bundle, readings: Readings, until: int) -> list[int]:
    log = AlertLog(AlertPolicy(""))
    out = Engine(bundle).feed(readings, until, wanted_from=until)
    log.take(out.concerns, out.now, out.contacts)
    return [past.opened for past in log.alerts if past.alert.severity != "info"]


def troubles(labels: Labels, day: int) -> Iterator[tuple[str, int, int]]:
    """The kind, when the events stop, and when the wait starts."""
    spans = labels.spans()
    by_day = [span for span in spans if day + 9 * HOUR <= span[0] <= day + 19 * HOUR and span[1] - span[0] > MINUTE]
    if spells := [start for start, _, label in by_day if label in ("bathroom", "cooking")]:
        yield "fall", spells[0] + 45 * SECOND, spells[0] + 45 * SECOND
    night = day + 3 * HOUR
    sleeps = [span for span in spans if span[2] == "sleeping" and span[1] > night and span[0] < day + 9 * HOUR]
    if sleeps and sleeps[0][0] <= night:
        yield "not up", night, sleeps[-1][1]
        yield "night exit", night, night


def cut_off(history: History, kind: str, stop: int) -> Readings:
    """The motion sensors that were on go off, and in a night exit the front door opens and shuts."""
    readings = history.between(history.start, stop).readings
    names = [sensor.name for sensor in history.sensors]
    held = np.zeros(len(names))
    held[readings.sensor] = readings.value
    last = [(sensor, 0) for sensor in np.flatnonzero(held) if "motion" in names[sensor]]
    if kind == "night exit":
        door = names.index("hall/front_door")
        last += [(door, 1 - held[door]), (door, held[door])]
    times = stop + 5 * SECOND * np.arange(1, len(last) + 1)
    return Readings.joined([readings, Readings.of(times, [each for each, _ in last], [value for _, value in last])])


def alerts(data: Path) -> None:
    for home, first, training_days, test_days in STRETCHES:
        history, labels = load(data / home)
        start = to_instant(datetime.fromisoformat(f"{first}T00:00Z"))
        cut = start + training_days * DAY
        job = Job(site(), history.between(start, cut), 60.0)
        bundle = job.bundle({"care": train(job)})
        later = history.between(cut - DAY, cut + test_days * DAY)
        false_alerts = sum(time >= cut for time in opened(bundle, later.readings, later.end))
        waits: dict[str, list[float]] = {"fall": [], "not up": [], "night exit": []}
        for day in range(cut, later.end - DAY, DAY):
            for kind, stop, since in troubles(labels, day):
                times = opened(bundle, cut_off(later, kind, stop), since + _LONGEST_WAIT)
                waits[kind].append(min([time - since for time in times if time >= stop], default=_LONGEST_WAIT) / HOUR)
        medians = (
            f"{np.median(each):.1f} h ({sum(wait < 12 for wait in each)} of {len(each)})" for each in waits.values()
        )
        row(
            home, first, f"{false_alerts * WEEK / (later.end - cut):.1f} ({false_alerts} in {test_days} days)", *medians
        )


if __name__ == "__main__":
    run_tables(__doc__, alerts)
