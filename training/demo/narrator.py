"""Tells what the demo's agent publishes, a line at a time."""

from datetime import datetime
from typing import Any

import click
import msgspec

from training.connection import Message


class Narrator:
    def __init__(self) -> None:
        self.online = False
        self.newest_step = ""
        self._filling: set[str] = set()

    def hear(self, message: Message) -> None:
        leaf = message.topic.split("/", 2)[2]
        if leaf == "availability":
            self.online = message.payload == b"online"
        elif leaf == "alerts":
            self._alert(msgspec.json.decode(message.payload))
        elif leaf == "activity":
            result = msgspec.json.decode(message.payload)
            say(result["time"], "activity", f"{result['label']} ({result['confidence']:.0%} sure)")
        elif leaf == "fill":
            self._estimates(msgspec.json.decode(message.payload))
        elif leaf == "forecast":
            self.newest_step = msgspec.json.decode(message.payload)["time"]

    def _alert(self, alert: dict[str, Any]) -> None:
        if alert["state"] == "open":
            say(alert["time"], "ALERT", f"{alert['message']} [{alert['source']}]", "red")
        else:
            say(alert["time"], "cleared", alert["key"], "green")

    def _estimates(self, result: dict[str, Any]) -> None:
        for name in sorted(result["values"].keys() - self._filling):
            value, low, high = (result[field][name] for field in ("values", "low", "high"))
            say(result["time"], "estimate", f"{name} would read {value:.1f} ({low:.1f} to {high:.1f})", "yellow")
        self._filling = set(result["values"])


def say(time: str, kind: str, text: str, colour: str | None = None) -> None:
    click.echo(f"{datetime.fromisoformat(time):%H:%M}  {click.style(f'{kind:<9}', colour)} {text}")
