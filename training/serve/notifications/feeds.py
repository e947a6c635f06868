"""The two ways by which an alert that opened and cleared while `kith serve` was away still reaches it."""

import re
import time
from contextlib import suppress
from datetime import UTC, datetime

from edge_runtime.data.topic_names import ROOT
from edge_runtime.errors import KithError
from edge_runtime.mqtt.broker import BrokerSettings
from edge_runtime.mqtt.connection import Connection
from edge_runtime.mqtt.message import Message
from edge_runtime.mqtt.topics import GATEWAY_ID, topic
from edge_runtime.times import DAY
from training.console.live_site import LiveSite
from training.console.overheard import alert_from
from training.serve.notifications.notifier import Notifier

ANNOUNCEMENTS = topic("+", "alerts")
_JOURNAL_SPAN = 30 * DAY
_ASK_AGAIN_S = 3600.0
_RETRY_S = 60.0


def session_for(notifier: Notifier, broker: BrokerSettings) -> Connection:
    """Not yet entered. Once it has `subscribe`d to ANNOUNCEMENTS, the broker queues them while it is away."""

    def take(message: Message) -> None:
        gateway = message.topic.removeprefix(ROOT).partition("/")[0]
        if re.match(GATEWAY_ID, gateway) and not message.retained and (alert := alert_from(message.payload)):
            notifier.take_alerts(gateway, [alert], datetime.now(UTC))

    return Connection(broker, take, notifier.client_id, keep_session=True)


class Journals:
    """A broker that restarts may lose its queues. With keys, each gateway's journal makes up for that."""

    def __init__(self, notifier: Notifier, site: LiveSite) -> None:
        self._notifier = notifier
        self._site = site
        self._next_at: dict[str, float] = {}

    def read_those_due(self) -> None:
        """Whenever a gateway comes within reach, and hourly. It may block for as long as a gateway takes to answer."""
        site = self._site
        known = site.gateways.statuses()
        online = [name for name, each in known.items() if site.state(name, each) == "online" and site.is_open(name)]
        self._next_at = {name: self._next_at.get(name, 0) for name in online}
        for name in [name for name, due_at in self._next_at.items() if time.monotonic() >= due_at]:
            self._next_at[name] = time.monotonic() + _RETRY_S
            with suppress(KithError):
                self._read(name)
                self._next_at[name] = time.monotonic() + _ASK_AGAIN_S

    def _read(self, gateway: str) -> None:
        if since := self._notifier.notifying_since:
            cleared = self._site.remote(gateway).journal(_JOURNAL_SPAN, None, max_age_s=0).cleared
            self._notifier.take_alerts(gateway, [each for each in cleared if each.time >= since], datetime.now(UTC))
