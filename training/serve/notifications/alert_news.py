"""Decides which of the alerts that arrive are news, and when to remind. It has no clock and no I/O."""

from collections.abc import Collection, Iterator, Mapping
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import msgspec
from msgspec.structs import replace

from edge_runtime.alerts.alert import Alert
from edge_runtime.data.severity import rank
from training.serve.notifications.ledger import Ledger
from training.serve.notifications.notification import Notification, local_time, plain
from training.serve.notifications.outbox import Outbox

_MOST_REMEMBERED = 20_000
_REMEMBERED_FOR = timedelta(days=35)
_MISSING_FOR = timedelta(seconds=60)
"""An alert's retained copy and its announcement come by two connections, so either may be a little ahead."""


class Told(msgspec.Struct, frozen=True):
    """An alert as it was last heard of."""

    gateway: str
    alert: Alert
    at: datetime
    """When it was last notified."""
    has_vanished: bool = False
    """It counts as cleared only because its gateway stopped listing it."""


class AlertNews:
    """The same alert comes several times, and in any order: announced, retained, sent again, and from the journal."""

    def __init__(self, ledger: Ledger, outbox: Outbox) -> None:
        self._told = ledger.records("alerts", Told)
        self._outbox = outbox
        self._missing_since: dict[str, datetime] = {}

    def open_alerts(self, gateway: str) -> list[Alert]:
        """The last known."""
        return [told.alert for told in self._told.values() if told.gateway == gateway and told.alert.state == "open"]

    def cleared_since(self, gateway: str, moment: datetime) -> list[Alert]:
        own = (told for told in self._told.values() if told.gateway == gateway)
        return [told.alert for told in own if told.alert.state == "cleared" and told.at > moment]

    def take(self, gateway: str, alert: Alert, now: datetime, zone: ZoneInfo, is_current: bool = False) -> None:
        """A retained copy `is_current`: it follows the alert's details, whereas an announcement may be old."""
        subject = f"{gateway}/{alert.id}"
        known = self._told.get(subject)
        if known and known.alert.state == "cleared":
            is_back = alert.state == "open" and (alert.time > known.alert.time or (is_current and known.has_vanished))
            if not is_back:
                return
        elif known and not _is_news(alert, known.alert):
            if is_current:
                self._follow_details(subject, alert)
            return
        self._told[subject] = Told(gateway, alert, now)
        self._withdraw_needless_reminder(subject)
        if alert.state == "cleared":
            self._outbox.add(_clearing(gateway, alert, zone, was_told=known is not None))
        elif not (alert.acknowledged or alert.settled) or known:
            self._outbox.add(_opening(gateway, alert, zone, known.alert if known else None))

    def remind(self, gateways: dict[str, ZoneInfo], now: datetime, every: timedelta) -> None:
        """Of the critical alerts of these gateways, which are those that can be acknowledged now."""
        for subject, told in list(self._open_of(gateways)):
            if _needs_reminding(told.alert) and abs(now - told.at) >= every:  # the clock may have been set back
                self._told[subject] = Told(told.gateway, told.alert, now)
                self._outbox.add(_reminder(told.gateway, told.alert, gateways[told.gateway]))

    def end_missing(self, listed: Mapping[str, Collection[str]], now: datetime) -> None:
        """`listed` has all open alerts of the gateways that are there. Others ended when no one was listening."""
        missing = {
            subject: told for subject, told in self._open_of(listed) if told.alert.id not in listed[told.gateway]
        }
        self._missing_since = {subject: self._missing_since.get(subject, now) for subject in missing}
        for subject, told in missing.items():
            if now - self._missing_since[subject] >= _MISSING_FOR:
                self._told[subject] = Told(told.gateway, replace(told.alert, state="cleared"), now, has_vanished=True)
                self._withdraw_needless_reminder(subject)
                self._outbox.add(_vanishing(told.gateway, told.alert))

    def forget_old(self, gateways: Collection[str], now: datetime) -> datetime | None:
        """Gives when the newest that it forgot was told. An open alert is kept while its gateway is one of these."""
        newest = None
        for subject, told in sorted(self._told.items(), key=lambda item: item[1].at):
            is_over = told.alert.state == "cleared" or told.gateway not in gateways
            if is_over and (now - told.at > _REMEMBERED_FOR or len(self._told) > _MOST_REMEMBERED):
                del self._told[subject]
                newest = told.at
        return newest

    def _open_of(self, gateways: Collection[str]) -> Iterator[tuple[str, Told]]:
        return (
            (key, told) for key, told in self._told.items() if told.alert.state == "open" and told.gateway in gateways
        )

    def _follow_details(self, subject: str, alert: Alert) -> None:
        known = self._told[subject]
        is_out_of_date = alert.severity != known.alert.severity and alert.time < known.alert.time
        followed = replace(alert, time=max(alert.time, known.alert.time))
        if followed != known.alert and not is_out_of_date:
            self._told[subject] = replace(known, alert=followed)
            self._withdraw_needless_reminder(subject)

    def _withdraw_needless_reminder(self, subject: str) -> None:
        if not _needs_reminding(self._told[subject].alert):
            self._outbox.withdraw(subject, "reminder")


def _is_news(alert: Alert, before: Alert) -> bool:
    """A gateway gives an open alert a new `time` whenever it announces it again."""
    if alert.state == "cleared" or rank(alert.severity) > rank(before.severity):
        return True
    return alert.time > before.time and alert.severity == before.severity


def _needs_reminding(alert: Alert) -> bool:
    return alert.state == "open" and alert.severity == "critical" and not (alert.acknowledged or alert.snoozed_until)


def _opening(gateway: str, alert: Alert, zone: ZoneInfo, before: Alert | None) -> Notification:
    if before is None:
        title = alert.severity.capitalize()
    else:
        title = (
            f"Now {alert.severity}" if alert.severity != before.severity else f"{alert.severity.capitalize()}, again"
        )
    body = f"{plain(alert.message)}\nSince {local_time(alert.start, zone)}."
    return Notification(
        title=f"{title}: {gateway}", body=body, severity=alert.severity, subject=f"{gateway}/{alert.id}"
    )


def _clearing(gateway: str, alert: Alert, zone: ZoneInfo, was_told: bool) -> Notification:
    """An alert that came and went unheard is trouble that the person has yet to learn of."""
    return Notification(
        title=f"{'Cleared' if was_told else f'{alert.severity.capitalize()}, since cleared'}: {gateway}",
        body=f"{plain(alert.message)}\nFrom {local_time(alert.start, zone)} to {local_time(alert.time, zone)}.",
        severity=alert.severity,
        kind="relief" if was_told else "trouble",
        subject=f"{gateway}/{alert.id}",
    )


def _vanishing(gateway: str, alert: Alert) -> Notification:
    return Notification(
        title=f"No longer listed: {gateway}",
        body=f"{plain(alert.message)}\nThe gateway no longer lists this alert. How it ended was not heard.",
        severity=alert.severity,
        kind="relief",
        subject=f"{gateway}/{alert.id}",
    )


def _reminder(gateway: str, alert: Alert, zone: ZoneInfo) -> Notification:
    how = f"Acknowledge it in the console, or with: kith ack {plain(alert.id)} --gateway {gateway}"
    return Notification(
        title=f"Still critical: {gateway}",
        body=f"{plain(alert.message)}\nSince {local_time(alert.start, zone)}. {how}",
        severity="critical",
        kind="reminder",
        subject=f"{gateway}/{alert.id}",
    )
