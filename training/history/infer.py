"""What a sensor is. The user's settings come first, then what the file says, then what its readings show."""

import re

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from edge_runtime.data.sensors import Kind, Sensor
from edge_runtime.data.units import TOTALS
from edge_runtime.data.validity import plain_error_codes
from edge_runtime.times import DAY, SECOND
from training.config.site import SensorSettings, Site
from training.history.cells import EMPTY
from training.history.header import bracketed
from training.history.possible_values import unlisted_codes, with_possible_values
from training.history.rhythm import gaps_of, max_age_of, period_of
from training.history.rows import Hint
from training.history.series import Series

_METER_NAME = re.compile(r"energ|total|count|(?<![a-z])meter|consum|z(ä|ae)hler|kwh|pulses|odometer|cumul|runtime")


def declared(name: str, given: SensorSettings, hint: Hint) -> Sensor:
    """The sensor as far as it is known without readings."""
    place, _, quantity = name.removesuffix(f"[{bracketed(name)}]").removesuffix(f"({bracketed(name)})").rpartition("/")
    period = float(given.period) if given.period else None
    max_age: float | None = given.max_age
    if max_age is None:
        max_age = max_age_of(period, np.zeros(0)) if period else hint.max_age
    return Sensor(
        name=name,
        kind=given.kind or ("category" if given.categories else hint.kind) or "measurement",
        unit=hint.unit if given.unit is None else given.unit,
        place=(hint.place or place) if given.place is None else given.place,
        quantity=(hint.quantity or (quantity.strip() if place else "")) if given.quantity is None else given.quantity,
        period=period,
        max_age=float(max_age) if max_age else None,
        categories=given.categories,
        low=given.low,
        high=given.high,
        lasting=float(given.lasting),
        valid=given.valid,
        ignored=given.ignore,
        watch_only=given.watch_only,
        angle=bool(given.angle),
        source=given.source or hint.source,
    )


def values_of(sensor: Sensor, series: Series, no_data: tuple[float, ...]) -> tuple[NDArray[np.float64], str]:
    """A sensor's values, NaN where it has none, and their unit."""
    if sensor.kind == "category" and sensor.categories:
        return series.as_categories(sensor.categories), sensor.unit
    if sensor.kind == "event":
        return series.as_events(), sensor.unit
    value, unit = series.as_numbers(sensor.unit, no_data)
    return np.sign(np.abs(value)) if sensor.kind == "state" else value, unit  # as live: any number but 0 is on


def inferred(
    name: str, given: SensorSettings, hint: Hint, series: Series, wide: bool, site: Site
) -> tuple[Sensor, NDArray[np.float64]]:
    sensor = declared(name, given, hint)
    open_kind = not (given.kind or given.categories or hint.kind)
    if not sensor.categories and (sensor.kind == "category" or (open_kind and series.holds_categories())):
        sensor = replace(sensor, kind="category", categories=series.categories())
        open_kind = False
    value, unit = values_of(sensor, series, site.history.missing)
    if "missing" not in site.table.get("history", {}) and (codes := unlisted_codes(sensor, value)):
        sensor = replace(sensor, missing=(*site.history.missing, *codes))
    known = ~np.isnan(value)
    known &= ~plain_error_codes(sensor, value)
    time = series.time[known]
    heard = value[known]
    kind = _kind(name, unit, time, heard, bool(series.texts)) if open_kind else sensor.kind
    period = sensor.period
    if given.period is None and not hint.on_change and sensor.kind != "event":
        reports = series.time[series.word != EMPTY]
        period = period_of(reports, heard, kind in ("state", "category"), series.time if wide else None)
    if open_kind and not period and not hint.on_change and len(heard) > 2 and (heard == 1).all():
        kind = "event"
    max_age = sensor.max_age
    if period and given.max_age is None:
        max_age = max_age_of(period, gaps_of(series.time))  # a gap that is marked as missing is not an everyday one
    sensor = replace(sensor, kind=kind, unit=unit, period=period, max_age=max_age)
    return with_possible_values(sensor, given, heard), value


def _kind(name: str, unit: str, time: NDArray[np.int64], value: NDArray[np.float64], worded: bool) -> Kind:
    if not len(value):
        return "measurement"
    on = value == 1
    if (on | (value == 0)).all() and not unit and (worded or (on.any() and not on.all())):
        return "state"
    if unit in TOTALS or _METER_NAME.search(name.casefold()):
        return "counter" if _counts_up(value) else "measurement"
    is_proven = not unit and time[-1] - time[0] >= 7 * DAY and np.count_nonzero(np.diff(value) > 0) >= 500
    return "counter" if is_proven and value.min() >= value[0] and _counts_up(value, 0.001) else "measurement"


def _counts_up(value: NDArray[np.float64], most_falls: float = 0.05) -> bool:
    """A meter falls when it is reset to about nothing, steps back a little, or is misread once.

    A machine's power falls to nothing too, but then stays down.
    """
    if len(value) < 2 or value.min() < 0:
        return False
    change = np.diff(value)
    falls = np.flatnonzero(change < 0)
    rises = np.count_nonzero(change > 0)
    if len(falls) > max(1, most_falls * len(change)) or rises <= (10 * len(falls) if len(falls) != 1 else 3):
        return False
    is_reset = value[falls + 1] <= 0.1 * value[falls]
    # The readings on either side of one that is too low or too high are in order.
    is_misread = value[np.minimum(falls + 2, len(value) - 1)] >= value[falls]
    is_misread |= (value[falls + 1] >= value[np.maximum(falls - 1, 0)]) & (falls > 0)
    is_dip = ~is_reset & ~is_misread
    is_one_new_meter = is_dip.sum() == 1 and rises >= 100 and most_falls > 0.01
    return bool(is_one_new_meter or -change[falls[is_dip]].sum() <= 2 * most_falls * change[change > 0].sum())


def usual(
    time: NDArray[np.int64], value: NDArray[np.float64], end: int, max_age: float | None
) -> tuple[float, float, float] | None:
    """The 1st, 50th and 99th percentile, with each value weighted by how long it was held."""
    known = ~np.isnan(value)
    if not known.any():
        return None
    stride = 1 + int(known.sum()) // 50_000 | 1  # odd, so that it does not see only a switch's ons
    held = np.diff(time, append=end)[known][::stride] + 1.0
    value = value[known][::stride]
    held = held.clip(max=max_age * SECOND if max_age else np.inf)
    low, middle, high = np.quantile(value, [0.01, 0.5, 0.99], weights=held, method="inverted_cdf").tolist()
    return low, middle, high
