"""Spares the SD card: writes that may wait are allowed in short bursts, and otherwise twice a minute."""

import time

_BURST = 10
_ONE_EVERY_S = 27.0
"""A little under the recording's own interval. An early write then takes the place of the regular one."""


class WriteBudget:
    """A token bucket."""

    def __init__(self) -> None:
        self._tokens = float(_BURST)
        self._counted_at = time.monotonic()

    def spend(self) -> bool:
        """Whether one more write is allowed now."""
        now = time.monotonic()
        self._tokens = min(self._tokens + (now - self._counted_at) / _ONE_EVERY_S, _BURST)
        self._counted_at = now
        if self._tokens < 1:
            return False
        self._tokens -= 1
        return True
