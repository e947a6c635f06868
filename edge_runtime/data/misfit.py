"""Whether a sensor's live values are the thing that its history was: not inverted, and in the same unit.

It looks at a bundle's first days only. A sensor that fitted and then strays is the tasks' business.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge_runtime.data.sensors import Sensor

PROBATION_S = 3 * 86400.0
_NEVER_FITTED_S = 600.0
_FAR_S = 300.0
_MARGIN = 0.25
"""Of the usual range, on each side."""
_FAR = 30
_FACTORS = (1000, 100, 10, 60, 3600, 1e6)
SEEN, INSIDE, OUTSIDE, OUTSIDE_SUM, FAR, FAR_SUM, HIGHEST, TOTAL, CHANGES = range(9)
"""The rows of the evidence: seconds, sums over seconds, and counts."""


class Conversion(NamedTuple):
    scale: float
    offset: float = 0.0
    meaning: str = ""

    def __str__(self) -> str:
        keys = f"scale = {self.scale:.6g}" + (f", offset = {self.offset:.6g}" if self.offset else "")
        return f"{keys} ({self.meaning})" if self.meaning else keys


TO_FAHRENHEIT = Conversion(1.8, 32.0, "°C to °F")
_BY_QUANTITY = {
    "temperature": (TO_FAHRENHEIT, Conversion(1 / 1.8, -32 / 1.8, "°F to °C"), Conversion(1, -273.15, "K to °C")),
    "pressure": (Conversion(14.5038, 0, "bar to psi"), Conversion(1 / 14.5038, 0, "psi to bar")),
    "speed": (Conversion(3.6, 0, "m/s to km/h"), Conversion(1 / 3.6, 0, "km/h to m/s")),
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
    def __init__(self, sensors: Sequence[Sensor]) -> None:
        self._sensors = sensors
        self.watched = np.array([bool(s.usual) and s.kind in ("measurement", "state") for s in sensors], bool)
        self.evidence = np.zeros((CHANGES + 1, len(sensors)))
        self._low, self._high = np.array([usual_range(sensor) for sensor in sensors]).T
        self._before = np.full(len(sensors), np.nan)

    def sample(self, values: NDArray[np.float64], seconds: float) -> None:
        """The sensors' current values, which stand for the time since the last sample."""
        known = self.watched & ~np.isnan(values)
        value, held = np.where(known, values, 0.0), known * seconds
        inside = (self._low <= value) & (value <= self._high)
        telling = held * (value != 0)  # zero is zero in any unit
        outside, far = telling * ~inside, telling * (value > _FAR * np.abs(self._high))
        evidence = self.evidence
        evidence[:HIGHEST] += held, telling * inside, outside, outside * value, far, far * value
        evidence[HIGHEST] = np.maximum(evidence[HIGHEST], value)
        evidence[TOTAL] += held * value
        evidence[CHANGES] += known & (np.abs(values - self._before) > 0)
        self._before = values.copy()

    def verdicts(self, reported: set[str]) -> dict[str, str]:
        """A sentence for each sensor that does not fit, and "" for each of `reported` that now does."""
        verdicts = {}
        for index in np.flatnonzero(self.watched).tolist():
            sensor, evidence = self._sensors[index], self.evidence[:, index].tolist()
            verdict = (_inverted if sensor.kind == "state" else _other_unit)(sensor, evidence)
            if evidence[SEEN] >= PROBATION_S:
                verdict = verdict or ""
                self.watched[index], self.evidence[:, index] = bool(verdict), 0
            if verdict or (verdict == "" and sensor.name in reported):
                verdicts[sensor.name] = verdict
        return verdicts


def _inverted(sensor: Sensor, evidence: list[float]) -> str | None:
    """A door left open stays open. An inverted one keeps going back to "open"."""
    low, resting, high = sensor.usual or (0, 0, 0)
    hours, share_needed, changes = (6, 0.95, 4) if low == high else (24, 0.85, 8)
    if evidence[SEEN] < hours * 3600 or resting not in (0, 1):
        return None
    share = abs(evidence[TOTAL] / evidence[SEEN] - resting)
    if share < share_needed or evidence[CHANGES] < changes:
        return "" if share < 0.5 else None
    now, before = ("off", "on") if resting else ("on", "off")
    return (
        f"{sensor.name} is {now} {share:.0%} of the time, but was mostly {before} in its history. "
        "If it is inverted, change `invert` in its source."
    )


def _other_unit(sensor: Sensor, evidence: list[float]) -> str | None:
    low, middle, high = sensor.usual or (0, 0, 0)
    conversion: Conversion | None
    if low == high == 0:
        return None
    if not evidence[INSIDE] and evidence[OUTSIDE] >= _NEVER_FITTED_S:
        value = evidence[OUTSIDE_SUM] / evidence[OUTSIDE]
        conversion = conversion_for(sensor, value)
        if conversion is None and abs(value - middle) < 10 * max(high - low, 0.1 * abs(middle)):
            return None  # a new season, or a real problem
    elif evidence[FAR] >= _FAR_S and high / 10 < (value := evidence[FAR_SUM] / evidence[FAR]) / 1000 < 2 * high:
        conversion = Conversion(0.001)
    elif evidence[SEEN] >= PROBATION_S and high / 2 < 1000 * (value := evidence[HIGHEST]) < 2 * high:
        if middle and evidence[TOTAL] / evidence[SEEN] > middle / 3:
            return ""  # it has been on standby
        conversion = Conversion(1000)
    else:
        return (
            "" if evidence[INSIDE] >= _NEVER_FITTED_S and not evidence[FAR] and evidence[HIGHEST] > high / 100 else None
        )
    remedy = f"If its unit differs, its source needs {conversion}." if conversion else "Check its unit and its source."
    usual = f"{low:.4g} to {high:.4g} {sensor.unit}".strip()
    return f"{sensor.name} reads about {value:.4g}, but its history ran from {usual}. {remedy}"
