"""How a feature joins the agent: it subclasses `Service`, and `edge_runtime.agent.wiring` lists it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from edge_runtime.agent.parts.failures import Failures
from edge_runtime.alerts.alert import Change
from edge_runtime.bundle.bundle import Bundle
from edge_runtime.data.readings import Readings
from edge_runtime.engine.engine import Engine
from edge_runtime.tasks.results import Result

T = TypeVar("T")


@dataclass(frozen=True)
class Command:
    """What a service answers on `kith/<gateway>/command/<kind>`."""

    arguments: type
    """A msgspec type that the command's JSON must fit."""
    handle: Callable[[Any], object]
    """Gives the reply, or raises KithError with the reason for refusing.

    Slow work gives a `concurrent.futures.Future` of the reply. What is private gives `commands.messages.Sealed`.
    """
    polled: bool = False
    """It changes nothing and is asked every few seconds, so it is logged only once in ten minutes."""
    handle_unsigned: Callable[[Any], object] | None = None
    """Takes the place of `handle` where a sender with no key may do less."""


class Service:
    """The hooks of a feature, which overrides those it needs. All but `prepare` run on the agent's own thread."""

    def starting_bundle(self, named: Bundle | None) -> Bundle | None:
        """The bundle to start on, given the one on the command line."""
        return named

    def before_switch(self, old: Engine) -> None:
        """A new engine is about to be made. This is the moment to copy from `old` what `prepare` will hand on."""

    def prepare(self, engine: Engine, shift: int) -> None:
        """A new engine is about to be warmed and go live: give it what was saved or taught.

        `shift` is how far the clock has just jumped, and is to be added to any saved time.
        For an update this runs on the worker's thread, which must not use the `Store`.
        """

    def on_switch(self, engine: Engine) -> None:
        """This engine has gone live: at the start, after an update, or after the clock jumped."""

    def topics(self) -> list[str]:
        """Subscriptions on the main broker. Wildcards work only under `kith/`. See `Brokers.resubscribe`."""
        return []

    def on_connect(self) -> None:
        """The main broker is there, for the first time or again."""

    def on_online(self) -> None:
        """After `on_connect`, the gateway has said `online`. Home Assistant ignores events that come before that."""

    def on_message(self, topic: str, payload: bytes, retained: bool) -> None:
        """A message that matches one of `topics`."""

    def on_readings(self, readings: Readings, results: list[Result]) -> None:
        """A batch went through the engine. This is the hot path: prefer reading the engine in `tick`."""

    def on_alert(self, change: Change) -> None:
        """An alert opened, cleared or was amended."""

    def tick(self) -> None:
        """Called about once a second."""

    def commands(self) -> dict[str, Command]:
        """By kind, the last level of `kith/<gateway>/command/<kind>`."""
        return {}

    def status(self) -> dict[str, object]:
        """Fields for the retained status. Set `StatusBoard.is_stale` to send a change within a second."""
        return {}

    def problems(self) -> list[str]:
        """What is wrong now, in plain words, for the log and the status."""
        return []

    def close(self) -> None:
        """The agent is stopping cleanly."""


class Services:
    """The agent's services, in the order in which their hooks are called."""

    def __init__(self, failures: Failures) -> None:
        self.listed: list[Service] = []
        self._failures = failures

    def each(self, hook: Callable[[Service], T]) -> list[T]:
        """What each gave. One that fails is counted, and the others are still called."""
        answers = []
        for service in self.listed:
            try:
                answers.append(hook(service))
            except Exception as error:
                self._failures.note(type(service).__name__, error)
        return answers

    def commands(self) -> dict[str, Command]:
        offered = self.each(lambda service: service.commands())
        return {kind: command for commands in offered for kind, command in commands.items()}
