"""Keeps the broker's subscriptions for one link equal to those that the gateway wants."""

import time
from collections import defaultdict, deque
from collections.abc import Collection, Iterable
from typing import NamedTuple

import paho.mqtt.client as mqtt
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from edge_runtime.data.source import CERTIFICATES
from edge_runtime.data.topic_names import ROOT
from edge_runtime.mqtt.client import FILTERS_A_PACKET, in_packets
from edge_runtime.mqtt.session import SessionFile

_UNANSWERED_PACKETS = {0: 100, 1: 2}
"""By QoS. Each filter may bring a retained message, and mosquitto drops what exceeds 1,000 waiting packets.
At QoS 1 it sends only 20 for each round trip."""
_ANSWER_S = 30.0
_AWS_FILTERS = 50
"""AWS IoT Core's limit for a connection. Under MQTT 3.1.1 a refusal has no reason, so only the count shows it."""
_SPARE_FILTERS = 12
"""Left out of a broker's limit for the gateway's own topics, which come and go during an update."""


class _Request(NamedTuple):
    filters: list[str]
    qos: int
    sent_at: float


class Subscriptions:
    """A sensor's filter ends at QoS 1, so that the broker queues for it.

    Retained messages at QoS 1 wait in that same queue, and mosquitto silently drops those that do not fit. So a new
    filter is asked for at QoS 0 first. One that the session holds is not, or a cut at that moment would leave it
    with no queue: it is asked for a few at a time, and a wildcard is lowered only for the length of one write.
    The gateway's own topics stay at QoS 0: they are retained, or else they are commands, which must not wait.
    """

    def __init__(self, session: SessionFile | None) -> None:
        self.refused: set[str] = set()
        self._session = session
        self._wanted: dict[str, int] = {}
        self._filters: dict[str, int] = {}
        """What is asked for: `_wanted`, or wider filters that fit the broker's limit."""
        self._stale = set(session.filters or ()) if session else set()
        """The broker may still hold these."""
        self._client: mqtt.Client | None = None
        self._unsent: dict[int, deque[str]] = {0: deque(), 1: deque()}
        self._subscribing: dict[int | None, _Request] = {}
        self._unsubscribing: dict[int | None, list[str]] = {}
        self._granted: set[str] = set()
        self._fetched: set[str] = set()
        """Asked for at QoS 0, which brought their retained messages."""
        self._limit: int | None = None
        self._may_widen = True
        self._quota_exceeded = False
        self._skip_certificates = False
        """A broker that has no CERTIFICATES may refuse their subscription, or even hang up."""

    def want(self, filters: dict[str, int]) -> None:
        """Makes these, with their QoS, the subscriptions, now and after every reconnection."""
        self._wanted = filters
        before = self._filters
        self._filters = widened(filters, self._limit - _SPARE_FILTERS) if self._limit else filters
        dropped = before.keys() - self._filters.keys()
        self._stale = (self._stale | dropped) - self._filters.keys()
        self._granted -= dropped
        self.refused -= dropped
        if self._client:
            self._change(self._client, self._filters.keys() - before.keys(), dropped)

    def start(self, client: mqtt.Client, resumed: bool) -> None:
        """A resumed session is subscribed again too: only that brings the retained messages."""
        client.on_subscribe = lambda _client, _data, mid, reasons, _: self._subscribed(mid, reasons)
        client.on_unsubscribe = lambda _client, _data, mid, *_: self._unsubscribed(mid)
        self._client = client
        if not resumed:
            self._stale.clear()
        held = self._session.filters if self._session and resumed else None
        self._change(client, self._filters, self._stale, held or ())

    def ask_retained(self, topic: str) -> None:
        if self._client is None:
            return
        if topic in self._filters:
            self._change(self._client, [topic], (), held=[topic])
        else:  # the wildcard that matches it could bring thousands
            self._client.subscribe(topic, 0)
            self._client.unsubscribe(topic)

    def tend(self) -> None:
        """When a client is far behind, mosquitto drops even its answers. Those must not hold up later requests."""
        overdue = time.monotonic() - _ANSWER_S
        for mid in [mid for mid, request in self._subscribing.items() if request.sent_at < overdue]:
            self._subscribed(mid, [])

    def stop(self) -> None:
        """The connection has ended."""
        unanswered = [*(request.filters for request in self._subscribing.values()), *self._unsubscribing.values()]
        self._skip_certificates = any(name.startswith(CERTIFICATES) for filters in unanswered for name in filters)
        self._client = None
        self._unsent = {0: deque(), 1: deque()}
        self._subscribing.clear()
        self._unsubscribing.clear()
        self._granted.clear()
        self._fetched.clear()

    def _change(
        self, client: mqtt.Client, added: Iterable[str], dropped: Iterable[str], held: Collection[str] = ()
    ) -> None:
        self._save()
        for filters in in_packets(self._in_order(dropped)):
            self._unsubscribing[client.unsubscribe(filters)[1]] = filters
        for name in self._in_order(added):
            self._fetched.discard(name)
            is_queued = self._filters[name] and not name.startswith((ROOT, CERTIFICATES))
            if is_queued:
                self._unsent[1].append(name)
            if not (is_queued and name in held):
                self._unsent[0].append(name)
        self._send(client)

    def _in_order(self, filters: Iterable[str]) -> list[str]:
        """The gateway's own first. Wildcards last, since their retained messages may fill the broker's queue."""
        names = (name for name in filters if not (self._skip_certificates and name.startswith(CERTIFICATES)))
        return sorted(names, key=lambda name: (not name.startswith(ROOT), _is_wildcard(name), name))

    def _send(self, client: mqtt.Client) -> None:
        for qos, unsent in self._unsent.items():
            unanswered = sum(request.qos == qos for request in self._subscribing.values())
            while unsent and unanswered < _UNANSWERED_PACKETS[qos]:
                taken = [unsent.popleft() for _ in range(min(FILTERS_A_PACKET, len(unsent)))]
                filters = [name for name in taken if name in self._filters]
                if qos:
                    self._ask(client, [name for name in filters if _is_wildcard(name) and name not in self._fetched], 0)
                self._ask(client, filters, qos)
                unanswered += bool(filters)
            if unsent:
                return  # QoS 0 must not follow QoS 1

    def _ask(self, client: mqtt.Client, filters: list[str], qos: int) -> None:
        if not filters:
            return
        if client.protocol == mqtt.MQTTv5:  # 3.1.1 cannot decline the second copy of a retained message
            mid = client.subscribe([(name, _options(qos, name in self._fetched)) for name in filters])[1]
        else:
            mid = client.subscribe([(name, qos) for name in filters])[1]
        self._subscribing[mid] = _Request(filters, qos, time.monotonic())
        if qos == 0:
            self._fetched.update(filters)

    def _subscribed(self, mid: int | None, reasons: list[ReasonCode]) -> None:
        request = self._subscribing.pop(mid, None)
        if request is None or self._client is None:
            return
        for name, reason in zip(request.filters, reasons, strict=False):
            if name in self._filters:
                self._note_answer(name, reason)
        self._send(self._client)
        if self.refused and not self._subscribing:
            self._fit_the_limit()

    def _note_answer(self, name: str, reason: ReasonCode) -> None:
        if not reason.is_failure:
            self._granted.add(name)
            self.refused.discard(name)
        elif name not in self._granted and not name.startswith(CERTIFICATES):  # QoS 0 holds if only 1 is refused
            self.refused.add(name)
            self._quota_exceeded |= reason == "Quota exceeded"

    def _fit_the_limit(self) -> None:
        is_full = self._quota_exceeded or len(self._granted) == _AWS_FILTERS
        if self._limit is None and self._may_widen and is_full:
            self._limit = len(self._granted)
        elif self._limit and self.refused - self._wanted.keys():  # wildcards are forbidden; some sensors beat none
            self._limit = None
            self._may_widen = False
        else:
            return
        self.want(self._wanted)
        if self._client:
            self._change(self._client, self.refused, ())

    def _unsubscribed(self, mid: int) -> None:
        self._stale.difference_update(self._unsubscribing.pop(mid, ()))
        if not self._unsubscribing:
            self._save()

    def _save(self) -> None:
        if self._session:
            held = self._filters.keys() | self._stale
            self._session.save(frozenset(name for name in held if not name.startswith(ROOT)))


