"""The open alerts. Each is an incident that conditions join and leave, told when it opens, grows or ends."""

import hashlib
from typing import Any

from msgspec.structs import asdict, replace

from edge_runtime.alerts import causes, outages
from edge_runtime.alerts.alert import Alert, Change
from edge_runtime.alerts.condition import Condition
from edge_runtime.alerts.state import Incident, PolicyState
from edge_runtime.alerts.wording import Wording
from edge_runtime.bundle.bundle import Bundle
from edge_runtime.errors import KithError
from edge_runtime.tasks.results import ACCEPTED, Concern
from edge_runtime.times import DAY, NEVER, Duration, micros, to_datetime, to_instant

_FURTHER = 1.5
"""A settled incident that becomes this many times as strong as it ever was has changed further."""


def _size(members: list[Condition]) -> float:
    """How large their change has been. A fault's strength grows with time alone, so it says nothing of that."""
    return max((each.peak for each in members if each.concern.source != "faults"), default=0.0)


class Incidents:
    """The policy says when a condition is due. This says what becomes of the alerts, and keeps the changes."""

    def __init__(self, model: str, state: PolicyState) -> None:
        self.model = model
        self.wording = Wording()
        self.accept_after = DAY
        self._state = state
        self._changes: list[Change] = []
        self._outdated: dict[str, Incident] = {}
        """Outages are put into words once a batch, as thousands of sensors may join or leave one at once."""

    def use(self, bundle: Bundle) -> None:
        self.model = bundle.digest
        self.wording = Wording(bundle.manifest)
        asked = Duration.parse(bundle.manifest.config.get("anomaly", {}).get("accept_after", "1d"))
        self.accept_after = max(DAY, micros(asked)) if asked else NEVER

    def taken(self) -> list[Change]:
        """The changes since the last call, less new figures that a later change to the same alert supersedes."""
        while self._outdated:
            self._reword_outage(next(iter(self._outdated.values())))
        changes = self._changes
        self._changes = []
        newest = {change.alert.id: change for change in changes}
        kept = []
        most_named: dict[str, int] = {}
        for change in changes:
            alert = change.alert
            has_widened = len(alert.sensors) > most_named.setdefault(alert.id, len(alert.sensors))
            if has_widened:
                most_named[alert.id] = len(alert.sensors)
            if change.is_news or has_widened or change is newest[alert.id]:
                kept.append(change)
        return kept

    def named(self, alert_id: str) -> Incident:
        if alert_id not in self._state.incidents:
            raise KithError(f"no alert {alert_id!r} is open; `kith alerts` lists those that are")
        return self._state.incidents[alert_id]

    def members(self, incident: Incident) -> list[Condition]:
        return [self._state.conditions[key] for key in incident.keys]

    def with_its_cause(self, condition: Condition) -> Incident | None:
        """The newest incident in which another task has found the same thing."""
        if not causes.is_about_readings(condition.concern):
            return None
        for incident in reversed(self._state.incidents.values()):
            if not incident.outage and causes.share_a_cause(incident, self.members(incident), condition):
                return incident
        return None

    def open(self, condition: Condition, time: int) -> Incident:
        """Gives the incident that the condition has opened or joined."""
        concern = condition.concern
        for incident in self._state.incidents.values() if concern.outage else ():
            if span := outages.shared_span(incident, concern):
                is_news = outages.joining_is_news(incident, self._first_concerns(incident), concern)
                incident.outage = span
                return self._join(incident, condition, time, is_news)
        if same := self.with_its_cause(condition):
            return self._join(same, condition, time, is_news=False)
        alert = Alert(
            id=hashlib.sha256(f"{concern.key} {condition.since}".encode()).hexdigest()[:12],
            state="open",
            time=to_datetime(time),
            start=to_datetime(condition.began),
            key=concern.key,
            source=concern.source,
            model=self.model,
            **self.wording.details([condition]),
        )
        condition.alert = alert.id
        urgency = causes.urgency(concern.severity, concern.source)
        incident = Incident(alert, [concern.key], concern.outage, urgency=urgency, steady_since=time)
        self._state.incidents[alert.id] = incident
        self._changes.append(Change(alert, True))
        return incident

    def follow(self, incident: Incident, time: int, is_news: bool = False, bar: float = 0.0) -> None:
        """Brings the alert in line with its conditions. A settled one is news again only above the budget's `bar`."""
        if incident.outage and not is_news:
            self._outdated[incident.alert.id] = incident
            return
        members = self.members(incident)
        details = self.wording.details(members)
        urgency = max(causes.urgency(each.concern.severity, each.concern.source) for each in members)
        was = causes.urgency(incident.alert.severity, incident.alert.source)
        has_grown = urgency > (was if incident.urgency is None else incident.urgency)
        goes_further = bool(incident.alert.settled) and _size(members) > max(_FURTHER * incident.settled_peak, bar)
        incident.urgency = urgency
        if incident.alert.severity == "critical":
            incident.steady_since = time
        if not (is_news or has_grown or goes_further):
            self.amend(incident, **details)
            return
        if not incident.outage:
            leader = causes.leader(members).concern
            details |= {"key": leader.key, "source": leader.source}
        incident.steady_since = time
        self.announce_again(incident, time, acknowledged=False, settled=None, **details)

    def leave(self, condition: Condition, time: int, remark: str = "") -> None:
        """Takes a condition that the policy is about to drop. With its last one an alert clears."""
        if (incident := self._state.incidents.get(condition.alert)) is None:
            return
        if condition.alert in self._outdated and len(incident.alert.sensors) < len(incident.keys):
            self._reword_outage(incident)  # or one that came and went within a batch would never be named
        incident.keys.remove(condition.concern.key)
        if not incident.keys:
            self._outdated.pop(condition.alert, None)
            alert = self._state.incidents.pop(condition.alert).alert
            message = f"{remark}: {alert.message}" if remark else alert.message
            alert = replace(alert, state="cleared", time=to_datetime(time), accepted=remark == ACCEPTED)
            self._changes.append(Change(replace(alert, message=message, **asdict(incident.so_far)), True))
        elif not incident.outage or any(self._state.conditions[key].ended is None for key in incident.keys):
            self.follow(incident, time)

    def settles_at(self, incident: Incident) -> int:
        """Only a statistical finding settles. A limit, a rule or a silence is a problem for as long as it holds."""
        if incident.alert.settled or incident.alert.severity == "critical" or incident.outage:
            return NEVER
        members = self.members(incident)
        if not all(each.peak for each in members) or all(each.ended is not None for each in members):
            return NEVER
        if any(each.paused_at is not None for each in members):
            return NEVER
        since = to_instant(incident.alert.time) if incident.steady_since is None else incident.steady_since
        return max(since + self.accept_after, *(max(each.not_before, each.concern.time) for each in members))

    def settle_if_due(self, incident: Incident, time: int) -> None:
        if self.settles_at(incident) <= time:
            incident.settled_peak = _size(self.members(incident))
            self.amend(incident, settled=to_datetime(time))

    def announce_again(self, incident: Incident, time: int, **details: Any) -> None:
        incident.change(time=to_datetime(time), snoozed_until=None, **details)
        self._changes.append(Change(incident.alert, True))

    def amend(self, incident: Incident, **details: Any) -> None:
        """Changes an alert without announcing it."""
        before = incident.alert
        incident.change(**details)
        if incident.alert == before:
            return
        for row, change in enumerate(self._changes if incident.outage else ()):
            if change.alert.id == before.id and change.alert.time == before.time:
                self._changes[row] = Change(incident.alert, change.is_news)  # not yet told: tell it once, whole
                return
        self._changes.append(Change(incident.alert, False))

    def _reword_outage(self, incident: Incident) -> None:
        del self._outdated[incident.alert.id]
        self.amend(incident, **self.wording.details(self.members(incident)))

    def _first_concerns(self, incident: Incident) -> list[Concern]:
        return [self._state.conditions[key].concern for key in incident.keys[: outages.NAMED_IN_A_SENTENCE]]

    def _join(self, incident: Incident, condition: Condition, time: int, is_news: bool) -> Incident:
        condition.alert = incident.alert.id
        incident.keys.append(condition.concern.key)
        if incident.alert.settled:  # a late second opinion on the same change is no further change
            incident.settled_peak = max(incident.settled_peak, _size([condition]))
        self.follow(incident, time, is_news)
        return incident
