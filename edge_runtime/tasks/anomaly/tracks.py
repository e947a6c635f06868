"""Features of measurements and counters: means over several spans, roughness, and windows."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from edge_runtime.bundle.graph import Graph
from edge_runtime.data.sensors import Sensor
from edge_runtime.stream.current import Current
from edge_runtime.stream.steps import Steps
from edge_runtime.tasks.anomaly.running import Baseline, Totals
from edge_runtime.tasks.anomaly.spec import Spec
from edge_runtime.times import SECOND

_FURTHEST = 1e4
_UNIT = 2**20  # sums are kept in whole fractions of a scale, so that a year of them gathers no rounding
_MOST_MISSING = 0.2
_BRIEF_STEPS, _OUTAGE_WEIGHT = 3, 16
"""A value that is held across a few steps passes for the real one. Held for longer, it soon spoils a window."""


class Tracks:
    def __init__(self, spec: Spec, sensors: Sequence[Sensor], step: int, neighbours: Graph | None) -> None:
        tracks, count = spec.tracks, len(spec.tracks)
        self.sensors = np.array([track.sensor for track in tracks], np.intp)
        self.centre, self.scale, level, roughness, self._least_roughness = np.array(
            [(each.centre, each.scale, each.level, each.roughness, each.least_roughness) for each in tracks]
        ).T
        self.related = np.flatnonzero([track.related for track in tracks])
        self._neighbours, self._step = neighbours, step
        self._current = Current(sensors, self.sensors.tolist(), step / SECOND)
        self._baseline = Baseline(np.concatenate([level, roughness]), spec.block * step)
        self._previous = np.full(count, np.nan)

        # A mean is a difference between two rows of totals. Where those lie is worked out once.
        spans = np.array([*spec.spans, *spec.noise_spans])[:, None]
        windows = np.array([track.windows for track in tracks]).T  # (scales, tracks)
        self._spans, self._levels = spans, len(spec.spans)
        self._lengths = np.concatenate([np.repeat(spans, count, axis=1), windows])
        self._edges = (windows[..., None] * np.linspace(1, 0, spec.points + 1)).round().astype(np.intp)
        self._widths = (-np.diff(self._edges) * _UNIT).astype(np.float32)
        self._values = Totals(int(self._lengths.max()), count)
        self._missing = Totals(self._values.reach, count, np.int16)
        self._others = Totals(int(spans.max()), count + len(self.related))
        self._edge_cells = (self._values.reach - self._edges) * count + np.arange(count)[:, None]
        self._start_cells = (self._values.reach - self._lengths) * count + np.arange(count)
        self.shapes: dict[str, tuple[int, ...]] = {
            "level": (len(spec.spans), count),
            "relation": (len(spec.spans), len(self.related)),
            "noise": (len(spec.noise_spans), count),
            "window": (*windows.shape, spec.points),
        }

    def push(
        self, steps: Steps, watched: NDArray[np.int64], distrusted: NDArray[np.bool_], rows: NDArray[np.intp]
    ) -> tuple[list[NDArray], NDArray]:
        """For `rows` of the steps: the features in the order of `shapes`, and each track's (baseline, estimate)."""
        count, watched = len(self.sensors), watched[:, self.sensors]
        value = ((steps.last[:, self.sensors] - self.centre) / self.scale).clip(-_FURTHEST, _FURTHEST)
        missing = np.isnan(steps.value[:, self.sensors]) | (watched == 0)
        present = np.where(missing, np.nan, value)
        change = np.abs(present - np.concatenate([self._previous[None], present[:-1]]))
        self._previous = present[-1]
        usual = self._baseline.at(steps.time, np.concatenate([present, change], axis=1))
        level, roughness = usual[:, :count], usual[:, count:]
        departure, expected = present - level, level.copy()
        others = [np.where(change == change, change, roughness)]
        if self._neighbours:
            barred = np.broadcast_to(distrusted[self.sensors], departure.shape)
            # The neighbours move on, and would leave an overdue value behind.
            departure = np.where(np.isnan(self._current(steps)), np.nan, departure)
            estimate, spread = self._neighbours.run(departure.astype(np.float32), barred.astype(np.float32))
            others.append(((departure - estimate) / spread)[:, self.related].clip(-_FURTHEST, _FURTHEST))
            expected += estimate
        values = self._values.extend(_whole(value))
        brief = steps.age[:, self.sensors] <= _BRIEF_STEPS * self._step / SECOND
        gaps = self._missing.extend(missing * np.where(brief, np.int16(1), np.int16(_OUTAGE_WEIGHT)))
        other_totals = self._others.extend(_whole(np.concatenate(others, axis=1)))

        first_cell = rows[:, None, None] * count
        starts, now, later = first_cell + self._start_cells, rows[:, None] + self._values.reach, self._levels
        void = gaps[now] - gaps.take(starts) > _MOST_MISSING * self._lengths  # (rows, lengths, tracks)
        void |= (watched[rows, None] < self._lengths * self._step) | missing[rows, None]
        blank = np.where(void, np.float32(np.nan), np.float32(0))
        level, spans = level[rows, None], len(self._spans)
        means = (values[now] - values.take(starts[:, :later])) / (self._spans[:later] * _UNIT)
        now = rows[:, None] + self._others.reach
        other_means = (other_totals[now] - other_totals[now - self._spans.T]) / (self._spans * _UNIT)
        least = self._least_roughness
        noise = np.log((other_means[:, later:, :count] + least) / (roughness[rows, None] + least))
        edges = values.take(first_cell[..., None] + self._edge_cells)  # (rows, scales, tracks, points + 1)
        windows = (edges[..., 1:] - edges[..., :-1]).astype(np.float32) / self._widths
        windows += (blank[:, spans:] - level.astype(np.float32))[..., None]
        features = [
            means - level + blank[:, :later],
            other_means[:, :later, count:] + blank[:, :later, self.related],
            noise + blank[:, later:spans],
            windows,
        ]
        return features, np.concatenate([level, expected[rows, None]], axis=1)


def _whole(value: NDArray) -> NDArray[np.int64]:
    return np.where(value == value, value * _UNIT, 0).astype(np.int64)
