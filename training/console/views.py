"""What each page shows, as JSON's own types. Times are milliseconds, and NaN is encoded as null."""

import math
from datetime import datetime
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from edge_runtime.agent.viewing.messages import Journal, Shown
from edge_runtime.alerts.alert import Alert
from edge_runtime.errors import KithError
from edge_runtime.stream.current import patience
from edge_runtime.tasks.activity.spec import Activity
from edge_runtime.tasks.anomaly import AnomalyResult
from edge_runtime.tasks.fill import FillResult
from edge_runtime.tasks.forecast import Forecast
from edge_runtime.times import NEVER, SECOND, micros, to_instant
from training.console.live_site import LiveSite
from training.console.overheard import MAX_GATEWAYS, Heard
from training.remote.gateways import Gateway

Json = dict[str, Any]
_TREND_POINTS = 48
_MOST_PROBED = 20
"""Of more gateways, only the one whose page is open is probed."""
_SEVERITIES = ("critical", "warning", "info")


def overview(site: LiveSite, looked_at: str) -> Json:
    known = dict(list(site.gateways.statuses().items())[:MAX_GATEWAYS])
    for name in known if len(known) <= _MOST_PROBED else [looked_at]:
        site.probe(name)
    return {
        "broker": str(site.gateways.connection.address),
        "connected": site.connected,
        "gateways": [_gateway(site, name, gateway) for name, gateway in known.items()],
    }


def sensors(site: LiveSite, gateway: str) -> Json:
    heard = site.overheard.of(gateway)
    if not site.is_open(gateway):
        return _from_results(heard)
    layout, glance = site.remote(gateway).glance()
    fill, rows = heard.newest("fill", FillResult), []
    is_current = fill and glance.now - to_instant(fill.time) <= 2 * micros(layout.step) + 5 * SECOND
    estimates = fill.values if fill and is_current else {}
    for sensor, value, at, expected in zip(layout.sensors, glance.value, glance.heard, glance.expected, strict=True):
        age = max(0, glance.now - at) / SECOND if at > -NEVER else math.nan
        status = _status(sensor, value, age, layout.step)
        fault = heard.faults.get(sensor.name)
        rows.append(
            msgspec.structs.asdict(sensor)
            | {"value": value, "age": age, "status": status, "fault": fault.label if fault else None}
            | {"expected": estimates.get(sensor.name) if math.isnan(value) else expected}
        )
    return {"now": _ms(glance.now), "sensors": rows, "labels": glance.labels}


def trends(site: LiveSite, gateway: str, span: int, end: int | None) -> Json:
    """Each sensor's course from 0 to 100, for a line as small as a word."""
    window = site.remote(gateway).window(span, end)
    value = window.grid[0].astype(float)
    starts = np.unique(np.linspace(0, len(value), _TREND_POINTS, endpoint=False).astype(int))
    with np.errstate(invalid="ignore"):
        means = np.add.reduceat(np.nan_to_num(value), starts) / np.add.reduceat(1.0 - np.isnan(value), starts)
        low, high = np.fmin.reduce(means), np.fmax.reduce(means)
        scaled = np.where(high > low, 100 * (means - low) / (high - low), means * 0 + 50).round()
    return dict(zip((sensor.name for sensor in window.layout.sensors), scaled.T.tolist(), strict=True))


