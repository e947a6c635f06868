"""Answers `ack`, `snooze` and `maintenance`, and shows every mute in the status."""

from functools import partial

from edge_runtime.agent.parts.alert_desk import AlertDesk
from edge_runtime.agent.parts.running import Running
from edge_runtime.agent.parts.service import Command, Service
from edge_runtime.agent.parts.status import StatusBoard
from edge_runtime.alerts.commands import ALL, Acknowledge, HeldBack, Maintenance, ShownSnooze, Snooze
from edge_runtime.times import iso, micros, to_datetime

_MOST_LISTED = 100
"""Some brokers cap a packet at 128 KB."""
_MOST_KEYS = 5


class Muting(Service):
    """What people do about alerts."""

    def __init__(self, running: Running, alerts: AlertDesk, status: StatusBoard) -> None:
        self._running = running
        self._alerts = alerts
        self._policy = alerts.policy
        self._board = status
        self._shown: dict[str, object] = {}

    def commands(self) -> dict[str, Command]:
        return {
            "ack": Command(Acknowledge, self._acknowledge),
            "snooze": Command(Snooze, self._snooze, handle_unsigned=partial(self._snooze, signed=False)),
            "maintenance": Command(Maintenance, self._maintain),
        }

    def tick(self) -> None:
        if (shown := self.status()) != self._shown:
            self._shown = shown
            self._board.is_stale = True

    def status(self) -> dict[str, object]:
        mutes = self._policy.state.mutes
        now = self._running.now
        maintenance_ends = mutes.maintenance.ends if mutes.maintenance and mutes.maintenance.ends > now else None
        snoozes = [
            ShownSnooze(alert_id, sorted(snooze.keys)[:_MOST_KEYS], to_datetime(snooze.ends))
            for alert_id, snooze in mutes.snoozes.items()
            if snooze.ends > now
        ]
        held_back = self._policy.held_back(now)
        held_back.sort(key=lambda concern: concern.severity != "critical")
        return {
            "maintenance_until": iso(maintenance_ends) if maintenance_ends else None,
            "snoozes": snoozes[:_MOST_LISTED],
            "held_back": [HeldBack(each.key, each.severity, each.message) for each in held_back[:_MOST_LISTED]],
        }

    def _acknowledge(self, command: Acknowledge) -> dict[str, object]:
        chosen = list(self._policy.state.incidents) if command.alert == ALL else [command.alert]
        self._alerts.announce([change for each in chosen for change in self._policy.acknowledge(each, command.undo)])
        return {"alerts": chosen}

    def _snooze(self, command: Snooze, signed: bool = True) -> dict[str, object]:
        if not command.seconds:
            return self._end_snoozes(command.alert)
        until = self._running.now + micros(command.seconds)
        chosen = [command.alert]
        critical = []
        if command.alert == ALL:
            critical = [alert.id for alert in self._policy.open_alerts if alert.severity == "critical" and not signed]
            chosen = [alert.id for alert in self._policy.open_alerts if alert.id not in critical]
        self._alerts.announce([change for each in chosen for change in self._policy.snooze(each, until, signed)])
        return {"alerts": chosen, "until": iso(until), "need_keys": critical}

    def _end_snoozes(self, which: str) -> dict[str, object]:
        now = self._running.now
        chosen = list(self._policy.state.mutes.snoozes) if which == ALL else [which]
        self._alerts.announce([change for alert_id in chosen for change in self._policy.end_snooze(alert_id, now)])
        return {"alerts": chosen, "until": iso(now)}

    def _maintain(self, command: Maintenance) -> dict[str, object]:
        until = self._running.now + micros(command.seconds)
        self._policy.maintain(until)
        self._alerts.announce([])
        return {"until": iso(until) if command.seconds else None}