def _is_wildcard(name: str) -> bool:
    return "+" in name or "#" in name


def _options(qos: int, is_fetched: bool) -> SubscribeOptions:
    retained = SubscribeOptions.RETAIN_DO_NOT_SEND if is_fetched else SubscribeOptions.RETAIN_SEND_ON_SUBSCRIBE
    return SubscribeOptions(qos, retainHandling=retained)


def widened(filters: dict[str, int], limit: int) -> dict[str, int]:
    """Filters that match all that these do, with at most `limit` outside `kith/` if their first levels allow it.

    Long shared prefixes become wildcards first, so that little else is let in.
    """
    own = {name: qos for name, qos in filters.items() if name.startswith(ROOT)}
    rest = {name: qos for name, qos in filters.items() if name not in own}
    for depth in range(max((name.count("/") for name in rest), default=0), 0, -1):
        groups: dict[str, list[str]] = defaultdict(list)
        for name in sorted(rest):
            levels = name.removesuffix("/#").split("/")
            if len(levels) >= depth:
                groups["/".join(levels[:depth])].append(name)
        for prefix, members in sorted(groups.items(), key=lambda group: -len(group[1])):
            # Brokers differ on whether `a/#` matches `a`: AWS IoT Core's does not.
            if len(rest) > limit and len(members) > 1 and prefix not in rest:
                rest[f"{prefix}/#"] = max([rest.pop(name) for name in members])
    return own | rest
