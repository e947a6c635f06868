"""Answers `accept`: a person takes the change behind an alert for the new normal."""

from edge_runtime.agent.parts.alert_desk import AlertDesk
from edge_runtime.agent.parts.running import Running
from edge_runtime.agent.parts.service import Command, Service
from edge_runtime.alerts.commands import SETTLED, Accept
from edge_runtime.alerts.state import Incident
from edge_runtime.errors import KithError


class Accepting(Service):
    """The sensors get new baselines, and the alert clears as accepted."""

    def __init__(self, running: Running, alerts: AlertDesk) -> None:
        self._running = running
        self._alerts = alerts
        self._policy = alerts.policy

    def commands(self) -> dict[str, Command]:
        return {"accept": Command(Accept, self._accept)}

    def _accept(self, command: Accept) -> dict[str, object]:
        engine = self._running.required_engine()
        if command.alert == SETTLED:
            chosen = [incident for incident in self._policy.state.incidents.values() if incident.alert.settled]
        else:
            chosen = [self._policy.incidents.named(command.alert)]
            self._check_is_a_change(chosen[0])
        ids = [incident.alert.id for incident in chosen]
        members = [member.concern for incident in chosen for member in self._policy.incidents.members(incident)]
        names = {name for concern in members for name in concern.sensors}
        self._alerts.take(engine.accept(names, {concern.key for concern in members}).concerns)
        return {"alerts": ids}

    def _check_is_a_change(self, incident: Incident) -> None:
        for member in self._policy.incidents.members(incident):
            concern = member.concern
            if concern.source in ("limit", "forecast"):
                raise KithError("it is about a limit that you have set; change that with `kith amend`, or snooze it")
            if concern.source not in ("anomaly", "faults") or concern.key.endswith("/invalid"):
                raise KithError("only a change in readings can be accepted; this alert clears when its cause ends")
