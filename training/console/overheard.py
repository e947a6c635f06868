"""What gateways publish for anyone to read: their newest results, and their alerts."""

import re
import threading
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
from edge_runtime.tasks.faults.task import FaultResult
from edge_runtime.tasks.results import Result
from edge_runtime.times import to_instant

T = TypeVar("T", bound="Result | Alert | _Timed")
_LEAVES = ("availability", "alerts/+", "activity", "anomaly", "faults/#", "fill", "forecast")
TOPICS = [topic("+", leaf) for leaf in _LEAVES]
MAX_GATEWAYS = 1000
_MAX_OPEN_ALERTS = 1000


class _Timed(msgspec.Struct):
    time: datetime


@dataclass
class Heard:
    """From one gateway."""

    online: bool = False
    open_alerts: dict[str, Alert] = field(default_factory=dict)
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


class Overheard:
    """`take` and `forget_retained` are for the network's thread, and `of` for any other."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._heard: dict[str, Heard] = {}

    def of(self, gateway: str) -> Heard:
        """A copy."""
        with self._lock:
            heard = self._heard.get(gateway, Heard())
            return Heard(**{name: copy(value) for name, value in vars(heard).items()})

    def forget_retained(self) -> None:
        """Nothing tells of an alert that cleared while the broker was away, so what still holds must be heard again."""
        with self._lock:
            for heard in self._heard.values():
                heard.online, heard.open_alerts = False, {}

    def take(self, message: Message) -> None:
        gateway, _, leaf = message.topic.removeprefix(ROOT).partition("/")
        with self._lock:
            if gateway in self._heard or (len(self._heard) < MAX_GATEWAYS and re.match(GATEWAY_ID, gateway)):
                _take(self._heard.setdefault(gateway, Heard()), leaf, message.payload)


def _take(heard: Heard, leaf: str, payload: bytes) -> None:
    kind, _, rest = leaf.partition("/")
    if kind == "availability":
        heard.online = payload == b"online"
    elif kind == "alerts":
        alert = _decoded(payload, Alert)
        if alert and not alert.start.tzinfo:
            return
        if not rest and alert and alert.state == "cleared":
            heard.cleared.append(alert)
        elif rest and not payload:
            heard.open_alerts.pop(rest, None)
        elif rest and alert and (rest in heard.open_alerts or len(heard.open_alerts) < _MAX_OPEN_ALERTS):
            heard.open_alerts[rest] = alert
    elif kind == "faults":
        if (fault := _decoded(payload, FaultResult)) and len(heard.faults) <= MAX_SENSORS:
            heard.faults[fault.sensor] = fault
    else:
        heard.payloads[kind] = payload
        said = _decoded(payload, Activity) if kind == "activity" else None
        if said and not (heard.spells and heard.spells[-1].label == said.label):
            spell = Spell(
                time=to_instant(said.time), label=said.label, confidence=said.confidence, sensors=said.sensors
            )
            heard.spells.append(spell)


def _decoded(payload: bytes, kind: type[T]) -> T | None:
    """Any client of the broker may have sent it."""
    try:
        found = msgspec.json.decode(payload, type=kind)
    except (ValueError, RecursionError):
        return None
    return found if found.time.tzinfo else None
