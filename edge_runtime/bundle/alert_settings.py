"""The `[alerts]` table of site.toml, which travels in the bundle."""

from datetime import time
from typing import Annotated

import msgspec

from edge_runtime.data.severity import Severity
from edge_runtime.settings import Section
from edge_runtime.times import Duration


class Rule(Section, frozen=True, kw_only=True, omit_defaults=True):
    """Alerts while a field of a task's results meets a condition."""

    name: Annotated[str, msgspec.Meta(min_length=1, max_length=100)]
    task: str
    field: str = "label"
    sensor: str = ""
    """Picks the results that are about one sensor or name it, or its entry in a field such as `values`."""
    equals: str | bool | None = None
    above: float | None = None
    below: float | None = None
    between: tuple[str, str] | None = None
    """Local times of day, such as ["23:00", "05:00"]."""
    lasting: Duration = Duration(0)
    clear_after: Duration = Duration(60)
    severity: Severity = "warning"
    message: str = ""

    def __post_init__(self) -> None:
        if self.equals is None and self.above is None and self.below is None:
            raise ValueError("a rule needs `equals`, `above` or `below`")
        if self.equals is not None and (self.above, self.below) != (None, None):
            raise ValueError("a rule takes `equals`, or else `above` and `below`; make it two rules")
        if self.sensor and self.task == "activity":
            raise ValueError("an activity belongs to no one sensor; leave `sensor` out")
        try:
            self.hours()
        except ValueError:
            raise ValueError('`between` takes two times of day, with no zone, such as ["23:00", "05:00"]') from None

    def hours(self) -> tuple[time, time] | None:
        if self.between is None:
            return None
        start, end = (time.fromisoformat(text.zfill(5)) for text in self.between)
        if start.tzinfo or end.tzinfo or start == end:
            raise ValueError("the times are local, and must differ")
        return start, end


class AlertSettings(Section, frozen=True, kw_only=True):
    false_alarms_per_week: Annotated[float, msgspec.Meta(gt=0)] = 1.0
    """For the whole site. Training sets thresholds to it."""
    rules: tuple[Rule, ...] = ()

    def __post_init__(self) -> None:
        if len({rule.name for rule in self.rules}) < len(self.rules):
            raise ValueError("two rules have the same name")
