"""What every page shows: each gateway's state, its mutes and its open alerts."""

import msgspec

from edge_runtime.tasks.activity.spec import Activity
from edge_runtime.tasks.anomaly import AnomalyResult
from training.console.json_forms import Json, alert_json
from training.console.live_site import LiveSite
from training.console.overheard import MAX_GATEWAYS
from training.remote.gateways import Gateway

_SEVERITIES = ("critical", "warning", "info")
_MOST_PROBED = 20
"""Of more gateways, only the one whose page is open is probed."""


def overview(site: LiveSite, looked_at: str) -> Json:
    known = dict(list(site.gateways.statuses().items())[:MAX_GATEWAYS])
    for name in known if len(known) <= _MOST_PROBED else [looked_at]:
        site.probe(name)
    return {
        "broker": str(site.gateways.connection.address),
        "connected": site.connected,
        "gateways": [_gateway(site, name, gateway) for name, gateway in known.items()],
    }


def _gateway(site: LiveSite, name: str, gateway: Gateway) -> Json:
    heard = site.overheard.of(name)
    status = gateway.status
    verdict = status.update.verdict
    tasks = gateway.fields.get("tasks")
    notations = site.last_seen(name).notations() if heard.open_alerts else {}
    # Nothing that a click changes decides the order, or a second click would land on another alert.
    alerts = sorted(
        heard.open_alerts.values(),
        key=lambda alert: (_SEVERITIES.index(alert.severity), -alert.start.timestamp(), alert.id),
    )
    return {
        **{key: value for key, value in msgspec.structs.asdict(status).items() if key != "counters"},
        "id": name,
        "state": site.state(name, gateway),
        "closed": site.why_closed(gateway),
        "site": str(gateway.fields.get("site", "")),
        "tasks": tasks if isinstance(tasks, list) else [],
        "update": str(verdict or ("none yet" if status.update.site else "off: it has no trust file")),
        "update_failed": bool(verdict and verdict.failed),
        "alerts": [alert_json(alert, notations) for alert in alerts],
        "activity": heard.newest("activity", Activity),
        "anomaly": heard.newest("anomaly", AnomalyResult),
    }
