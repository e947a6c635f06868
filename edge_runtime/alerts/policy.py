"""Concerns become alerts: each opens once its condition has lasted, and clears once readings show it to be over."""

import hashlib
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from edge_runtime.alerts import outages
from edge_runtime.alerts.alert import Alert, Change
from edge_runtime.alerts.condition import Condition
from edge_runtime.alerts.doubts import Doubts
from edge_runtime.alerts.mutes import Mute
from edge_runtime.alerts.state import Episode, PolicyState
from edge_runtime.errors import KithError
from edge_runtime.stream.stream import GRACE
from edge_runtime.tasks.results import Concern, Contact
from edge_runtime.times import NEVER, to_datetime

_DETAILS = ("severity", "message", "sensors", "seen", "expected")


class AlertPolicy:
    """Has no clock and no I/O, and gives the same alerts however the concerns are cut into batches."""

    def __init__(self, model: str, state: PolicyState | None = None) -> None:
        self.model = model
        self.state = state or PolicyState()
        self._doubts = Doubts()
        self._awaiting_report = {key for key, each in self.state.conditions.items() if each.awaits_report}
        """Spares a search of every condition at each sensor's first report after a gap."""
        self._changes: list[Change] = []
        self._next_due = -NEVER

    @property
    def open_alerts(self) -> list[Alert]:
        return [episode.alert for episode in self.state.episodes.values()]

    def held_back(self, now: int) -> list[Concern]:
        """What would have an alert but for a snooze or maintenance."""
        waiting = (each for each in self.state.conditions.values() if not each.alert and each.ended is None)
        return [each.concern for each in waiting if each.due(-NEVER) <= now < self.state.mutes.hold_back(each.concern)]

    def feed(self, concerns: Iterable[Concern], now: int, contacts: Iterable[Contact] = ()) -> list[Change]:
        """Timers run GRACE behind `now`, because a step's concerns come that late."""
        self._take_in(concerns, contacts, now, not_before=-NEVER)
        return self._taken()

    def catch_up(self, verdicts: Iterable[Concern], now: int, contacts: Iterable[Contact]) -> list[Change]:
        """As `feed`, for what a new engine found in the recording: no alert opens or clears in the past."""
        known = self.state.conditions
        concerns = [replace(verdict, time=now) if verdict.key in known else verdict for verdict in verdicts]
        self._take_in(concerns, contacts, now, not_before=now)
        return self._taken()

    def acknowledge(self, alert_id: str, undo: bool = False) -> list[Change]:
        self._amend(self._episode(alert_id), acknowledged=not undo)
        return self._taken()

    def snooze(self, alert_id: str, until: int, signed: bool = True) -> list[Change]:
        """Its condition opens no new alert until then. If this one is still open then, it is announced again."""
        episode = self._episode(alert_id)
        if episode.alert.severity == "critical" and not signed:
            raise KithError(f"unsigned: the alert {alert_id} is critical, and snoozing it needs --keys")
        earlier = self.state.mutes.snoozes.get(alert_id)
        keys = {episode.alert.key, *episode.keys, *(earlier.keys if earlier else ())}
        self.state.mutes.snoozes[alert_id] = Mute(until=until, ends=until, keys=keys, signed=signed)
        self._amend(episode, snoozed_until=to_datetime(until))
        self._next_due = -NEVER
        return self._taken()

    def end_snooze(self, alert_id: str, now: int) -> list[Change]:
        """Also one whose alert has cleared. What it held back opens now."""
        if (snooze := self.state.mutes.snoozes.get(alert_id)) is None:
            self._episode(alert_id)
            return []
        snooze.ends = min(snooze.ends, now)
        for key in sorted(snooze.keys):
            self._fire_if_due(key, now)
        self._wake(alert_id)
        return self._taken()

    def maintain(self, until: int) -> None:
        """No alert opens until then. A condition that still holds then opens one."""
        self.state.mutes.maintenance = Mute(until=until, ends=until)
        self._next_due = -NEVER

    def retire(self, is_gone: Callable[[Concern], bool], now: int) -> list[Change]:
        """Ends the conditions that nothing watches any more, and says so: it is no all-clear."""
        for key, condition in list(self.state.conditions.items()):
            if is_gone(condition.concern):
                self._end(key, now, remark="No longer watched: ")
        return self._taken()

    def clock_jumped(self, jump: int, now: int) -> None:
        for condition in self.state.conditions.values():
            condition.follow_clock(jump, now)
        self.state.mutes.follow_clock(jump)
        self._doubts.follow_clock(jump)
        self._next_due = -NEVER

    def _take_in(self, concerns: Iterable[Concern], contacts: Iterable[Contact], now: int, not_before: int) -> None:
        events: list[Contact | Concern] = [*contacts, *concerns]  # at one instant, contacts come first
        for event in sorted(events, key=lambda event: event.time):
            self._run_timers(min(event.time, now - GRACE) - 1)
            if isinstance(event, Contact):
                self._note_contact(event)
            else:
                self._note(event, not_before)
        self._run_timers(now - GRACE - 1)

    def _taken(self) -> list[Change]:
        """The changes since the last call, less details that a later change to the same alert supersedes."""
        changes, self._changes = self._changes, []
        newest = {change.alert.id: change for change in changes}
        return [change for change in changes if change.is_news or change is newest[change.alert.id]]

    def _episode(self, alert_id: str) -> Episode:
        if alert_id not in self.state.episodes:
            raise KithError(f"no alert {alert_id!r} is open; `kith alerts` lists those that are")
        return self.state.episodes[alert_id]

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
        conditions = self.state.conditions
        self._fire_if_due(key, concern.time - 1)
        condition = conditions.get(key)
        if concern.came_true and not (condition and condition.alert):
            conditions.pop(key, None)
        elif concern.active and condition is None:
            conditions[key] = condition = Condition(concern, concern.time, not_before=not_before)
            if (unheard_since := self._doubts.unheard_since(concern)) is not None:
                condition.pause(unheard_since)
        elif condition is None:
            return
        elif concern.active:
            condition.concern = concern
            condition.ended = None
            condition.awaits_report = False
            self._reword(condition, concern)
        elif not condition.alert and condition.concern.outage is None:
            del conditions[key]
        elif condition.ended is None and self._doubts.lacks_a_report(condition.concern):
            condition.awaits_report = True
            self._awaiting_report.add(key)
        elif condition.ended is None:
            condition.ended = concern.time
        if condition and condition.ended is not None and concern.follows:
            self._reword(condition, concern)
        self._fire_if_due(key, max(concern.time, not_before), earliest=concern.time)
        if key in conditions:
            self._next_due = min(self._next_due, self._due(key))

    def _reword(self, condition: Condition, concern: Concern) -> None:
        """An open alert keeps its opening words, unless things got worse or its concern `follows` the condition."""
        if (episode := self.state.episodes.get(condition.alert)) is None:
            return
        details = {name: getattr(concern, name) for name in _DETAILS}
        if concern.severity == "critical" and episode.alert.severity != "critical":
            self._announce_again(episode, concern.time, **details)
        elif concern.came_true or concern.follows:
            self._amend(episode, **details)

    def _due(self, key: str) -> int:
        condition = self.state.conditions[key]
        return condition.due(self.state.mutes.hold_back(condition.concern))

    def _run_timers(self, until: int) -> None:
        if until < self._next_due:
            return
        conditions, snoozes = self.state.conditions, self.state.mutes.snoozes
        for _, key in sorted((self._due(key), key) for key in conditions):
            self._fire_if_due(key, until)
        for alert_id in [alert_id for alert_id, snooze in snoozes.items() if snooze.ends <= until]:
            self._wake(alert_id)
        self._next_due = min([*map(self._due, conditions), *(each.ends for each in snoozes.values())], default=NEVER)

    def _wake(self, alert_id: str) -> None:
        """Ends a snooze. An alert that has outlasted it is announced again."""
        snooze = self.state.mutes.snoozes.pop(alert_id)
        if (episode := self.state.episodes.get(alert_id)) and episode.alert.snoozed_until:
            episode.alert = replace(episode.alert, time=to_datetime(snooze.ends), snoozed_until=None)
            self._changes.append(Change(episode.alert, True))
        self._next_due = -NEVER

    def _fire_if_due(self, key: str, until: int, earliest: int = -NEVER) -> None:
        if key not in self.state.conditions or (due := self._due(key)) > until:
            return
        if self.state.conditions[key].ended is None:
            self._open(key, max(due, earliest))
        else:
            self._end(key, due)

    def _open(self, key: str, time: int) -> None:
        condition = self.state.conditions[key]
        concern = condition.concern
        for episode in self.state.episodes.values() if concern.outage else ():
            if span := outages.shared_span(episode, concern):
                self._join(episode, condition, span, time)
                return
        alert = Alert(
            id=hashlib.sha256(f"{key} {condition.since}".encode()).hexdigest()[:12],
            state="open",
            time=to_datetime(time),
            start=to_datetime(condition.since),
            key=key,
            source=key.partition("/")[0],
            model=self.model,
            **{name: getattr(concern, name) for name in _DETAILS},
        )
        condition.alert = alert.id
        self.state.episodes[alert.id] = Episode(alert, [key], concern.outage)
        self._changes.append(Change(alert, True))

    def _join(self, episode: Episode, condition: Condition, span: tuple[int, int], time: int) -> None:
        members = self._members(episode)
        is_news = outages.joining_is_news(episode, members, condition.concern)
        condition.alert = episode.alert.id
        episode.outage = span
        episode.keys.append(condition.concern.key)
        details = outages.describe([*members, condition.concern])
        if is_news:
            self._announce_again(episode, time, **details)
        else:
            self._amend(episode, **details)

    def _end(self, key: str, time: int, remark: str = "") -> None:
        episode = self.state.episodes.get(self.state.conditions.pop(key).alert)
        if episode is None:
            return
        episode.keys.remove(key)
        if not episode.keys:
            alert = self.state.episodes.pop(episode.alert.id).alert
            cleared = replace(alert, state="cleared", time=to_datetime(time), message=remark + alert.message)
            self._changes.append(Change(cleared, True))
        elif any(self.state.conditions[other].ended is None for other in episode.keys):
            self._amend(episode, **outages.describe(self._members(episode)))

    def _members(self, episode: Episode) -> list[Concern]:
        return [self.state.conditions[key].concern for key in episode.keys]

    def _announce_again(self, episode: Episode, time: int, **details: object) -> None:
        """It has become more than what was acknowledged or snoozed."""
        fresh = {"time": to_datetime(time), "acknowledged": False, "snoozed_until": None}
        episode.alert = replace(episode.alert, **fresh, **details)
        self._changes.append(Change(episode.alert, True))

    def _amend(self, episode: Episode, **details: object) -> None:
        episode.alert = replace(episode.alert, **details)
        for row, change in enumerate(self._changes):
            if change.alert.id == episode.alert.id and change.alert.time == episode.alert.time:
                self._changes[row] = Change(episode.alert, change.is_news)  # not yet told: tell it once, whole
                return
        self._changes.append(Change(episode.alert, False))
