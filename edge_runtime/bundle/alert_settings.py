"""The `[alerts]` table of site.toml, which travels in the bundle."""

from collections.abc import Sequence
from datetime import time
from typing import Annotated, Literal

import msgspec

from edge_runtime.data.sensors import Sensor
from edge_runtime.data.severity import Severity
from edge_runtime.settings import Section
from edge_runtime.times import Duration


class Rule(Section, frozen=True, kw_only=True, omit_defaults=True):
    """Alerts while a field of a task's results meets a condition or, with no task, while sensors do."""

    name: Annotated[str, msgspec.Meta(min_length=1, max_length=100)]
    task: str = ""
    field: str = "label"
    sensor: str = ""
    """With a task, it picks the results that are about one sensor or name it, or its entry in a field."""
    place: str = ""
    """The rule holds while someone was last seen there."""
    equals: str | bool | None = None
    above: float | None = None
    below: float | None = None
    between: tuple[str, str] | None = None
    """Local times of day, such as ["23:00", "05:00"]."""
    quiet_between: tuple[str, str] | None = None
    """It alerts at the second time of day if nothing has fired since the first."""
    lasting: Duration = Duration(0)
    clear_after: Duration = Duration(60)
    severity: Severity = "warning"
    message: str = ""

    def __post_init__(self) -> None:
        if self.equals is not None and (self.above, self.below) != (None, None):
            raise ValueError("a rule takes `equals`, or else `above` and `below`; make it two rules")
        if self.task:
            self._check_on_task()
        else:
            self._check_on_sensors()
        try:
            self.hours()
        except ValueError:
            key = "quiet_between" if self.quiet_between else "between"
            raise ValueError(f'`{key}` takes two times of day, with no zone, such as ["23:00", "05:00"]') from None

    @property
    def compares(self) -> bool:
        return (self.equals, self.above, self.below) != (None, None, None)

    def hours(self) -> tuple[time, time] | None:
        if (given := self.between or self.quiet_between) is None:
            return None
        start, end = (time.fromisoformat(text.zfill(5)) for text in given)
        if start.tzinfo or end.tzinfo or start == end:
            raise ValueError("the times are local, and must differ")
        return start, end

    def is_beyond(self, value: float) -> bool:
        return (self.above is not None and value > self.above) or (self.below is not None and value < self.below)

    def sensors_in(self, sensors: Sequence[Sensor]) -> list[int]:
        """The positions of those that a rule with no task is about. By default, all that see people."""
        if self.sensor:
            return [index for index, sensor in enumerate(sensors) if sensor.name == self.sensor]
        place = _plain(self.place)
        return [
            index
            for index, sensor in enumerate(sensors)
            if sensor.role and sensor.sees_people
            if not place or place in (_plain(sensor.place), _plain(sensor.role.room))
        ]

    def _check_on_task(self) -> None:
        if not self.compares:
            raise ValueError("a rule needs `equals`, `above` or `below`")
        if self.place or self.quiet_between:
            raise ValueError("`place` and `quiet_between` are for rules on sensors; leave `task` out")
        if self.sensor and self.task == "activity":
            raise ValueError("an activity belongs to no one sensor; leave `sensor` out")

    def _check_on_sensors(self) -> None:
        if not (self.sensor or self.place or self.quiet_between):
            raise ValueError("a rule needs a `task`, a `sensor`, a `place` or `quiet_between`")
        if self.sensor and self.place:
            raise ValueError("a rule takes `sensor` or `place`, and not both")
        if self.field != "label":
            raise ValueError("`field` is a field of a task's results, so it needs a `task`")
        if self.quiet_between and (self.compares or self.between or self.lasting):
            raise ValueError("`quiet_between` is the whole condition; it takes only a `sensor` or a `place`")
        if self.place and self.compares:
            raise ValueError("a place has no value to compare; name a `sensor`")


class AlertSettings(Section, frozen=True, kw_only=True):
    """The site's false-alarm budget and its own rules."""

    false_alarms_per_week: Annotated[float, msgspec.Meta(gt=0)] = 1.0
    """For the whole site. Training sets thresholds to it, and the gateway holds its alerts to it."""
    despite_baseline: tuple[Literal["anomaly", "faults"], ...] = ()
    """Tasks that alert even if they lost to their baseline in training."""
    rules: tuple[Rule, ...] = ()

    def __post_init__(self) -> None:
        if len({rule.name for rule in self.rules}) < len(self.rules):
            raise ValueError("two rules have the same name")


def _plain(place: str) -> str:
    return place.casefold().replace("_", " ").strip()
