"""Tells what the demo's agent publishes, a line at a time and in the order of the simulated day."""

import threading
import time
from bisect import insort
from collections import deque
from datetime import datetime
from typing import Any

import click
import msgspec

from edge_runtime.mqtt.message import Message

_LAG_S = 0.5
"""Tasks and alerts are published apart, so a line waits this long for any that belong before it."""


class Narrator:
    """Turns the agent's messages into lines for a person."""

    def __init__(self) -> None:
        self.online = False
        self.newest_step = ""
        self._filling: set[str] = set()
        self._opened: dict[str, str] = {}
        self._sources: dict[str, set[str]] = {}
        self._steps: deque[tuple[float, str]] = deque()
        self._lines: list[tuple[datetime, str]] = []
        self._lock = threading.Lock()

    def hear(self, message: Message) -> None:
        leaf = message.topic.split("/", 2)[2]
        if leaf == "availability":
            self.online = message.payload == b"online"
        elif leaf == "alerts":
            self._alert(msgspec.json.decode(message.payload))
        elif leaf.startswith("alerts/") and message.payload:
            self._details(msgspec.json.decode(message.payload))
        elif leaf == "activity":
            result = msgspec.json.decode(message.payload)
            self.say(result["time"], "activity", f"{result['label']} ({result['confidence']:.0%} sure)")
        elif leaf == "fill":
            self._estimates(msgspec.json.decode(message.payload))
        elif leaf == "forecast":
            self.newest_step = msgspec.json.decode(message.payload)["time"]
            self._steps.append((time.monotonic(), self.newest_step))
            while self._steps and self._steps[0][0] < time.monotonic() - _LAG_S:
                self._tell(before=datetime.fromisoformat(self._steps.popleft()[1]))

    def say(self, when: str, kind: str, text: str, colour: str | None = None) -> None:
        """The line is printed once the agent has passed its time."""
        at = datetime.fromisoformat(when)
        line = f"{at:%H:%M}  {click.style(f'{kind:<9}', colour)} {text}"
        with self._lock:
            insort(self._lines, (at, line), key=lambda each: each[0])

    def finish(self) -> None:
        time.sleep(_LAG_S)
        self._tell(before=None)

    def _tell(self, before: datetime | None) -> None:
        with self._lock:
            while self._lines and (before is None or self._lines[0][0] < before):
                click.echo(self._lines.pop(0)[1])

    def _alert(self, alert: dict[str, Any]) -> None:
        when = alert["time"]
        source = alert["source"]
        is_new = alert["id"] not in self._opened
        opened = self._opened.setdefault(alert["id"], f"{datetime.fromisoformat(when):%H:%M}")
        if alert["state"] == "open":
            self.say(when, "ALERT" if is_new else "update", f"{alert['message']} [{source}]", "red")
        else:
            self.say(when, "cleared", f"the alert of {opened} [{source}]", "green")

    def _details(self, alert: dict[str, Any]) -> None:
        """Another task that finds the same thing joins the alert, and disturbs nobody again."""
        known = self._sources.setdefault(alert["id"], set())
        known.add(alert["source"])
        for source in sorted(set(alert["sources"]) - known):
            known.add(source)
            self.say(max(self.newest_step, alert["time"]), "joins it", f"{alert['message']} [{source}]", "yellow")

    def _estimates(self, result: dict[str, Any]) -> None:
        for name in sorted(result["values"].keys() - self._filling):
            value, low, high = (result[field][name] for field in ("values", "low", "high"))
            self.say(result["time"], "estimate", f"{name} would read {value:.1f} ({low:.1f} to {high:.1f})", "yellow")
        self._filling = set(result["values"])
