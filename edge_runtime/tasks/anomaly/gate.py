"""Whether a group can be judged, and if not, why."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from edge_runtime.tasks.anomaly.running import Latest
from edge_runtime.tasks.anomaly.spec import Group
from edge_runtime.times import micros

REASONS = ("", "warming up", "most readings are missing", "settling", "not running", "the run sensor is missing")


class Gate:
    """Follows the run sensors of the groups that have one."""

    def __init__(self, groups: Sequence[Group]) -> None:
        self.groups = np.flatnonzero([group.run_sensor is not None for group in groups])
        gated = [group for group in groups if group.run_sensor is not None]
        self._run_sensor = np.array([group.run_sensor for group in gated], np.intp)
        self._running_above = np.array([group.running_above for group in gated], np.float32)
        self._settle = np.array([micros(group.settle) for group in gated], np.int64)
        self._stopped = Latest(len(gated))

    def reasons(self, time: NDArray[np.int64], value: NDArray, restarts: NDArray[np.bool_]) -> NDArray:
        """(rows, gated groups): a position in REASONS, or 0 where the group runs and has settled."""
        state = value[:, self._run_sensor]
        stopped = ~(state > self._running_above)
        unsettled = self._stopped.since(time, stopped | restarts) <= self._settle
        return unsettled * (REASONS.index("settling") + stopped + np.isnan(state))
