"""The daily summary. It also shows that notifications still arrive."""

from collections.abc import Sequence
from datetime import datetime
from zoneinfo import ZoneInfo

from edge_runtime.alerts.alert import Alert
from edge_runtime.data.severity import rank
from training.serve.notifications.notification import Notification, local_time, plain
from training.serve.notifications.sighting import GatewaySighting

_MOST_LISTED = 10
_MOST_GATEWAYS = 30


def digest(sections: Sequence[list[str]], remarks: Sequence[str]) -> Notification:
    """`sections` are from `gateway_lines`. Those with most to say come first."""
    ordered = sorted(sections, key=len, reverse=True)
    paragraphs = ["\n".join(lines) for lines in ordered[:_MOST_GATEWAYS]]
    if len(ordered) > _MOST_GATEWAYS:
        paragraphs.append(f"And {len(ordered) - _MOST_GATEWAYS} more gateways.")
    body = "\n\n".join([*map(plain, remarks), *(paragraphs or ["No gateway is known."])])
    return Notification(
        title="Kithwatch's daily digest", body=body, severity="warning", kind="digest", subject="digest"
    )


def gateway_lines(
    name: str, sighting: GatewaySighting | None, open_alerts: list[Alert], cleared: list[Alert], zone: ZoneInfo
) -> list[str]:
    if sighting is None or sighting.state != "online":
        lines = [f"{name} is away, so its state is unknown.", *alert_lines("Open when last heard", open_alerts, zone)]
        return [*lines, *alert_lines("Cleared", cleared, zone), "Check its power and its network."]
    status = sighting.status
    if not status.bundle:
        return [f"{name} is online, but has no bundle and watches nothing."]
    with_value = f"{status.sensors - status.sensors_missing} of {status.sensors} sensors have a value"
    lines = [f"{name} is online, and {with_value}.{'' if open_alerts else ' No alert is open.'}"]
    lines += [*alert_lines("Open", open_alerts, zone), *alert_lines("Cleared", cleared, zone)]
    if status.maintenance_until:
        lines.append("In maintenance: no alert opens.")
    lines += [
        f"Snoozed{_until(each.until, zone)}: {plain(', '.join(each.keys))}" for each in status.snoozes[:_MOST_LISTED]
    ]
    lines += [f"Held back: {plain(each.message)}" for each in status.held_back[:_MOST_LISTED]]
    if status.new_devices:
        topics = ", ".join(each.get("topic", "") for each in status.new_devices[:_MOST_LISTED])
        lines.append(f"New devices wait for you to accept them: {plain(topics)}")
    return lines + [f"Problem: {plain(problem)}" for problem in status.problems[:_MOST_LISTED]]


def alert_lines(heading: str, alerts: list[Alert], zone: ZoneInfo) -> list[str]:
    worst_first = sorted(alerts, key=lambda alert: -rank(alert.severity))
    lines = [
        f"{heading} ({'settled' if alert.settled else alert.severity}, from {local_time(alert.start, zone)}): "
        + plain(alert.message)
        for alert in worst_first[:_MOST_LISTED]
    ]
    return lines + [f"And {len(alerts) - _MOST_LISTED} more."] * (len(alerts) > _MOST_LISTED)


def _until(moment: datetime, zone: ZoneInfo) -> str:
    try:
        return f" until {local_time(moment, zone)}"
    except (OverflowError, ValueError):  # anyone may have sent the status
        return ""
