"""Faults in the agent's own code are counted and told, and stop nothing."""

import logging
import time
from collections import Counter
from collections.abc import Callable
from functools import partial

log = logging.getLogger(__name__)
_LOG_EVERY_S = 60.0
_TOLD_FOR_S = 3600.0


class Failures:
    """Counts faults by where they happened, and logs one a minute at most."""

    def __init__(self) -> None:
        self.count: Counter[str] = Counter()
        self._last = ""
        self._logged_at = -_TOLD_FOR_S

    @property
    def problem(self) -> str:
        return self._last if time.monotonic() - self._logged_at < _TOLD_FOR_S else ""

    def guarded(self, call: Callable[..., object], *arguments: object) -> None:
        try:
            call(*arguments)
        except Exception as error:
            inner = call.func if isinstance(call, partial) else call
            self.note(getattr(inner, "__qualname__", "the agent"), error)

    def note(self, where: str, error: BaseException) -> None:
        self.count[where] += 1
        if time.monotonic() - self._logged_at >= _LOG_EVERY_S:
            self._last = f"internal error in {where}: {error!r}"[:300]
            self._logged_at = time.monotonic()
            log.error("internal error in %s", where, exc_info=error)
