"""What pages are sent is JSON's own types. Times are milliseconds, and NaN is encoded as null."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

import msgspec

from edge_runtime.agent.viewing.messages import Journal
from edge_runtime.alerts.alert import Alert
from training.console.overheard import Heard

Json = dict[str, Any]
_SENSORS_NAMED = 6


def ms(instant: int) -> int:
    return instant // 1000


def with_ms(record: msgspec.Struct) -> Json:
    fields = msgspec.structs.asdict(record).items()
    return {key: round(value.timestamp() * 1000) if isinstance(value, datetime) else value for key, value in fields}


def alert_json(alert: Alert, notations: Mapping[str, Json]) -> Json:
    """`notations` say how each sensor's readings are written."""
    named = alert.sensors[:_SENSORS_NAMED]
    return with_ms(alert) | {"notations": {name: notations[name] for name in named if name in notations}}


def cleared_alerts(heard: Heard, kept: Journal) -> list[Alert]:
    """Newest first."""
    once = {alert.id: alert for alert in (*kept.cleared, *heard.cleared)}
    return sorted(once.values(), key=lambda alert: alert.time, reverse=True)
