"""Joins what is heard of a site to the outbox. It is given the time, and any thread may call it."""

import secrets
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import msgspec
from tzlocal import get_localzone_name

from edge_runtime.alerts.alert import Alert
from edge_runtime.times import zone
from training.serve.notifications.absence import BROKER, Absences, Now
from training.serve.notifications.alert_news import AlertNews
from training.serve.notifications.destination import Destination
from training.serve.notifications.digest import alert_lines, digest, gateway_lines
from training.serve.notifications.ledger import Ledger
from training.serve.notifications.notification import Notification, local_time
from training.serve.notifications.outbox import Outbox
from training.serve.notifications.sighting import GatewaySighting
from training.serve.settings import NotificationSettings, time_of_day

_TIDY_EVERY_S = 600.0


class _Memory(msgspec.Struct, frozen=True, kw_only=True):
    client_id: str
    """Names its session on the broker."""
    notifying_since: datetime | None = None
    """Alerts that cleared earlier are no news."""
    digest_at: datetime | None = None
    timezone: str = ""
    """The site's. A container's own is often UTC."""


class Notifier:
    """Decides what to notify. A `Courier` sends it."""

    def __init__(self, path: Path) -> None:
        self._ledger = Ledger(path)
        self._changed = threading.Condition()
        self._outbox = Outbox(self._ledger)
        self._news = AlertNews(self._ledger, self._outbox)
        self._absences = Absences(self._ledger, self._outbox)
        self._memories = self._ledger.records("memory", _Memory)
        # MQTT promises a client id only 23 letters and digits.
        self._memories.setdefault("", _Memory(client_id=f"kithserve{secrets.token_hex(7)}"))
        self._zones: dict[str, ZoneInfo] = {}
        self._tidied_at = -_TIDY_EVERY_S
        self.settings = NotificationSettings()

    @property
    def client_id(self) -> str:
        return self._memories[""].client_id

    @property
    def notifying_since(self) -> datetime | None:
        return self._memories[""].notifying_since

    @property
    def zone(self) -> ZoneInfo:
        return zone(self._memories[""].timezone or get_localzone_name() or "UTC")

    def configure(self, settings: NotificationSettings, destinations: Sequence[Destination], now: datetime) -> None:
        with self._changing():
            self.settings = settings
            self._absences.away_after_s = settings.away_after
            self._outbox.send_to(destinations)
            self._remember(notifying_since=(self.notifying_since or now) if destinations else None)

    def gateways(self) -> list[str]:
        """Every one that has been seen, and has not been uninstalled."""
        with self._changed:
            return self._absences.gateways

    def tell(self, notification: Notification) -> None:
        with self._changing():
            self._outbox.add(notification)

    def take_alerts(self, gateway: str, alerts: Sequence[Alert], now: datetime) -> None:
        """When this returns, they are on the disk. With nobody to tell, an alert stays news."""
        with self._changing():
            for alert in alerts if self.notifying_since else ():
                self._news.take(gateway, alert, now, self._zone_of(gateway))

    def look(self, seen: dict[str, GatewaySighting | None] | None, now: Now, remarks: Sequence[str] = ()) -> None:
        """Call it every second or so. `seen` is None while the broker is away, and `remarks` go into the digest."""
        with self._changing():
            if seen is None:
                self._absences.note_away(BROKER, now, self.zone)
                self._absences.doubt_gateways()
            else:
                self._absences.note_present(BROKER, now, self.zone)
                self._look_at_gateways(seen, now)
            self._digest_if_due(seen, now.wall, remarks)
            if now.monotonic - self._tidied_at >= _TIDY_EVERY_S:
                self._tidied_at = now.monotonic
                forgotten_until = self._news.forget_old(self._absences.gateways, now.wall)
                if forgotten_until and self.notifying_since:  # or a gateway's journal would make them news again
                    self._remember(notifying_since=max(forgotten_until, self.notifying_since))

    def next_message(self, destination: Destination, now: datetime, wait_s: float = 0) -> dict[str, Notification]:
        """As `Outbox.next_message`. If nothing is due, it first waits up to `wait_s` for a change."""
        with self._changed:
            if not (due := self._outbox.next_message(destination, self._is_quiet(now))) and wait_s:
                self._changed.wait(wait_s)
            return due

    def mark_taken(self, destination: Destination, keys: Sequence[str]) -> None:
        with self._changing():
            self._outbox.mark_taken(destination, keys)

    def waiting(self, destination: Destination) -> int:
        with self._changed:
            return self._outbox.count(destination)

    def problems(self, listed: Sequence[str]) -> list[str]:
        """For the console, which shows the gateways that are `listed` by itself."""
        with self._changed:
            problems = [self._ledger.problem] if self._ledger.problem else []
            if self._outbox.dropped:
                problems.append(f"{self._outbox.dropped} notifications were dropped, because too many were waiting.")
            for name in sorted(set(self._absences.gateways) - set(listed)):
                since = self._absences.away_since(name)
                when = f" since {local_time(since, self.zone)}" if since else ""
                last_known = alert_lines("Open when last heard", self._news.open_alerts(name), self.zone)
                problems.append(" ".join([f"The gateway {name} has not been heard{when}.", *last_known]))
            return problems

    def close(self) -> None:
        with self._changed:
            self._ledger.close()

    @contextmanager
    def _changing(self) -> Iterator[None]:
        with self._changed:
            yield
            if self._ledger.has_unsaved:
                self._ledger.save()
                self._changed.notify_all()

    def _remember(self, **changes: object) -> None:
        changed = msgspec.structs.replace(self._memories[""], **changes)
        if changed != self._memories[""]:
            self._memories[""] = changed

    def _zone_of(self, gateway: str) -> ZoneInfo:
        return self._zones.get(gateway) or self.zone

    def _look_at_gateways(self, seen: dict[str, GatewaySighting | None], now: Now) -> None:
        known = {name: sighting for name, sighting in seen.items() if sighting}
        self._zones = {name: sighting.zone for name, sighting in known.items() if sighting.zone}
        if self._zones:
            self._remember(timezone=next(iter(self._zones.values())).key)
        for name, sighting in known.items():
            for alert in sighting.open_alerts.values() if self.notifying_since else ():
                self._news.take(name, alert, now.wall, self._zone_of(name), is_current=True)
        for name in {*seen, *self._absences.gateways}:
            is_uninstalled = name in seen and name not in known
            if is_uninstalled or (name not in seen and self._absences.is_long_gone(name, now)):
                self._absences.forget(name)
            else:
                self._note_presence(name, known.get(name), now)
        online = {name: each for name, each in known.items() if each.state == "online"}
        whole = {name: each.open_alerts for name, each in online.items() if _lists_all(each)}
        self._news.end_missing(whole, now.wall)
        if self.settings.remind_every:
            awake = {name: self._zone_of(name) for name, each in online.items() if not each.status.maintenance_until}
            self._news.remind(awake, now.wall, timedelta(seconds=self.settings.remind_every))

    def _note_presence(self, name: str, sighting: GatewaySighting | None, now: Now) -> None:
        own_zone = self._zone_of(name)
        if sighting and sighting.state == "online":
            self._absences.note_present(name, now, own_zone)
        else:
            last_known = alert_lines("Open when last heard", self._news.open_alerts(name), own_zone)
            self._absences.note_away(name, now, own_zone, sighting.quiet_s if sighting else 0, last_known)

    def _is_quiet(self, now: datetime) -> bool:
        if self.settings.quiet_hours is None:
            return False
        start, end = map(time_of_day, self.settings.quiet_hours)
        local = now.astimezone(self.zone).time()
        return start <= local < end if start < end else local >= start or local < end

    def _digest_if_due(
        self, seen: dict[str, GatewaySighting | None] | None, now: datetime, remarks: Sequence[str]
    ) -> None:
        """One that fell due while `kith serve` was off is sent when it is back."""
        last = self._memories[""].digest_at
        if not self.settings.digest_at or last is None or last > now:
            self._remember(digest_at=now if self.settings.digest_at else None)
            return
        local = now.astimezone(self.zone)
        today = datetime.combine(local.date(), time_of_day(self.settings.digest_at), self.zone)
        if last >= (today if now >= today else today - timedelta(days=1)):
            return
        self._remember(digest_at=now)
        news = self._news
        sections = [
            gateway_lines(
                name,
                (seen or {}).get(name),
                news.open_alerts(name),
                news.cleared_since(name, last),
                self._zone_of(name),
            )
            for name in self._absences.gateways
        ]
        self._outbox.add(digest(sections, ["The broker is away."] * (seen is None) + list(remarks)))


def _lists_all(sighting: GatewaySighting) -> bool:
    """A broker may drop retained messages, or an ACL hide them."""
    return len(sighting.open_alerts) >= sighting.status.open_alerts
