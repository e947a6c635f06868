"""Sends what waits in the outbox: a thread for each destination, so that one that hangs holds up no other."""

import logging
import threading
import time
from datetime import UTC, datetime

from edge_runtime.times import spoken
from training.serve.notifications.destination import Destination, NotDelivered
from training.serve.notifications.notification import Notification, joined
from training.serve.notifications.notifier import Notifier

log = logging.getLogger(__name__)
_RETRY_S = (2.0, 300.0)
"""The shortest and the longest wait after a failure. Between them it is a quarter of the time spent failing."""
_TELL_OTHERS_AFTER_S = 900.0
_FINISH_WITHIN_S = 10.0


class Courier:
    """Delivers to one destination, at least once, until it is stopped."""

    def __init__(self, notifier: Notifier, destination: Destination) -> None:
        self.destination = destination
        self._notifier = notifier
        self._stopping = threading.Event()
        self._failing_since: float | None = None
        self._failure = ""
        self._has_told_others = False
        self._thread = threading.Thread(target=self._run, name="notifications", daemon=True)
        self._thread.start()

    @property
    def problem(self) -> str:
        since = self._failing_since
        if since is None:
            return ""
        lasted = spoken(round(time.monotonic() - since))
        return f"Notifications to {self.destination.name} have failed for {lasted}: {self._failure}."

    def stop(self) -> None:
        self._stopping.set()

    def wait_until_stopped(self) -> None:
        """A message that is on its way is let finish, or the next start would send it again."""
        self._thread.join(_FINISH_WITHIN_S)

    def _run(self) -> None:
        while not self._stopping.is_set():
            due = self._notifier.next_message(self.destination, datetime.now(UTC), wait_s=0.5)
            if not due:
                continue
            message = joined(list(due.values()))
            try:
                self.destination.send(message, self._notifier.settings.link)
            except NotDelivered as failure:
                self._wait_after(str(failure))
            except Exception as error:  # its words may quote the URL
                self._wait_after(f"Apprise raised {type(error).__name__}")
            else:
                self._notifier.mark_taken(self.destination, list(due))
                self._note_success(message)

    def _note_success(self, message: Notification) -> None:
        log.info("notified %s: %s", self.destination.name, message.title)
        self._failing_since = None
        self._has_told_others = False

    def _wait_after(self, failure: str) -> None:
        if self._failing_since is None or failure != self._failure:
            log.warning("cannot notify %s: %s; trying again until it works", self.destination.name, failure)
        self._failure = failure
        self._failing_since = self._failing_since or time.monotonic()
        failing_s = time.monotonic() - self._failing_since
        if failing_s >= _TELL_OTHERS_AFTER_S and not self._has_told_others:
            self._has_told_others = True
            subject = f"failing/{self.destination.id}"
            title = "Notifications are failing"
            self._notifier.tell(Notification(title=title, body=self.problem, severity="warning", subject=subject))
        self._stopping.wait(min(max(_RETRY_S[0], failing_s / 4), _RETRY_S[1]))
