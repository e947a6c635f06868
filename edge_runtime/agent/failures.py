"""Faults in the agent's own code are counted and told, and stop nothing."""

import logging
import time
from collections import Counter

log = logging.getLogger(__name__)
_LOG_EVERY_S = 60.0
_TOLD_FOR_S = 3600.0


class Failures:
    def __init__(self) -> None:
        self.count: Counter[str] = Counter()
        self._last = ""
        self._logged_at = -_TOLD_FOR_S

    @property
    def problem(self) -> str:
        return self._last if time.monotonic() - self._logged_at < _TOLD_FOR_S else ""

    def note(self, where: str, error: BaseException) -> None:
        self.count[where] += 1
        if time.monotonic() - self._logged_at >= _LOG_EVERY_S:
            self._last, self._logged_at = f"internal error in {where}: {error!r}"[:300], time.monotonic()
            log.error("internal error in %s", where, exc_info=error)
