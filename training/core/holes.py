"""The times of which a history has no readings. No rate is taken over them, as nothing is known there."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from edge_runtime.data.history import History
from edge_runtime.data.readings import UNHEARD
from edge_runtime.times import DAY, micros

Span = tuple[int, int]
_MISSED_REPORTS = 12
"""A site whose periodic sensors miss this many reports together is not being recorded."""
_LATE_REPORTS = 3


def holes_in(history: History, step: float) -> list[Span]:
    """A site with no periodic sensor may just be still, so there it takes a day, or the gateway's own mark."""
    readings = history.readings
    is_real = ~np.isnan(readings.value) & ~readings.is_mark
    edges = np.concatenate([[history.start], readings.time[is_real], [history.end]])
    periods = np.array([sensor.period or 0 for sensor in history.sensors])
    period = micros(max(step, min(periods[periods > 0], default=0)))
    long = np.flatnonzero(np.diff(edges) > max(_LATE_REPORTS * period, min(DAY, _MISSED_REPORTS * period)))
    start = edges[long]
    end = edges[long + 1]
    periodic = readings.time[is_real & (periods > 0)[readings.sensor]]
    was_reporting = _any_between(periodic, start - _LATE_REPORTS * period, start)
    is_marked = _any_between(readings.time[readings.origin == UNHEARD], start, end - 1)
    is_hole = was_reporting | is_marked | (end - start > DAY)
    return list(zip(start[is_hole].tolist(), end[is_hole].tolist(), strict=True))


def clipped(spans: Iterable[Span], start: int, end: int) -> list[Span]:
    return [(max(first, start), min(last, end)) for first, last in spans if first < end and last > start]


def time_with_data(holes: Sequence[Span], start: int, end: int) -> int:
    return max(0, end - start - sum(last - first for first, last in clipped(holes, start, end)))


def outside(span: Span, gaps: list[Span]) -> list[Span]:
    """The parts of `span` that the gaps leave. The gaps are in order."""
    start, end = span
    parts = []
    for gap_start, gap_end in gaps:
        if gap_start < end and start < gap_end:
            parts += [(start, gap_start)] * (start < gap_start)
            start = gap_end
    return parts + [(start, end)] * (start < end or (start, end) == span)


def in_holes(holes: Sequence[Span], time: NDArray[np.int64]) -> NDArray[np.bool_]:
    """A hole's own ends have readings."""
    starts, ends = np.array(holes, np.int64).reshape(-1, 2).T
    return starts.searchsorted(time) > ends.searchsorted(time, "right")


def _any_between(time: NDArray[np.int64], start: NDArray[np.int64], end: NDArray[np.int64]) -> NDArray[np.bool_]:
    return time.searchsorted(end, "right") > time.searchsorted(start)
