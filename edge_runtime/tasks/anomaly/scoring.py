"""From the graph's deviations to a score for each sensor, and for each concern that a group can have."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from edge_runtime.tasks.anomaly.habituation import Habituation
from edge_runtime.tasks.anomaly.running import RELEASE, Latest
from edge_runtime.tasks.anomaly.spec import Channel, Kind, Spec

_PLAIN = 2.0
"""A level this far out explains the strange shape of every window that holds it."""


class Scoring:
    """Channels are sorted by group, sensor and kind, so that the highest of each is one `reduceat`."""

    def __init__(
        self, spec: Spec, channels: Sequence[Channel], ordinary: NDArray, group_of: NDArray, step: int
    ) -> None:
        """`ordinary` is the deviation that each channel rarely passes, and `group_of` each sensor's group."""
        sensor, kind, span, _ = np.array(channels).T
        first = np.diff(sensor * len(Kind) + kind, prepend=-1) != 0
        self._series_starts, self._series_of = np.flatnonzero(first), first.cumsum() - 1
        sensor, kind, self._ordinary = sensor[first], kind[first], ordinary[first]
        self._series_group = group_of[sensor]
        self._sensor_starts = np.flatnonzero(np.diff(sensor, prepend=-1))
        self.sensors = sensor[self._sensor_starts]
        self.group_of = group_of[self.sensors]
        self._group_starts = np.flatnonzero(np.diff(self.group_of, prepend=-1))
        self.habituation = Habituation(spec, step, kind <= Kind.SHAPE)

        self._is_level, self._shapes = kind <= Kind.RELATION, np.flatnonzero(kind == Kind.SHAPE)
        self._shape_sensor = self._sensor_starts.searchsorted(self._shapes, side="right") - 1
        self._window, self._plain = span[first][self._shapes] * step, Latest(len(self._shapes))

        # A silence can last all through a holiday. As a concern of its own, it cannot hide what happens meanwhile.
        silence = np.isin(kind, (Kind.QUIET, Kind.ALL_QUIET))
        self._sides = np.stack([~silence, silence][: 1 + silence.any()])
        endings = ["", "/quiet"][: len(self._sides)]
        self.keys: list[str] = [f"anomaly/{group.name}{ending}" for ending in endings for group in spec.groups]

    def raised(self, instant: int) -> NDArray[np.float32]:
        """The factor on each channel's threshold."""
        return self.habituation.raised(instant)[self._series_of]

    def on_side(self, side: int) -> NDArray[np.bool_]:
        return self._sides[side][self._series_of]

    def scores(self, time: NDArray[np.int64], deviation: NDArray, judged: NDArray[np.bool_]) -> tuple[NDArray, NDArray]:
        """For rows of one day: (rows, sides, sensors), and (rows, sides, groups) with NaN where not `judged`."""
        series = np.maximum.reduceat(np.abs(deviation), self._series_starts, axis=1) * judged[:, self._series_group]
        raised = self.habituation.raised(int(time[0]))
        self._end_aftermath(time, series, raised)
        self.habituation.observe(series)
        by_side = self._on_one_scale(series / raised)[:, None] * self._sides
        by_sensor = np.maximum.reduceat(by_side, self._sensor_starts, axis=2)
        by_group = np.maximum.reduceat(by_sensor, self._group_starts, axis=2).astype(np.float64).round(3)
        return by_sensor, np.where(judged[:, None], by_group, np.nan)

    def _end_aftermath(self, time: NDArray[np.int64], series: NDArray, raised: NDArray) -> None:
        """Once a level is back, its alarm must not go on for as long as the longest window remembers it."""
        plain = np.logical_or.reduceat((series >= _PLAIN * raised) & self._is_level, self._sensor_starts, axis=1)
        since = self._plain.since(time, plain[:, self._shape_sensor])
        shapes, ordinary = series[:, self._shapes], self._ordinary[self._shapes]
        series[:, self._shapes] = np.where((since > 0) & (since <= self._window), np.minimum(shapes, ordinary), shapes)

    def _on_one_scale(self, series: NDArray) -> NDArray:
        """Bends each series below RELEASE so that the edge of its ordinary range is 0.5, and kinds can be compared."""
        tent = np.minimum(series / self._ordinary, (RELEASE - series) / (RELEASE - self._ordinary))
        return series + (0.5 - self._ordinary) * np.maximum(tent, 0)
