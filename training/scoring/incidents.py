"""Known incidents, and which alerts catch them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, median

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
_SHIFTS = 12


@dataclass(frozen=True)
class KnownIncident:
    """A time of trouble, with both ends included."""

    start: int
    end: int
    sensors: tuple[str, ...] = ()
    """Empty where it is not known which."""

    def is_caught_by(self, past: PastAlert) -> bool:
        # A sensor that fell silent beforehand gave no warning.
        warning = 0 if past.alert.source == "silent" else max(_EARLIEST_WARNING, self.end - self.start)
        is_timely = self.start - warning <= past.opened <= self.end and past.cleared >= self.start
        return is_timely and (not self.sensors or not set(self.sensors).isdisjoint(past.alert.sensors))


@dataclass(frozen=True)
class Catch:
    """How some alerts did on some incidents."""

    incidents: int
    caught: int
    median_lead_s: float | None
    """From the first catching alert's opening to the incident's start. Negative is late."""
    false_alerts: int
    """Alerts that caught no incident."""
    by_chance: float
    """How many the same alerts catch, on average, with the incidents moved to other times."""


def catch(alerts: Sequence[PastAlert], incidents: Sequence[KnownIncident], start: int, end: int) -> Catch:
    """`alerts` are in the order of their opening. `start` and `end` are of the time scored."""
    leads = []
    true_alerts: set[str] = set()
    for incident in incidents:
        if found := [past for past in alerts if incident.is_caught_by(past)]:
            leads.append((incident.start - found[0].opened) / SECOND)
            true_alerts |= {past.alert.id for past in found}
    shifts = [(end - start) * part // _SHIFTS for part in range(1, _SHIFTS)]
    by_chance = fmean(count_caught(alerts, [_moved(each, by, start, end) for each in incidents]) for by in shifts)
    return Catch(
        len(incidents), len(leads), median(leads) if leads else None, len(alerts) - len(true_alerts), by_chance
    )


def count_caught(alerts: Sequence[PastAlert], incidents: Sequence[KnownIncident]) -> int:
    return sum(any(map(incident.is_caught_by, alerts)) for incident in incidents)


def _moved(incident: KnownIncident, by: int, start: int, end: int) -> KnownIncident:
    """What passes the end comes round to the start."""
    first = start + (incident.start + by - start) % max(1, end - start)
    return KnownIncident(first, first + incident.end - incident.start, incident.sensors)


def within(incidents: Sequence[KnownIncident], start: int, end: int) -> list[KnownIncident]:
    return [incident for incident in incidents if incident.end >= start and incident.start <= end]


def read_incidents(path: Path, site: Site, sensors: Sequence[Sensor]) -> list[KnownIncident]:
    """The rows of `start,end[,sensor]`. A sensor may go by its name in the history."""
    rows = read_intervals(path, site, ())
    names = renaming((row.sensor for row in rows), site, (sensor.name for sensor in sensors))
    try:
        named = [checked_sensor(names[row.sensor], sensors) for row in rows]
    except KithError as error:
        raise KithError(f"{path}: {error}") from None
    return [KnownIncident(row.start, row.end, (name,) if name else ()) for row, name in zip(rows, named, strict=True)]
