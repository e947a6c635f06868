"""What gateways publish for anyone to read: their newest results, and their alerts."""

import re
import threading
import time
from collections import deque
from copy import copy
from dataclasses import dataclass, field
from datetime import datetime
from typing import TypeVar

import msgspec

from edge_runtime.agent.viewing.messages import Spell
from edge_runtime.alerts.alert import Alert
from edge_runtime.data.sensors import MAX_SENSORS
from edge_runtime.data.topic_names import ROOT
from edge_runtime.mqtt.message import Message
from edge_runtime.mqtt.topics import GATEWAY_ID, topic
from edge_runtime.tasks.activity.spec import Activity
from edge_runtime.tasks.faults.result import FaultResult
from edge_runtime.tasks.results import Result
from edge_runtime.times import to_instant
from training.console.presence import Presence

T = TypeVar("T", bound="Result | Alert | _Timed")
_LEAVES = ("availability", "alerts/+", "activity", "anomaly", "care", "care/month", "faults/#", "fill", "forecast")
TOPICS = [topic("+", leaf) for leaf in _LEAVES]
MAX_GATEWAYS = 1000
_MAX_OPEN_ALERTS = 1000
PROBE_ANSWER = "reply/challenge"
NOT_HEARD = ""
"""The label of a spell in which the gateway or the broker was away."""


class _Timed(msgspec.Struct):
    time: datetime


@dataclass
class Heard:
    """From one gateway."""

    presence: Presence = field(default_factory=lambda: Presence(time.monotonic()))
    open_alerts: dict[str, Alert] = field(default_factory=dict)
    """The last known. They stay while the gateway is away, whatever the broker forgets."""
    unconfirmed: set[str] = field(default_factory=set)
    """The open alerts that have not been heard of again since the broker was away."""
    cleared: deque[Alert] = field(default_factory=lambda: deque(maxlen=200))
    spells: deque[Spell] = field(default_factory=lambda: deque(maxlen=5000))
    faults: dict[str, FaultResult] = field(default_factory=dict)
    payloads: dict[str, bytes] = field(default_factory=dict)
    """Each task's newest result. A forecast can be large, so it is decoded only when a page shows it."""

    def newest(self, task: str, kind: type[T]) -> T | None:
        return _decoded(self.payloads.get(task, b""), kind)

    def latest_instant(self) -> int | None:
        times = [each.time for payload in self.payloads.values() if (each := _decoded(payload, _Timed))]
        return max(map(to_instant, times + [fault.time for fault in self.faults.values()]), default=None)

    def end_the_spell(self) -> None:
        if self.spells and self.spells[-1].label != NOT_HEARD:
            last_word = max(self.latest_instant() or 0, self.spells[-1].time)
            self.spells.append(Spell(time=last_word, label=NOT_HEARD, confidence=0, sensors=()))

    def begins_a_spell(self, said: Activity) -> bool:
        """After an absence, the broker's old copy of the last activity begins none."""
        if not self.spells:
            return True
        last = self.spells[-1]
        return to_instant(said.time) > last.time if last.label == NOT_HEARD else said.label != last.label


class Overheard:
    """`take` and `doubt_retained` are for the network's thread, and `of` for any other."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._heard: dict[str, Heard] = {}

    def of(self, gateway: str) -> Heard:
        """A copy."""
        with self._lock:
            heard = self._heard.get(gateway, Heard())
            return Heard(**{name: copy(value) for name, value in vars(heard).items()})

    def doubt_retained(self) -> None:
        """Nothing tells of an alert that cleared while the broker was away, so what still holds must be heard again."""
        with self._lock:
            for heard in self._heard.values():
                heard.presence.note_new_connection()
                heard.end_the_spell()
                heard.unconfirmed = set(heard.open_alerts)

    def open_alerts(self, gateway: str) -> dict[str, Alert]:
        with self._lock:
            return dict(self._heard[gateway].open_alerts) if gateway in self._heard else {}

    def presence(self, gateway: str) -> Presence:
        """A copy."""
        with self._lock:
            return copy(self._heard[gateway].presence) if gateway in self._heard else Presence(time.monotonic())

    def take_probe_turn(self, gateway: str) -> bool:
        """Whether the caller should probe the gateway now."""
        with self._lock:
            heard = self._heard.get(gateway)
            if heard is None or not heard.presence.needs_a_probe(time.monotonic()):
                return False
            heard.presence.note_probe(time.monotonic())
            return True

    def take(self, message: Message) -> None:
        gateway, _, leaf = message.topic.removeprefix(ROOT).partition("/")
        with self._lock:
            if gateway in self._heard or (len(self._heard) < MAX_GATEWAYS and re.match(GATEWAY_ID, gateway)):
                heard = self._heard.setdefault(gateway, Heard())
                _take(heard, leaf, message.payload)
                if message.payload not in (b"", b"offline") and not message.retained:
                    heard.presence.note_live_message(time.monotonic(), leaf == PROBE_ANSWER)


def _take(heard: Heard, leaf: str, payload: bytes) -> None:
    kind, _, rest = leaf.partition("/")
    if kind == "availability":
        heard.presence.availability = payload
        if payload != b"online":
            heard.end_the_spell()
    elif kind == "reply":
        return
    elif kind == "status":
        # The broker sends its retained alerts before the status, and so does a gateway that has reconnected.
        for alert_id in heard.unconfirmed:
            del heard.open_alerts[alert_id]
        heard.unconfirmed.clear()
    elif kind == "alerts":
        _take_alert(heard, rest, payload)
    elif kind == "faults":
        if (fault := _decoded(payload, FaultResult)) and len(heard.faults) <= MAX_SENSORS:
            heard.faults[fault.sensor] = fault
    else:
        heard.payloads[leaf] = payload
        said = _decoded(payload, Activity) if kind == "activity" else None
        if said and heard.begins_a_spell(said):
            spell = Spell(
                time=to_instant(said.time), label=said.label, confidence=said.confidence, sensors=said.sensors
            )
            heard.spells.append(spell)


def _take_alert(heard: Heard, alert_id: str, payload: bytes) -> None:
    """With no `alert_id` it is an announcement, and otherwise the retained copy of an open alert."""
    alert = alert_from(payload)
    if not alert_id:
        if alert and alert.state == "cleared":
            heard.cleared.append(alert)
        return
    heard.unconfirmed.discard(alert_id)
    if not payload:
        heard.open_alerts.pop(alert_id, None)
    elif alert and (alert_id in heard.open_alerts or len(heard.open_alerts) < _MAX_OPEN_ALERTS):
        heard.open_alerts[alert_id] = alert


def alert_from(payload: bytes) -> Alert | None:
    alert = _decoded(payload, Alert)
    return alert if alert and _is_plausible(alert.time) and _is_plausible(alert.start) else None


def _is_plausible(moment: datetime) -> bool:
    """One at the end of the calendar cannot be put into every zone."""
    return moment.tzinfo is not None and 1970 <= moment.year < 9999


def _decoded(payload: bytes, kind: type[T]) -> T | None:
    """Any client of the broker may have sent it."""
    try:
        found = msgspec.json.decode(payload, type=kind)
    except (ValueError, RecursionError):
        return None
    return found if found.time.tzinfo else None
