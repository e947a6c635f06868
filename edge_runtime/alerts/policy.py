"""Concerns become alerts: each opens once its condition has lasted, and clears once readings show it to be over."""

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from edge_runtime.alerts.alert import Alert, Change
from edge_runtime.alerts.budget import Budget
from edge_runtime.alerts.condition import Condition
from edge_runtime.alerts.doubts import Doubts
from edge_runtime.alerts.incidents import Incidents
from edge_runtime.alerts.mutes import Mute
from edge_runtime.alerts.state import Incident, PolicyState
from edge_runtime.bundle.bundle import Bundle
from edge_runtime.errors import KithError
from edge_runtime.stream.stream import GRACE
from edge_runtime.tasks.results import Concern, Contact
from edge_runtime.times import NEVER, to_datetime

_CONDITION, _SNOOZE, _SETTLING = range(3)
"""The kinds of timer, in the order in which those of one instant run."""


class AlertPolicy:
    """Has no clock and no I/O, and gives the same alerts however the concerns are cut into batches."""

    def __init__(self, model: str, state: PolicyState | None = None) -> None:
        self.state = state or PolicyState()
        self.budget = Budget(self.state.spending)
        self.incidents = Incidents(model, self.state)
        self._doubts = Doubts()
        self._awaiting_report = {key for key, each in self.state.conditions.items() if each.awaits_report}
        """Spares a search of every condition at each sensor's first report after a gap."""
        self._next_due = -NEVER

    @classmethod
    def of(cls, bundle: Bundle) -> "AlertPolicy":
        policy = cls(bundle.digest)
        policy.use(bundle)
        return policy

    def use(self, bundle: Bundle) -> None:
        """Takes the site's budget, time zone and units."""
        self.incidents.use(bundle)
        self.budget.set(bundle.manifest.alerts.false_alarms_per_week, bundle.manifest.trained_on)
        self.budget.anomaly_alerts = "anomaly" in bundle.manifest.tasks and bundle.manifest.may_alert("anomaly")
        self._next_due = -NEVER

    @property
    def open_alerts(self) -> list[Alert]:
        return [incident.alert for incident in self.state.incidents.values()]

    def held_back(self, now: int) -> list[Concern]:
        """What would have an alert but for a snooze, maintenance or the budget."""
        waiting = (each for each in self.state.conditions.values() if not each.alert and each.ended is None)
        muted_until = self.state.mutes.hold_back
        return [
            each.concern
            for each in waiting
            if each.below_the_bar or each.due(-NEVER) <= now < muted_until(each.concern)
        ]

    def feed(self, concerns: Iterable[Concern], now: int, contacts: Iterable[Contact] = ()) -> list[Change]:
        """Timers run GRACE behind `now`, because a step's concerns come that late."""
        self._take_in(concerns, contacts, now, not_before=-NEVER)
        return self.incidents.taken()

    def catch_up(self, verdicts: Iterable[Concern], now: int, contacts: Iterable[Contact]) -> list[Change]:
        """As `feed`, for what a new engine found in the recording: no alert opens or clears in the past."""
        known = self.state.conditions
        concerns = [replace(verdict, time=now) if verdict.key in known else verdict for verdict in verdicts]
        self._take_in(concerns, contacts, now, not_before=now)
        return self.incidents.taken()

    def acknowledge(self, alert_id: str, undo: bool = False) -> list[Change]:
        self.incidents.amend(self.incidents.named(alert_id), acknowledged=not undo)
        return self.incidents.taken()

    def snooze(self, alert_id: str, until: int, signed: bool = True) -> list[Change]:
        """Its incident opens no new alert until then. If this one is still open then, it is announced again."""
        incident = self.incidents.named(alert_id)
        if incident.alert.severity == "critical" and not signed:
            raise KithError(f"unsigned: the alert {alert_id} is critical, and snoozing it needs --keys")
        earlier = self.state.mutes.snoozes.get(alert_id)
        keys = {incident.alert.key, *incident.keys, *(earlier.keys if earlier else ())}
        sensors = {*incident.alert.sensors, *(earlier.sensors if earlier else ())}
        self.state.mutes.snoozes[alert_id] = Mute(until=until, ends=until, keys=keys, sensors=sensors, signed=signed)
        self.incidents.amend(incident, snoozed_until=to_datetime(until))
        self._next_due = -NEVER
        return self.incidents.taken()

    def end_snooze(self, alert_id: str, now: int) -> list[Change]:
        """Also one whose alert has cleared. What it held back opens now."""
        if (snooze := self.state.mutes.snoozes.get(alert_id)) is None:
            self.incidents.named(alert_id)
            return []
        snooze.ends = min(snooze.ends, now)
        for key in sorted(key for key, each in self.state.conditions.items() if snooze.covers(each.concern)):
            self._fire_if_due(key, now)
        self._wake(alert_id)
        return self.incidents.taken()

    def maintain(self, until: int) -> None:
        """No alert opens until then. A condition that still holds then opens one."""
        self.state.mutes.maintenance = Mute(until=until, ends=until)
        self._next_due = -NEVER

    def retire(self, is_gone: Callable[[Concern], bool], now: int) -> list[Change]:
        """Ends the conditions that nothing watches any more, and says so: it is no all-clear."""
        for key, condition in list(self.state.conditions.items()):
            if is_gone(condition.concern):
                self._end(key, now, remark="No longer watched")
        return self.incidents.taken()

    def clock_jumped(self, jump: int, now: int) -> None:
        for condition in self.state.conditions.values():
            condition.follow_clock(jump, now)
        for incident in self.state.incidents.values():
            if incident.steady_since is not None:
                incident.steady_since = min(incident.steady_since + jump, now)
        self.state.spending.follow_clock(jump, now)
        self.state.mutes.follow_clock(jump)
        self._doubts.follow_clock(jump)
        self._next_due = -NEVER

    def _take_in(self, concerns: Iterable[Concern], contacts: Iterable[Contact], now: int, not_before: int) -> None:
        events: list[Contact | Concern] = [*contacts, *concerns]  # at one instant, contacts come first
        for event in sorted(events, key=lambda event: event.time):
            if self.state.spending.since == NEVER:
                self.state.spending.since = max(event.time, not_before)
            self._run_timers(min(event.time, now - GRACE) - 1)
            if isinstance(event, Contact):
                self._note_contact(event)
            else:
                self._note(event, not_before)
        self._run_timers(now - GRACE - 1)

    def _note_contact(self, contact: Contact) -> None:
        self._doubts.note(contact)
        if contact.kind == "reported":
            self._confirm_ends(contact.time)
            return
        for condition in self.state.conditions.values():
            if (unheard_since := self._doubts.unheard_since(condition.concern)) is None:
                condition.resume(contact.time)
            else:
                condition.pause(unheard_since)
        self._next_due = -NEVER

    def _confirm_ends(self, time: int) -> None:
        for key in list(self._awaiting_report):
            condition = self.state.conditions.get(key)
            if not (condition and condition.awaits_report):
                self._awaiting_report.remove(key)
            elif not self._doubts.lacks_a_report(condition.concern):
                condition.awaits_report = False
                condition.ended = time
                self._next_due = min(self._next_due, self._due(key))

    def _note(self, concern: Concern, not_before: int) -> None:
        key = concern.key
        self._fire_if_due(key, concern.time - 1)
        condition = self.state.conditions.get(key)
        if concern.came_true and not (condition and condition.alert):
            self.state.conditions.pop(key, None)
        elif concern.active:
            self._note_holding(condition or self._begin(concern, not_before), concern)
        elif condition is None:
            return
        elif concern.dismissed:
            self._end(key, concern.time, remark=concern.dismissed)
        else:
            self._note_over(condition, concern)
        self._fire_if_due(key, max(concern.time, not_before), earliest=concern.time)

    def _begin(self, concern: Concern, not_before: int) -> Condition:
        self.state.conditions[concern.key] = condition = Condition(concern, concern.time, not_before=not_before)
        if (unheard_since := self._doubts.unheard_since(concern)) is not None:
            condition.pause(unheard_since)
        return condition

    def _note_holding(self, condition: Condition, concern: Concern) -> None:
        condition.concern = concern
        if concern.strength > condition.peak:
            condition.peak = concern.strength
            condition.worst = concern.message
        condition.ended = None
        condition.awaits_report = False
        condition.below_the_bar = False  # the budget is asked again
        self.budget.follow(condition)
        self._follow(condition, concern.time)

    def _note_over(self, condition: Condition, concern: Concern) -> None:
        waits_to_clear = condition.alert or condition.concern.outage or condition.below_the_bar
        if not waits_to_clear:
            del self.state.conditions[concern.key]
        elif condition.ended is None and self._doubts.lacks_a_report(condition.concern):
            condition.awaits_report = True
            self._awaiting_report.add(concern.key)
        elif condition.ended is None:
            condition.ended = concern.time
        if condition.ended is not None and not condition.concern.outage:
            if concern.follows:
                words = {"message": concern.message, "seen": concern.seen, "expected": concern.expected}
                condition.concern = replace(condition.concern, **words)
            self._follow(condition, concern.time)

    def _follow(self, condition: Condition, time: int) -> None:
        if incident := self.state.incidents.get(condition.alert):
            bar = self.budget.bar(condition.concern, time) if incident.alert.settled else 0.0
            self.incidents.follow(incident, time, bar=bar)
            self._review(incident)

    def _review(self, incident: Incident) -> None:
        """After a change to an incident. What ends in a crossed limit was no false alarm."""
        if "limit" in incident.alert.sources:
            for member in self.incidents.members(incident):
                self.budget.refund(member)
        self._next_due = min(self._next_due, self.incidents.settles_at(incident))

    def _due(self, key: str) -> int:
        condition = self.state.conditions[key]
        mutes = self.state.mutes
        muted_until = mutes.hold_back(condition.concern)
        is_snoozed = muted_until > mutes.maintenance_ends and not condition.alert
        if is_snoozed and self.incidents.with_its_cause(condition):  # joining an open alert disturbs nobody
            muted_until = mutes.maintenance_ends
        return condition.due(muted_until)

    def _run_timers(self, until: int) -> None:
        """In the order of their times, since one may decide what the next joins, or set an earlier one."""
        state = self.state
        while self._next_due <= until:
            timers = [
                *((self._due(key), _CONDITION, key) for key in state.conditions),
                *((snooze.ends, _SNOOZE, name) for name, snooze in state.mutes.snoozes.items()),
                *((self.incidents.settles_at(each), _SETTLING, name) for name, each in state.incidents.items()),
            ]
            self._next_due = NEVER
            for time, kind, name in sorted(timers):
                if time > min(until, self._next_due):
                    self._next_due = min(self._next_due, time)
                    break
                if kind == _CONDITION:
                    self._fire_if_due(name, time)
                elif kind == _SNOOZE:
                    self._wake(name)
                elif incident := state.incidents.get(name):
                    self.incidents.settle_if_due(incident, time)
                    self._review(incident)

    def _wake(self, alert_id: str) -> None:
        """Ends a snooze. An alert that has outlasted it is announced again, unless it has settled."""
        snooze = self.state.mutes.snoozes.pop(alert_id)
        incident = self.state.incidents.get(alert_id)
        if incident and incident.alert.settled:
            self.incidents.amend(incident, snoozed_until=None)
        elif incident and incident.alert.snoozed_until:
            self.incidents.announce_again(incident, snooze.ends)
        self._next_due = -NEVER

    def _fire_if_due(self, key: str, until: int, earliest: int = -NEVER) -> None:
        if (condition := self.state.conditions.get(key)) is None:
            return
        time = max(due := self._due(key), earliest)
        if due > until:
            self._next_due = min(self._next_due, due)
        elif condition.ended is not None:
            self._end(key, due)
        elif self.incidents.with_its_cause(condition) or self.budget.admits(condition, time):
            self._review(self.incidents.open(condition, time))
        else:
            condition.below_the_bar = True

    def _end(self, key: str, time: int, remark: str = "") -> None:
        condition = self.state.conditions[key]
        self.incidents.leave(condition, time, remark)
        del self.state.conditions[key]
        if incident := self.state.incidents.get(condition.alert):
            self._review(incident)
