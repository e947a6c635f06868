"""Known incidents, and which alerts catch them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from edge_runtime.data.sensors import Sensor
from edge_runtime.errors import KithError
from edge_runtime.teaching.examples import checked_sensor
from edge_runtime.times import DAY, SECOND
from training.config.site import Site
from training.core.alert_review import PastAlert
from training.history.label_files import read_intervals
from training.history.merge import renaming

_EARLIEST_WARNING = DAY
"""Or the incident's own length, if that is more. An alert that opened before that was about something else."""


@dataclass(frozen=True)
class Incident:
    """A time of trouble, with both ends included."""

    start: int
    end: int
    sensors: tuple[str, ...] = ()
    """Empty where it is not known which."""

    def is_caught_by(self, past: PastAlert) -> bool:
        earliest = self.start - max(_EARLIEST_WARNING, self.end - self.start)
        is_named = not self.sensors or not set(self.sensors).isdisjoint(past.alert.sensors)
        return is_named and earliest <= past.opened <= self.end and past.cleared >= self.start


@dataclass(frozen=True)
class Catch:
    """How some alerts did on some incidents."""

    incidents: int
    caught: int
    median_lead_s: float | None
    """From the first catching alert's opening to the incident's start. Negative is late."""
    false_alerts: int
    """Alerts that caught no incident."""


def catch(alerts: Sequence[PastAlert], incidents: Sequence[Incident]) -> Catch:
    """`alerts` are in the order of their opening."""
    leads = []
    true_alerts: set[str] = set()
    for incident in incidents:
        if found := [past for past in alerts if incident.is_caught_by(past)]:
            leads.append((incident.start - found[0].opened) / SECOND)
            true_alerts |= {past.alert.id for past in found}
    return Catch(len(incidents), len(leads), median(leads) if leads else None, len(alerts) - len(true_alerts))


def within(incidents: Sequence[Incident], start: int, end: int) -> list[Incident]:
    return [incident for incident in incidents if incident.end >= start and incident.start <= end]


def read_incidents(path: Path, site: Site, sensors: Sequence[Sensor]) -> list[Incident]:
    """The rows of `start,end[,sensor]`. A sensor may go by its name in the history."""
    rows = read_intervals(path, site, ())
    names = renaming((row.sensor for row in rows), site, (sensor.name for sensor in sensors))
    try:
        named = [checked_sensor(names[row.sensor], sensors) for row in rows]
    except KithError as error:
        raise KithError(f"{path}: {error}") from None
    return [Incident(row.start, row.end, (name,) if name else ()) for row, name in zip(rows, named, strict=True)]
