"""The notifications that some destination has not taken yet."""

from collections.abc import Callable, Sequence
from itertools import islice

import msgspec

from training.serve.notifications.destination import Destination
from training.serve.notifications.ledger import Ledger
from training.serve.notifications.notification import Notification

MAX_WAITING = 10_000
_SENT_SINGLY = 3
_MOST_JOINED = 20


class _Waiting(msgspec.Struct, frozen=True):
    notification: Notification
    taken_by: frozenset[str] = frozenset()
    """Not those that it is for: what waited for a mistyped URL then goes to the mended one."""


class Outbox:
    """A notification stays until every destination that wants it has taken it."""

    def __init__(self, ledger: Ledger) -> None:
        self._waiting = ledger.records("outbox", _Waiting)
        """By number, oldest first."""
        self._number = max(map(int, self._waiting), default=0)
        self._keys: dict[tuple[str, str], str] = {
            (each.notification.subject, each.notification.kind): key for key, each in self._waiting.items()
        }
        self._destinations: Sequence[Destination] = ()
        self.dropped = 0

    def send_to(self, destinations: Sequence[Destination]) -> None:
        self._destinations = destinations
        if destinations:  # a start without its URLs must not throw away what waits
            self._remove_taken(list(self._waiting))

    def add(self, notification: Notification) -> None:
        if not any(destination.wants(notification) for destination in self._destinations):
            return
        self.withdraw(notification.subject, notification.kind)
        self._number += 1
        key = f"{self._number:012}"
        self._waiting[key] = _Waiting(notification)
        self._keys[notification.subject, notification.kind] = key
        if len(self._waiting) > MAX_WAITING:
            lesser = (key for key, each in self._waiting.items() if each.notification.severity != "critical")
            self._remove(next(lesser, next(iter(self._waiting))))
            self.dropped += 1

    def withdraw(self, subject: str, kind: str) -> None:
        if subject and (key := self._keys.get((subject, kind))):
            self._remove(key)

    def count(self, destination: Destination) -> int:
        return len(self._for(destination, lambda _: True, MAX_WAITING))

    def next_message(self, destination: Destination, is_quiet: bool) -> dict[str, Notification]:
        """What goes into the destination's next message, by key. Critical ones go first, and by themselves."""
        due = self._for(destination, lambda each: each.severity == "critical", _MOST_JOINED)
        due = due or self._for(destination, lambda each: each.kind == "digest" or not is_quiet, _MOST_JOINED)
        return due if len(due) > _SENT_SINGLY else dict(islice(due.items(), 1))

    def mark_taken(self, destination: Destination, keys: Sequence[str]) -> None:
        still_there = [key for key in keys if key in self._waiting]
        for key in still_there:
            waiting = self._waiting[key]
            self._waiting[key] = _Waiting(waiting.notification, waiting.taken_by | {destination.id})
        self._remove_taken(still_there)

    def _for(
        self, destination: Destination, test: Callable[[Notification], bool], most: int
    ) -> dict[str, Notification]:
        found = (
            (key, each.notification)
            for key, each in self._waiting.items()
            if test(each.notification) and _is_owed(each, destination)
        )
        return dict(islice(found, most))

    def _remove_taken(self, keys: Sequence[str]) -> None:
        for key in keys:
            if not any(_is_owed(self._waiting[key], destination) for destination in self._destinations):
                self._remove(key)

    def _remove(self, key: str) -> None:
        notification = self._waiting.pop(key).notification
        self._keys.pop((notification.subject, notification.kind), None)


def _is_owed(waiting: _Waiting, destination: Destination) -> bool:
    return destination.id not in waiting.taken_by and destination.wants(waiting.notification)
