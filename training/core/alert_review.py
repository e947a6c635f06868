"""The alerts that a history would have raised, by a bundle or by fixed limits."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from msgspec.structs import asdict, replace

from edge_runtime.alerts.alert import Alert
from edge_runtime.alerts.policy import AlertPolicy
from edge_runtime.alerts.state import Whole
from edge_runtime.data.sensors import Sensor
from edge_runtime.tasks.results import Concern, Contact, Edges
from edge_runtime.times import NEVER, micros, to_instant
from training.core.job import Job

_LIMIT_MARGIN = 0.25
"""A sensor with no limits of the user's gets its usual range, widened on each side by this share of it."""
_LIMIT_CLEARS_AFTER_STEPS = 10


@dataclass
class PastAlert:
    """One alert's whole life."""

    alert: Alert
    """In its last announced words, with its highest severity and all the sources and sensors that it named."""
    opened: int
    cleared: int = NEVER
    settled: int = NEVER
    """When it last settled, unless it was announced again after that."""


class AlertLog:
    """Feeds concerns to the gateway's own policy, and keeps the life of each alert."""

    def __init__(self, policy: AlertPolicy) -> None:
        self._policy = policy
        self._by_id: dict[str, PastAlert] = {}

    @property
    def alerts(self) -> list[PastAlert]:
        return sorted(self._by_id.values(), key=lambda past: past.opened)

    def take(self, concerns: Iterable[Concern], now: int, contacts: Iterable[Contact] = ()) -> None:
        for change in self._policy.feed(concerns, now, contacts):
            alert = change.alert
            past = self._by_id.setdefault(alert.id, PastAlert(alert, to_instant(alert.time)))
            so_far = Whole.of(alert, Whole.of(past.alert, None))
            has_widened = len(alert.sensors) > len(past.alert.sensors) and alert.sources[0] == past.alert.source
            if alert.state == "cleared":
                past.cleared = to_instant(alert.time)
            elif change.is_news or has_widened:
                past.alert = alert
            past.alert = replace(past.alert, **asdict(so_far))
            past.settled = to_instant(alert.settled) if alert.settled else NEVER


def fixed_limit_alerts(job: Job, since: int) -> list[PastAlert]:
    """The baseline: an alert while a measurement is outside fixed limits."""
    steps = job.steps
    sensors = job.history.sensors
    log = AlertLog(AlertPolicy(""))
    low, high = np.array([_limits(sensor) for sensor in sensors]).T
    outside = (steps.value < low) | (steps.value > high)
    concerns = [
        Concern(
            key=f"limit/{sensors[column].name}",
            time=int(steps.time[row]),
            active=bool(outside[row, column]),
            sensors=(sensors[column].name,),
            clear_after=micros(_LIMIT_CLEARS_AFTER_STEPS * job.step),
        )
        for row, column in Edges(len(sensors)).find(outside)
    ]
    log.take(concerns, job.history.end)
    return [past for past in log.alerts if past.opened >= since]


def _limits(sensor: Sensor) -> tuple[float, float]:
    low = -np.inf
    high = np.inf
    if sensor.kind == "measurement" and sensor.usual:
        margin = _LIMIT_MARGIN * (sensor.usual[2] - sensor.usual[0])
        low = sensor.usual[0] - margin
        high = sensor.usual[2] + margin
    return low if sensor.low is None else sensor.low, high if sensor.high is None else sensor.high
