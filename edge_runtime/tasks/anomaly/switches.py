"""Features of states, events and categories: when each last changed, and what it shows."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from edge_runtime.data.sensors import Sensor
from edge_runtime.stream.local_clock import time_of_week
from edge_runtime.stream.running import Latest, Totals
from edge_runtime.stream.steps import Steps
from edge_runtime.tasks.anomaly.spec import Spec
from edge_runtime.times import SECOND


class Switches:
    """A crowd is all the switches of a group, taken as one more switch that is active when any of them is."""

    def __init__(self, spec: Spec, sensors: Sequence[Sensor], step: int, timezone: str) -> None:
        self.sensors = np.array(spec.switches, np.intp)
        crowds = [np.isin(self.sensors, group.sensors) for group in spec.groups if group.busiest is not None]
        self.crowds = np.array(crowds, np.float32).reshape(-1, len(self.sensors)).T
        self._half_crowd = self.crowds.sum(axis=0) / 2
        self._momentary = np.array([sensors[index].kind == "event" for index in spec.switches])
        self._horizon = spec.horizon
        self._timezone = timezone
        count = len(self.sensors)
        with_crowds = len(self.sensors) + len(crowds)
        self.in_crowd = self.crowds.any(axis=1)
        self._crowd_column = (self.crowds @ np.arange(count, with_crowds)).astype(np.intp)
        self._previous = np.full(count, np.nan, np.float32)
        self._active = Latest(with_crowds)
        self._unseen = Latest(with_crowds)
        self._changed = Latest(count)
        self._busy = Totals(0, count)
        self._outdone = Latest(count)
        self._step = step / SECOND
        self.shapes: dict[str, tuple[int, ...]] = {
            "idle": (with_crowds,),  # seconds since it was active
            "quiet": (with_crowds,),  # those of them that count against it
            "lead": (count,),  # seconds by which its last activity came before its crowd's
            "held": (count,),  # seconds since its value changed
            "shown": (count,),
            "clock": (1,),  # seconds since the local Monday began
        }

    def push(self, steps: Steps, watched: NDArray[np.int64]) -> list[NDArray]:
        """The features in the order of `shapes`."""
        shown = steps.value[:, self.sensors]
        changes = steps.changes[:, self.sensors]
        shown = np.where(self._momentary, np.minimum(shown, 1), shown)
        shown[watched[:, self.sensors] == 0] = np.nan
        before = np.concatenate([self._previous[None], shown[:-1]])
        self._previous = shown[-1]
        unseen = np.isnan(shown)
        # The first report after a start or an outage tells a state. It does not tell that anything happened.
        active = (changes > 0) & ((shown != before) | (changes > 1) | self._momentary) & ~np.isnan(before + shown)
        held = self._changed.since(steps.time, active | (shown != before)) / SECOND
        active = np.concatenate([active, active @ self.crowds > 0], axis=1)
        unseen = np.concatenate([unseen, unseen @ self.crowds > self._half_crowd], axis=1)
        count = len(self.sensors)
        idle = self._active.since(steps.time, active)
        quiet = np.minimum(self._unseen.since(steps.time, unseen), idle) / SECOND
        # While everyone is out or asleep, one sensor's silence tells nothing. So it counts only its crowd's activity.
        busy = self._busy.extend(active[:, self._crowd_column])
        outdone = self._outdone.since(busy, (active | unseen)[:, :count]) * self._step
        quiet[:, :count] = np.where(self.in_crowd, outdone, quiet[:, :count])
        lead = ((idle[:, :count] - idle[:, self._crowd_column]) / SECOND).clip(0, self._horizon)
        blank = np.where(unseen, np.nan, 0)
        idle, quiet, held = (np.minimum(each, self._horizon) for each in (idle / SECOND, quiet, held))
        clock = time_of_week(steps.time, self._timezone)[:, None] / SECOND
        return [idle + blank, quiet + blank, lead, held + blank[:, :count], shown, clock]
