"""Runs every check on every sensor. Each gives a signed deviation, where 1 is its trained threshold."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.expectation.comparison import Comparison
from edge_runtime.expectation.model import Expectation
from edge_runtime.stream.running import Latest
from edge_runtime.tasks.anomaly.features import Features
from edge_runtime.tasks.anomaly.spec import ABOUT_TIME, Kind, Spec
from edge_runtime.tasks.anomaly.tuning import TUNING

_MOST_STILL = 2.0
_ORDINARY = 0.5
"""A day's usual peak, which bears out no other check."""


@dataclass(slots=True)
class Checked:
    """Rows are steps."""

    features: NDArray[np.float32]
    reason: NDArray[np.int8]
    """(rows, groups) of `features.Reason`."""
    deviation: NDArray[np.float32]
    """(rows, channels); 0 where a channel cannot be judged."""
    usual: NDArray[np.float32]
    """What the channel's feature would usually have been."""


class Checks:
    """Channels are sorted by group, sensor and kind. A *column* is a watched sensor's place in that order."""

    def __init__(self, bundle: Bundle, spec: Spec, model: Expectation) -> None:
        self.features = Features(spec, model)
        self._graph = bundle.graph("anomaly")
        in_graph = bundle.arrays["anomaly.channels"]
        still = [track.sensor for track in spec.tracks if model.member(track.sensor).longest_still is not None]
        self._still_members = np.array([model.member_of[sensor] for sensor in still], np.intp)
        still_rows = np.array([(sensor, Kind.STILL, 1, 0) for sensor in still], np.int32).reshape(-1, 4)
        channels = np.concatenate([in_graph, still_rows], dtype=np.int64)
        self._order = np.lexsort((channels[:, 1], channels[:, 0], self.features.group_of[channels[:, 0]]))
        self.sensor, self.kind, self.span, self.feature = channels[self._order].T
        self.reach = np.pad(bundle.arrays["anomaly.reach"], (0, len(still)))[self._order]
        """How far a window may lie from a normal one."""
        self.usual_peak = np.pad(bundle.arrays["anomaly.usual_peak"], ((0, 0), (0, len(still))))[:, self._order]
        """(2, channels): the mean of a day's highest deviation upwards, and downwards, in training."""
        self.about_time = np.isin(self.kind, ABOUT_TIME)
        self.needed_features = in_graph[:, 3]

        self.starts = np.flatnonzero(np.diff(self.sensor, prepend=-1))
        self.sensors = self.sensor[self.starts]
        """Of each column: its first channel, and its position in the manifest."""
        self.column = self.starts.searchsorted(np.arange(len(self.sensor)), side="right") - 1
        self.group = self.features.group_of[self.sensors]
        self.members = np.array([model.member_of.get(sensor, -1) for sensor in self.sensors.tolist()], np.intp)
        self.is_track = np.isin(self.sensors, [track.sensor for track in spec.tracks])

        self.wanders = self.is_track & np.array(
            [member >= 0 and model.spec.members[member].wanders for member in self.members.tolist()]
        )

        self._gain = np.float32((bundle.manifest.alerts.false_alarms_per_week / spec.budget) ** TUNING.budget_power)
        self._widened = np.flatnonzero(~self.about_time)
        self._is_level = self.kind <= Kind.RELATION
        self._shapes = np.flatnonzero(self.kind == Kind.SHAPE)
        self._shape_window = self.span[self._shapes] * model.step
        self._plain = Latest(len(self._shapes))

    def channels_of(self, column: int) -> slice:
        return slice(*self.column.searchsorted([column, column + 1]).tolist())

    def run(self, seen: Comparison) -> Checked:
        features, reason = self.features.push(seen)
        deviation, usual = self._graph.run(features)
        still = seen.stillness[:, self._still_members]
        still = np.where(still >= 1, np.minimum(still, _MOST_STILL), 0)
        deviation = np.concatenate([deviation * self._gain, still], axis=1, dtype=np.float32)[:, self._order]
        usual = np.concatenate([usual, still], axis=1, dtype=np.float32)[:, self._order]
        deviation[:, self._widened] /= seen.tolerance[self.members[self.column[self._widened]]]
        deviation *= (reason == 0)[:, self.group[self.column]]
        return Checked(features, reason, deviation, usual)

    def end_aftermath(self, time: NDArray[np.int64], deviation: NDArray, felt: NDArray) -> None:
        """Once a level is back, its alarm must not go on for as long as the longest window remembers it."""
        if not len(self._shapes):
            return
        plain = np.logical_or.reduceat((np.abs(felt) >= TUNING.plain_level) & self._is_level, self.starts, axis=1)
        since = self._plain.since(time, plain[:, self.column[self._shapes]])
        remembered = (since > 0) & (since <= self._shape_window)
        deviation[:, self._shapes] *= ~remembered
        felt[:, self._shapes] = np.minimum(felt[:, self._shapes], np.where(remembered, _ORDINARY, np.inf))
