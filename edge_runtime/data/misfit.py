"""Whether a sensor's live values are the thing that its history was: not inverted, and in the same unit.

It looks at a bundle's first days only. A sensor that fitted and then strays is the tasks' business.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge_runtime.data.sensors import Sensor
from edge_runtime.data.units import conversion

PROBATION_S = 3 * 86400.0
_NEVER_FITTED_S = 600.0
_FAR_S = 300.0
_MARGIN = 0.25
"""Of the usual range, on each side."""
_FAR = 30
_FACTORS = (1000, 100, 10, 60, 3600, 1e6)


class _Evidence(NamedTuple):
    """What one sensor's live values have come to. A `MisfitWatch` keeps these as the rows of one array."""

    seconds: float
    seconds_inside: float
    """Of its usual range, and not at zero."""
    seconds_outside: float
    sum_outside: float
    """Of the values times their seconds, as the other sums are."""
    seconds_far: float
    sum_far: float
    highest: float
    sum_all: float
    changes: float


class Conversion(NamedTuple):
    """A `scale` and an `offset` to suggest for a sensor's source."""

    scale: float
    offset: float = 0.0
    meaning: str = ""

    def __str__(self) -> str:
        keys = f"scale = {self.scale:.6g}" + (f", offset = {self.offset:.6g}" if self.offset else "")
        return f"{keys} ({self.meaning})" if self.meaning else keys


def _between(given: str, wanted: str) -> Conversion:
    change = conversion(given, wanted)
    assert change
    return Conversion(change.scale, change.offset, f"{given} to {wanted}")


TO_FAHRENHEIT = _between("°C", "°F")
_BY_QUANTITY = {
    "temperature": (TO_FAHRENHEIT, _between("°F", "°C"), _between("K", "°C")),
    "pressure": (_between("bar", "psi"), _between("psi", "bar")),
    "speed": (_between("m/s", "km/h"), _between("km/h", "m/s")),
}
_FOR_ANY = (*(Conversion(scale) for factor in _FACTORS for scale in (factor, 1 / factor)), Conversion(-1))


def usual_range(sensor: Sensor) -> tuple[float, float]:
    low, _, high = sensor.usual or (0, 0, 0)
    margin = _MARGIN * max(high - low, 0.2 * max(abs(low), abs(high)))
    return low - margin, high + margin


def conversion_for(sensor: Sensor, value: float) -> Conversion | None:
    """The change of unit, if any, that brings a value from outside the sensor's usual range into it."""
    low, high = usual_range(sensor)
    if not sensor.usual or not value or low <= value <= high:
        return None
    about = f"{sensor.quantity} {sensor.name}".lower() + " temperature" * sensor.unit.startswith("°")
    likely = [each for quantity, known in _BY_QUANTITY.items() if quantity[:4] in about for each in known]
    # Dividing brings anything into a range that starts at zero, so there only a gross excess counts.
    gross = low > 0 or high < 0 or abs(value) > 5 * max(-low, high)
    for candidates in (likely, _FOR_ANY if gross else ()):
        if fitting := [each for each in candidates if low <= value * each.scale + each.offset <= high]:
            middle = sensor.usual[1] or high / 2
            return min(fitting, key=lambda each: abs(value * each.scale + each.offset - middle))
    return None


class MisfitWatch:
    """Gathers evidence on every sensor at once. It misses a unit that differs by less than the sensor's own range."""

    def __init__(self, sensors: Sequence[Sensor]) -> None:
        self._sensors = sensors
        self.watched = np.array([bool(s.usual) and s.kind in ("measurement", "state") for s in sensors], bool)
        self.evidence = np.zeros((len(_Evidence._fields), len(sensors)))
        self._low, self._high = np.array([usual_range(sensor) for sensor in sensors]).T
        self._before = np.full(len(sensors), np.nan)

    def sample(self, values: NDArray[np.float64], seconds: float) -> None:
        """The sensors' current values, which stand for the time since the last sample."""
        known = self.watched & ~np.isnan(values)
        value = np.where(known, values, 0.0)
        held = known * seconds
        inside = (self._low <= value) & (value <= self._high)
        telling = held * (value != 0)  # zero is zero in any unit
        outside = telling * ~inside
        far = telling * (value > _FAR * np.abs(self._high))
        highest = self.evidence[_Evidence._fields.index("highest")]
        rise = np.maximum(value - highest, 0)
        changed = known & (np.abs(values - self._before) > 0)
        self.evidence += held, telling * inside, outside, outside * value, far, far * value, rise, held * value, changed
        self._before = values.copy()

    def verdicts(self, reported: set[str]) -> dict[str, str]:
        """A sentence for each sensor that does not fit, and "" for each of `reported` that now does."""
        verdicts = {}
        for index in np.flatnonzero(self.watched).tolist():
            sensor = self._sensors[index]
            evidence = _Evidence(*self.evidence[:, index].tolist())
            verdict = (_inverted if sensor.kind == "state" else _other_unit)(sensor, evidence)
            if evidence.seconds >= PROBATION_S:
                verdict = verdict or ""
                self.watched[index] = bool(verdict)
                self.evidence[:, index] = 0
            if verdict or (verdict == "" and sensor.name in reported):
                verdicts[sensor.name] = verdict
        return verdicts


def _inverted(sensor: Sensor, evidence: _Evidence) -> str | None:
    """A door left open stays open. An inverted one keeps going back to "open"."""
    low, resting, high = sensor.usual or (0, 0, 0)
    hours, share_needed, changes = (6, 0.95, 4) if low == high else (24, 0.85, 8)
    if evidence.seconds < hours * 3600 or resting not in (0, 1):
        return None
    share = abs(evidence.sum_all / evidence.seconds - resting)
    if share < share_needed or evidence.changes < changes:
        return "" if share < 0.5 else None
    now, before = ("off", "on") if resting else ("on", "off")
    return (
        f"{sensor.name} is {now} {share:.0%} of the time, but was mostly {before} in its history. "
        "If it is inverted, change `invert` in its source."
    )


def _other_unit(sensor: Sensor, evidence: _Evidence) -> str | None:
    low, middle, high = sensor.usual or (0, 0, 0)
    suggestion: Conversion | None
    if low == high == 0:
        return None
    if not evidence.seconds_inside and evidence.seconds_outside >= _NEVER_FITTED_S:
        value = evidence.sum_outside / evidence.seconds_outside
        suggestion = conversion_for(sensor, value)
        if suggestion is None and abs(value - middle) < 10 * max(high - low, 0.1 * abs(middle)):
            return None  # a new season, or a real problem
    elif (
        evidence.seconds_far >= _FAR_S
        and high / 10 < (value := evidence.sum_far / evidence.seconds_far) / 1000 < 2 * high
    ):
        suggestion = Conversion(0.001)
    elif evidence.seconds >= PROBATION_S and high / 2 < 1000 * (value := evidence.highest) < 2 * high:
        if middle and evidence.sum_all / evidence.seconds > middle / 3:
            return ""  # it has been on standby
        suggestion = Conversion(1000)
    else:
        has_fitted = evidence.seconds_inside >= _NEVER_FITTED_S and evidence.highest > high / 100
        return "" if has_fitted and not evidence.seconds_far else None
    remedy = f"If its unit differs, its source needs {suggestion}." if suggestion else "Check its unit and its source."
    usual = f"{low:.4g} to {high:.4g} {sensor.unit}".strip()
    return f"{sensor.name} reads about {value:.4g}, but its history ran from {usual}. {remedy}"
