"""Concerns become alerts: hysteresis, one alert per outage, acknowledging, snoozing and maintenance."""

import hashlib
from collections.abc import Callable, Iterable

import msgspec
from msgspec.structs import replace

from edge_runtime.alerts.alert import Alert, Change
from edge_runtime.errors import KithError
from edge_runtime.stream.stream import GRACE
from edge_runtime.tasks.results import Concern
from edge_runtime.times import NEVER, to_datetime

_NAMED_IN_A_SENTENCE = 3
_DETAILS = ("severity", "message", "sensors", "seen", "expected")


class Condition(msgspec.Struct):
    concern: Concern
    """The newest active one."""
    since: int
    ended: int | None = None
    alert: str = ""


class Episode(msgspec.Struct):
    alert: Alert
    keys: list[str]
    outage: tuple[int, int] | None = None


class PolicyState(msgspec.Struct):
    """All that must survive a restart."""

    conditions: dict[str, Condition] = {}
    episodes: dict[str, Episode] = {}
    snoozed: dict[str, int] = {}
    """Until when each key may open no alert."""
    maintenance_until: int = -NEVER


class AlertPolicy:
    def __init__(self, model: str, state: PolicyState | None = None) -> None:
        """Of a saved `state`, conditions with no alert are dropped: nobody saw whether they lasted."""
        self.model = model
        self.state = state or PolicyState()
        self.state.conditions = {key: each for key, each in self.state.conditions.items() if each.alert}
        self._changes: list[Change] = []
        self._next_due = -NEVER

    @property
    def open_alerts(self) -> list[Alert]:
        return [episode.alert for episode in self.state.episodes.values()]

    def feed(self, concerns: Iterable[Concern], now: int) -> list[Change]:
        """Timers run GRACE behind `now`, because a step's concerns come that late."""
        for concern in sorted(concerns, key=lambda concern: concern.time):
            self._run_timers(min(concern.time, now - GRACE) - 1)
            self._note(concern)
        self._run_timers(now - GRACE - 1)
        return self._taken()

    def as_of(self, concern: Concern, now: int) -> Concern:
        """A concern that a new engine found in the recording, such that no alert opens or clears in the past."""
        if concern.key in self.state.conditions:
            return replace(concern, time=now)
        return replace(concern, open_after=max(concern.open_after, now - concern.time))

    def acknowledge(self, alert_id: str) -> list[Change]:
        self._amend(self._episode(alert_id), acknowledged=True)
        return self._taken()

    def snooze(self, alert_id: str, until: int) -> list[Change]:
        """Its condition opens no new alert until then. If this one is still open then, it is announced again."""
        episode = self._episode(alert_id)
        self.state.snoozed |= dict.fromkeys([episode.alert.key, *episode.keys], until)
        self._amend(episode, snoozed_until=to_datetime(until))
        self._next_due = -NEVER
        return self._taken()

    def maintain(self, until: int) -> None:
        """No alert opens until then. A condition that still holds then opens one."""
        self.state.maintenance_until = until
        self._next_due = -NEVER

    def retire(self, is_gone: Callable[[Concern], bool], now: int) -> list[Change]:
        """Ends the conditions that nothing watches any more."""
        for key, condition in list(self.state.conditions.items()):
            if is_gone(condition.concern):
                self._end(key, now)
        return self._taken()

    def clock_jumped(self, jump: int, now: int) -> None:
        """Hysteresis moves with the clock, but not past `now`: what was saved before a boot had the right time.

        A snooze may end early, but never late.
        """
        state, back = self.state, min(jump, 0)
        for condition in state.conditions.values():
            condition.since = min(condition.since + jump, now)
            condition.ended = None if condition.ended is None else min(condition.ended + jump, now)
        state.snoozed = {key: until + back for key, until in state.snoozed.items()}
        state.maintenance_until += back
        self._next_due = -NEVER

    def _taken(self) -> list[Change]:
        """The changes since the last call, less details that a later change to the same alert supersedes."""
        changes, self._changes = self._changes, []
        newest = {change.alert.id: change for change in changes}
        return [change for change in changes if change.is_news or change is newest[change.alert.id]]

    def _episode(self, alert_id: str) -> Episode:
        if alert_id not in self.state.episodes:
            raise KithError(f"no alert {alert_id!r} is open; `kith alerts` lists those that are")
        return self.state.episodes[alert_id]

    def _note(self, concern: Concern) -> None:
        key, conditions = concern.key, self.state.conditions
        self._fire_if_due(key, concern.time - 1)
        condition = conditions.get(key)
        if concern.came_true and not (condition and condition.alert):
            conditions.pop(key, None)
        elif concern.active and condition is None:
            conditions[key] = Condition(concern, concern.time)
        elif condition is None:
            return
        elif concern.active:
            condition.concern, condition.ended = concern, None
            self._reword(condition)
        elif not condition.alert and condition.concern.outage is None:
            del conditions[key]
        elif condition.ended is None:
            condition.ended = concern.time
        self._fire_if_due(key, concern.time, earliest=concern.time)
        if key in conditions:
            self._next_due = min(self._next_due, self._due(key))

    def _reword(self, condition: Condition) -> None:
        """An open alert takes a new sentence only when things got worse; its opening words are the record."""
        episode, concern = self.state.episodes.get(condition.alert), condition.concern
        details = {name: getattr(concern, name) for name in _DETAILS}
        if episode and concern.came_true:
            self._amend(episode, **details)
        elif episode and concern.severity == "critical" != episode.alert.severity:
            episode.alert = replace(episode.alert, time=to_datetime(concern.time), acknowledged=False, **details)
            self._changes.append(Change(episode.alert, True))

    def _due(self, key: str) -> int:
        condition = self.state.conditions[key]
        if condition.ended is not None:
            return condition.ended + condition.concern.clear_after
        if condition.alert:
            return NEVER
        muted_until = max(self.state.maintenance_until, self.state.snoozed.get(key, -NEVER))
        return max(condition.since + condition.concern.open_after, muted_until)

    def _run_timers(self, until: int) -> None:
        if until < self._next_due:
            return
        state = self.state
        for _, key in sorted((self._due(key), key) for key in state.conditions):
            self._fire_if_due(key, until)
        for key in [key for key, ends in state.snoozed.items() if ends <= until]:
            ends = state.snoozed.pop(key)
            for episode in state.episodes.values():
                if episode.alert.key == key and episode.alert.snoozed_until:
                    episode.alert = replace(episode.alert, time=to_datetime(ends), snoozed_until=None)
                    self._changes.append(Change(episode.alert, True))
        self._next_due = min([*map(self._due, state.conditions), *state.snoozed.values()], default=NEVER)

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
            if concern.outage and episode.outage:
                shared = max(concern.outage[0], episode.outage[0]), min(concern.outage[1], episode.outage[1])
                if shared[0] <= shared[1]:
                    condition.alert, episode.outage = episode.alert.id, shared
                    episode.keys.append(key)
                    self._describe_outage(episode)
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

    def _end(self, key: str, time: int) -> None:
        episode = self.state.episodes.get(self.state.conditions.pop(key).alert)
        if episode is None:
            return
        episode.keys.remove(key)
        if not episode.keys:
            del self.state.episodes[episode.alert.id]
            self._changes.append(Change(replace(episode.alert, state="cleared", time=to_datetime(time)), True))
        elif any(self.state.conditions[other].ended is None for other in episode.keys):
            self._describe_outage(episode)

    def _describe_outage(self, episode: Episode) -> None:
        concerns = [self.state.conditions[key].concern for key in episode.keys]
        names = tuple(name for concern in concerns for name in concern.sensors)
        more = len(names) - _NAMED_IN_A_SENTENCE
        listed = ", ".join(names[:_NAMED_IN_A_SENTENCE]) + (f" and {more} more" if more > 0 else "")
        together = f"{len(names)} sensors went silent together ({listed}); check their bridge or network."
        self._amend(episode, sensors=names, message=together if len(names) > 1 else concerns[0].message)

    def _amend(self, episode: Episode, **details: object) -> None:
        episode.alert = replace(episode.alert, **details)
        for row, change in enumerate(self._changes):
            if change.alert.id == episode.alert.id and change.alert.time == episode.alert.time:
                self._changes[row] = Change(episode.alert, change.is_news)  # not yet told: tell it once, whole
                return
        self._changes.append(Change(episode.alert, False))
