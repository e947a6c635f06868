"""Places and spans as a relative would say them."""

from edge_runtime.data.roles import EXITS
from edge_runtime.data.sensors import Sensor

_MINUTES_UP_TO = 120
_HOURS_UP_TO = 48


def place_of(sensor: Sensor) -> str:
    """Such as `bathroom` or `front door`. A room of no known use keeps the name that its owner gave it."""
    role = sensor.role
    if role is None:
        return sensor.place
    return (role.thing if role.thing in EXITS else role.room).replace("_", " ") or sensor.place or "home"


def span_of(minutes: float) -> str:
    if minutes < _MINUTES_UP_TO:
        return f"{max(5, 5 * round(minutes / 5))} minutes"
    return f"{round(minutes / 30) / 2:g} hours" if minutes < 60 * _HOURS_UP_TO else f"{round(minutes / 1440)} days"
