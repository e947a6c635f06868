"""The keys of the task's concerns."""

from collections.abc import Container, Sequence

from edge_runtime.data.sensors import Sensor
from edge_runtime.tasks.anomaly.checks import Checks
from edge_runtime.tasks.anomaly.spec import Spec

_EPISODES_PER_SENSOR = 5


class ConcernKeys:
    """`anomaly/GROUP` is a change that sensors share, and `anomaly/GROUP/quiet` a silence of all its switches.

    Any other episode is `anomaly/GROUP/SENSOR` after its first sensor, with a number if that key is in use.
    """

    def __init__(self, spec: Spec, checks: Checks, sensors: Sequence[Sensor]) -> None:
        self._group = checks.group.tolist()
        self.of_group = [[f"anomaly/{group.name}", f"anomaly/{group.name}/quiet"] for group in spec.groups]
        endings = ["", *(f"/{number}" for number in range(2, _EPISODES_PER_SENSOR + 1))]
        self.of_column = [
            [f"{self.of_group[group][0]}/{sensors[sensor].name}{ending}" for ending in endings]
            for group, sensor in zip(self._group, checks.sensors.tolist(), strict=True)
        ]
        judged = [column for column, sensor in enumerate(checks.sensors.tolist()) if sensors[sensor].is_judged]
        self.all = {key for column in judged for key in self.of_column[column] + self.of_group[self._group[column]]}

    def free(self, column: int, shared: bool, all_quiet: bool, in_use: Container[str]) -> str:
        """The first that suits and is not in use, or else the last."""
        for_shared, for_quiet = self.of_group[self._group[column]]
        suited = [for_shared] * shared + [for_quiet] * all_quiet + self.of_column[column]
        return next((key for key in suited if key not in in_use), suited[-1])