def chart(site: LiveSite, gateway: str, name: str, span: int, end: int | None) -> Json:
    heard = site.overheard.of(gateway)
    if not site.is_open(gateway):  # the step is not published, so the forecast is shown by steps ahead
        return {"forecast": _forecast(heard, name, None)}
    remote = site.remote(gateway)
    # Asked for first, so that they do not add their round trips to the wait for a long summary.
    now, kept = remote.glance()[1].now, remote.journal(span, end)
    window = remote.window(span, end)
    names = [sensor.name for sensor in window.layout.sensors]
    if name not in names:
        raise KithError(f"the gateway's bundle has no sensor {name[:100]!r}")
    series = (_shortest(each) for each in window.grid[..., names.index(name)])
    last = min(end or NEVER, max(now, window.as_of))
    alerts = [*heard.open_alerts.values(), *_cleared(heard, kept)]
    return dict(zip(("value", "low", "high", "expected"), series, strict=True)) | {
        "start": _ms(last - span),
        "end": _ms(last),
        "time": (np.minimum(window.time, last) // 1000).tolist(),
        "forecast": None if end else _forecast(heard, name, window.layout.step),
        "alerts": [_alert(alert) for alert in alerts if name in alert.sensors],
    }


def journal(site: LiveSite, gateway: str, span: int, end: int | None) -> Json:
    """The gateway's own journal where the keys open it, and what the console has heard since."""
    heard, kept, labels = site.overheard.of(gateway), Journal(spells=[], cleared=[]), {}
    now = heard.latest_instant() or 0
    if site.is_open(gateway) and site.state(gateway, site.known(gateway)) == "online":
        remote = site.remote(gateway)
        kept, glance = remote.journal(span, end), remote.glance()[1]
        now, labels = glance.now, glance.labels
    last = min(end or now, now)
    newest_kept = kept.spells[-1].time if kept.spells else -NEVER
    spells = [*kept.spells, *(spell for spell in heard.spells if newest_kept < spell.time <= last)]
    spells = [spell for n, spell in enumerate(spells) if not n or spell.label != spells[n - 1].label]
    ends = [*(spell.time for spell in spells[1:]), last]
    cleared = [alert for alert in _cleared(heard, kept) if to_instant(alert.time) >= last - span]
    return {
        "start": _ms(last - span),
        "end": _ms(last),
        "labels": labels.get("activity", []),
        "spells": [
            msgspec.structs.asdict(spell) | {"time": _ms(spell.time), "end": _ms(stop)}
            for spell, stop in zip(spells, ends, strict=False)
            if stop >= last - span
        ],
        "cleared": [_alert(alert) for alert in cleared],
    }


def _gateway(site: LiveSite, name: str, gateway: Gateway) -> Json:
    heard = site.overheard.of(name)
    status, update, fields = gateway.status, gateway.status.update, gateway.fields
    alerts = sorted(
        heard.open_alerts.values(),
        key=lambda alert: (alert.acknowledged, _SEVERITIES.index(alert.severity), -alert.time.timestamp()),
    )
    tasks = fields.get("tasks")
    return {
        "id": name,
        "state": site.state(name, gateway),
        "closed": site.why_closed(gateway),
        "site": str(fields.get("site", "")),
        "tasks": tasks if isinstance(tasks, list) else [],
        "maintenance_until": fields.get("maintenance_until"),
        **{key: value for key, value in msgspec.structs.asdict(status).items() if key != "counters"},
        "update": str(update.verdict or ("none yet" if update.site else "off: it has no trust file")),
        "update_failed": bool(update.verdict and update.verdict.failed),
        "alerts": [_alert(alert) for alert in alerts],
        "activity": heard.newest("activity", Activity),
        "anomaly": heard.newest("anomaly", AnomalyResult),
    }


def _status(sensor: Shown, value: float, age: float, step: float) -> str:
    if math.isnan(value):
        return "never heard" if math.isnan(age) else "missing"
    return "fresh" if age <= patience(sensor.period or 0, step) else "held"


def _from_results(heard: Heard) -> Json:
    """Without keys, a sensor is known only by what the tasks say about it."""
    forecast, fill, now = heard.newest("forecast", Forecast), heard.newest("fill", FillResult), heard.latest_instant()
    estimates = fill.values if fill and to_instant(fill.time) == now else {}
    rows = [
        {"name": name, "fault": heard.faults[name].label if name in heard.faults else None}
        | {"status": "missing" if name in estimates else None, "expected": estimates.get(name)}
        for name in sorted({*heard.faults, *(forecast.values if forecast else ()), *estimates})
    ]
    return {"now": _ms(now or 0), "sensors": rows, "labels": {}}


def _forecast(heard: Heard, name: str, step: float | None) -> Json | None:
    forecast = heard.newest("forecast", Forecast)
    if forecast is None or name not in forecast.values:
        return None
    ahead = np.arange(1, len(forecast.values[name]) + 1)
    time = ahead if step is None else (to_instant(forecast.time) + ahead * micros(step)) // 1000
    paths = {"value": forecast.values[name], "low": forecast.low.get(name), "high": forecast.high.get(name)}
    return {"time": time.tolist(), **paths}


def _cleared(heard: Heard, kept: Journal) -> list[Alert]:
    """Newest first."""
    once = {alert.id: alert for alert in (*kept.cleared, *heard.cleared)}
    return sorted(once.values(), key=lambda alert: alert.time, reverse=True)


def _alert(alert: Alert) -> Json:
    fields = msgspec.structs.asdict(alert)
    return {
        key: round(value.timestamp() * 1000) if isinstance(value, datetime) else value for key, value in fields.items()
    }


def _shortest(values: NDArray[np.float32]) -> list[float]:
    """20.1, and not the 20.100000381469727 that the float32 is."""
    return values.astype(str).astype(float).tolist()


def _ms(instant: int) -> int:
    return instant // 1000
