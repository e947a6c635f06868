"""The wall clock of a gateway that has no real-time clock: it may jump, and must not creep backwards."""

import time

from edge_runtime.times import SECOND

JUMP = 5 * SECOND


class WallClock:
    """Tells a jump from the passing of time by comparing the wall clock with the monotonic one."""

    def __init__(self) -> None:
        self.now = time.time_ns() // 1000
        self._offset = self.now - time.monotonic_ns() // 1000

    def update(self) -> int:
        """Moves `now` on. Gives how far the clock jumped since the last call, or 0."""
        wall = time.time_ns() // 1000
        offset = wall - time.monotonic_ns() // 1000
        jump = offset - self._offset
        self._offset = offset
        if -JUMP < jump < JUMP:
            self.now = max(self.now, wall)
            return 0
        self.now = wall
        return jump
