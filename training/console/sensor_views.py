"""The Sensors page: the list, each sensor's small line, and the chart of one."""

import math

import msgspec
import numpy as np
from numpy.typing import NDArray

from edge_runtime.agent.viewing.messages import Shown
from edge_runtime.errors import KithError
from edge_runtime.stream.current import patience
from edge_runtime.tasks.fill import FillResult
from edge_runtime.tasks.forecast import Forecast
from edge_runtime.times import NEVER, SECOND, micros, to_instant
from training.console.json_forms import Json, cleared_alerts, ms, with_ms
from training.console.lessons import lessons_between
from training.console.live_site import LiveSite
from training.console.overheard import Heard

_TREND_POINTS = 48


def sensors(site: LiveSite, gateway: str) -> Json:
    """Of a gateway that is away, what it said last. `age` is how many seconds ago that was."""
    if site.can_ask(gateway):
        site.remote(gateway).glance()
    heard = site.overheard.of(gateway)
    remote = site.last_seen(gateway)
    if (last := remote.last_glance) is None or not site.is_open(gateway):
        return _from_results(heard)
    layout = last.layout
    glance = last.glance
    fill = heard.newest("fill", FillResult)
    is_current = fill and glance.now - to_instant(fill.time) <= 2 * micros(layout.step) + 5 * SECOND
    estimates = fill.values if fill and is_current else {}
    notations = remote.notations()
    rows = []
    for sensor, value, at, expected in zip(layout.sensors, glance.value, glance.heard, glance.expected, strict=True):
        age = max(0, glance.now - at) / SECOND if at > -NEVER else math.nan
        rows.append(
            msgspec.structs.asdict(sensor)
            | notations.get(sensor.name, {})
            | {"value": value, "age": age, "status": _status(sensor, value, age, layout.step)}
            | {"fault": _fault(heard, sensor.name)}
            | {"expected": estimates.get(sensor.name) if math.isnan(value) else expected}
        )
    return {"age": last.age_s, "sensors": rows, "labels": glance.labels}


def trends(site: LiveSite, gateway: str, span: int, end: int | None) -> Json:
    """Each sensor's course from 0 to 100, for a line as small as a word."""
    window = site.remote(gateway).window(span, end)
    value = window.grid[0].astype(float)
    starts = np.unique(np.linspace(0, len(value), _TREND_POINTS, endpoint=False).astype(int))
    with np.errstate(invalid="ignore"):
        means = np.add.reduceat(np.nan_to_num(value), starts) / np.add.reduceat(1.0 - np.isnan(value), starts)
        low = np.fmin.reduce(means)
        high = np.fmax.reduce(means)
        scaled = np.where(high > low, 100 * (means - low) / (high - low), means * 0 + 50).round()
    return dict(zip((sensor.name for sensor in window.layout.sensors), scaled.T.tolist(), strict=True))


def chart(site: LiveSite, gateway: str, name: str, span: int, end: int | None) -> Json:
    heard = site.overheard.of(gateway)
    if not site.is_open(gateway):  # the step is not published, so the forecast is shown by steps ahead
        return {"forecast": _forecast(heard, name, None)}
    remote = site.remote(gateway)
    # Asked for first, so that they do not add their round trips to the wait for a long summary.
    now = remote.glance()[1].now
    kept = remote.journal(span, end)
    lessons = lessons_between(site, gateway, (end or now) - span, end or now)
    window = remote.window(span, end)
    names = [sensor.name for sensor in window.layout.sensors]
    if name not in names:
        raise KithError(f"the gateway's bundle has no sensor {name[:100]!r}")
    series = (_shortest(each) for each in window.grid[..., names.index(name)])
    last = min(end or NEVER, max(now, window.as_of))
    alerts = [*heard.open_alerts.values(), *cleared_alerts(heard, kept)]
    return dict(zip(("value", "low", "high", "expected"), series, strict=True)) | {
        "start": ms(last - span),
        "end": ms(last),
        "time": (np.minimum(window.time, last) // 1000).tolist(),
        "forecast": None if end else _forecast(heard, name, window.layout.step),
        "alerts": [with_ms(alert) for alert in alerts if name in alert.sensors],
        "lessons": [each for each in lessons if each["task"] != "activity" and name in (each["sensors"] or [name])],
        "decimals": remote.notations().get(name, {}).get("decimals"),
    }


def _status(sensor: Shown, value: float, age: float, step: float) -> str:
    if math.isnan(value):
        return "never heard" if math.isnan(age) else "missing"
    return "fresh" if age <= patience(sensor.period or 0, step) else "held"


def _fault(heard: Heard, name: str) -> str | None:
    """`unknown` with no reason is a fault of no known kind."""
    fault = heard.faults.get(name)
    if fault is None:
        return None
    return "not judged" if fault.reason else fault.label


def _from_results(heard: Heard) -> Json:
    """Without keys, a sensor is known only by what the tasks say about it."""
    forecast = heard.newest("forecast", Forecast)
    fill = heard.newest("fill", FillResult)
    estimates = fill.values if fill and to_instant(fill.time) == heard.latest_instant() else {}
    rows = [
        {"name": name, "fault": _fault(heard, name)}
        | {"status": "missing" if name in estimates else None, "expected": estimates.get(name)}
        for name in sorted({*heard.faults, *(forecast.values if forecast else ()), *estimates})
    ]
    return {"age": 0, "sensors": rows, "labels": {}}


def _forecast(heard: Heard, name: str, step: float | None) -> Json | None:
    forecast = heard.newest("forecast", Forecast)
    if forecast is None or name not in forecast.values:
        return None
    ahead = np.arange(1, len(forecast.values[name]) + 1)
    time = ahead if step is None else (to_instant(forecast.time) + ahead * micros(step)) // 1000
    paths = {"value": forecast.values[name], "low": forecast.low.get(name), "high": forecast.high.get(name)}
    return {"time": time.tolist(), **paths}


def _shortest(values: NDArray[np.float32]) -> list[float]:
    """20.1, and not the 20.100000381469727 that the float32 is."""
    return values.astype(str).astype(float).tolist()
