"""What a sensor is."""

from typing import Literal

import msgspec

from edge_runtime.data.roles import Role
from edge_runtime.data.source import Source

Kind = Literal["measurement", "state", "event", "counter", "category"]
MAX_SENSORS = 10_000


class Sensor(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """All that a bundle knows of one sensor."""

    name: str
    kind: Kind = "measurement"
    unit: str = ""
    place: str = ""
    quantity: str = ""
    role: Role | None = None
    """What it tells of the people in a home."""
    period: float | None = None
    """Seconds between reports. None for a sensor that reports on change."""
    max_age: float | None = None
    """Seconds for which the last value is held. None holds it until the sensor is reported missing."""
    categories: tuple[str, ...] = ()
    """A category's reading is the position of its text here."""
    low: float | None = None
    high: float | None = None
    """The user's limits, in the sensor's unit."""
    lasting: float = 0.0
    """Seconds for which a limit must stay crossed before its alert opens."""
    valid: tuple[float, float] | None = None
    """The lowest and highest number that can be a reading. Any other is a fault of the sensor."""
    missing: tuple[float, ...] = ()
    """The error codes that the user declared. `validity.error_codes` adds the well-known ones."""
    ignored: bool = False
    """It is not read, and the tasks take it for missing. It is listed because the graphs were trained with it."""
    watch_only: bool = False
    """It is recorded and held to its limits, but `anomaly` and `faults` neither judge it nor judge others by it."""
    angle: bool = False
    """Its readings wrap around: in radians if its unit is `rad`, and otherwise in degrees."""
    usual: tuple[float, float, float] | None = None
    """The 1st, 50th and 99th percentile over the training history's time."""
    source: Source | None = None
    """None is the topic `sensors/<name>`."""

    @property
    def is_judged(self) -> bool:
        return not (self.ignored or self.watch_only)

    @property
    def sees_people(self) -> bool:
        """Whether only a person trips it. A machine that runs by itself must never pass for a sign of life."""
        return self.role is not None and self.kind in ("state", "event") and not self.role.is_a_machine
