"""How a feature joins the agent.

Each module of `edge_runtime.agent.services` has `start(agent) -> Service | None`, and gives None where the
gateway's config has no use for it. Every method but `prepare` is called on the agent's own thread.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from edge_runtime.alerts.alert import Change
from edge_runtime.bundle.bundle import Bundle
from edge_runtime.data.readings import Readings
from edge_runtime.engine.engine import Engine
from edge_runtime.tasks.results import Result

if TYPE_CHECKING:
    from edge_runtime.agent.agent import Agent


@dataclass(frozen=True)
class Command:
    arguments: type
    """A msgspec type that the command's JSON must fit."""
    handle: Callable[[Any], object]
    """Gives the reply, or raises KithError with the reason for refusing.

    Slow work gives a `concurrent.futures.Future` of the reply. What is private gives `updates.messages.Sealed`.
    """
    polled: bool = False
    """It changes nothing and is asked every few seconds, so it is logged only once in ten minutes."""


class Service:
    def __init__(self, agent: Agent) -> None:
        self.agent = agent

    def starting_bundle(self, named: Bundle | None) -> Bundle | None:
        """The bundle to start on, given the one on the command line."""
        return named

    def prepare(self, engine: Engine) -> None:
        """A new engine is about to be warmed and go live. For a switch, this runs on the worker's thread."""

    def on_switch(self) -> None:
        """`agent.engine` is new: at the start, after an update, or after the clock jumped."""

    def topics(self) -> list[str]:
        """Subscriptions on the main broker. Wildcards work only under `kith/`. See `Agent.resubscribe`."""
        return []

    def on_connect(self) -> None:
        """The main broker is there, for the first time or again."""

    def on_message(self, topic: str, payload: bytes, retained: bool) -> None:
        """A message that matches one of `topics`."""

    def on_readings(self, readings: Readings, results: list[Result]) -> None:
        """A batch went through the engine. This is the hot path: prefer reading `agent.engine` in `tick`."""

    def on_alert(self, change: Change) -> None:
        """An alert opened, cleared or was amended."""

    def tick(self) -> None:
        """Called about once a second."""

    def commands(self) -> dict[str, Command]:
        """By kind, the last level of `kith/<gateway>/command/<kind>`."""
        return {}

    def status(self) -> dict[str, object]:
        """Fields for the retained status. Set `agent.status_is_stale` to send a change within a second."""
        return {}

    def problems(self) -> list[str]:
        """What is wrong now, in plain words, for the log and the status."""
        return []

    def close(self) -> None:
        """The agent is stopping cleanly."""
