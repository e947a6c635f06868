"""Tells the alert policy when sensors cannot be heard, and when each has reported again."""

from collections import deque
from collections.abc import Sequence

from edge_runtime.data.readings import LATE, RECONNECTED, REPORTED, RESUMED, UNHEARD
from edge_runtime.data.sensors import Sensor
from edge_runtime.stream.stream import Batch
from edge_runtime.tasks.results import Contact, Output
from edge_runtime.times import NEVER

_SPANS_KEPT = 10_000


class ContactWatch:
    """Also remembers the recent spans in which most of the site was unheard."""

    def __init__(self, sensors: Sequence[Sensor]) -> None:
        self._names = [sensor.name for sensor in sensors]
        self._speaks_by_silence = [
            sensor.kind == "event" or (sensor.kind == "counter" and not sensor.period) for sensor in sensors
        ]
        """For these, no report while the gateway is listening is itself a reading: nothing happened."""
        self._unheard_count = 0
        self._unreported: set[int] = set()
        self.unheard_spans: deque[tuple[int, int]] = deque(maxlen=_SPANS_KEPT)

    def on_readings(self, batch: Batch, out: Output) -> None:
        readings = batch.readings
        if not batch.hearing and (not self._unreported or self._unreported.isdisjoint(readings.sensor.tolist())):
            return
        changes = {change.row: change for change in batch.hearing}
        columns = readings.time.tolist(), readings.sensor.tolist(), readings.value.tolist(), readings.origin.tolist()
        for row, (time, sensor, value, origin) in enumerate(zip(*columns, strict=True)):
            if change := changes.get(row):
                self._count(change.time, -len(change.sensors) if change.heard else len(change.sensors))
                names = tuple(self._names[index] for index in change.sensors)
                out.contacts.append(Contact(time, "back" if change.heard else "lost", names, self._site_is_heard))
            if origin == UNHEARD:
                self._unreported.add(sensor)
            elif sensor in self._unreported and self._is_a_report(sensor, value, origin):
                self._unreported.remove(sensor)
                out.contacts.append(Contact(time, "reported", (self._names[sensor],), self._site_is_heard))

    def site_was_unheard(self, time: int, reaching_back: int) -> bool:
        """Whether the site was unheard at `time`, or for longer than `reaching_back` until less than that ago."""
        return any(
            start < time < end + reaching_back and end - start > reaching_back for start, end in self.unheard_spans
        )

    def forget_before(self, time: int) -> None:
        while self.unheard_spans and self.unheard_spans[0][1] < time:
            self.unheard_spans.popleft()

    @property
    def _site_is_heard(self) -> bool:
        return 2 * self._unheard_count <= len(self._names)

    def _count(self, time: int, more_unheard: int) -> None:
        was_heard = self._site_is_heard
        self._unheard_count += more_unheard
        if was_heard and not self._site_is_heard:
            self.unheard_spans.append((time, NEVER))
        elif self._site_is_heard and not was_heard:
            self.unheard_spans[-1] = self.unheard_spans[-1][0], time

    def _is_a_report(self, sensor: int, value: float, origin: int) -> bool:
        if origin in (RESUMED, RECONNECTED):
            return self._speaks_by_silence[sensor]
        return origin in (REPORTED, LATE) and value == value
