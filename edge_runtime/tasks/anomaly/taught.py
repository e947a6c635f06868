"""What "this was normal" does: the taught pattern stops alarming, and any other still does.

A sensor is excused when everything that is unusual about it was unusual in one example too, in the same direction and
about as much. A window's shape has no direction, so it also has to lie near a taught window, or to follow an excused
level.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edge_runtime.expectation.model import Expectation
from edge_runtime.stream.local_clock import time_of_week
from edge_runtime.stream.running import Latest
from edge_runtime.tasks.anomaly.checks import Checked, Checks
from edge_runtime.tasks.anomaly.spec import RELEASE, Kind
from edge_runtime.tasks.anomaly.tuning import TUNING
from edge_runtime.teaching.examples import NORMAL, Example
from edge_runtime.teaching.prototypes import Episode, Prototypes
from edge_runtime.times import DAY, MINUTE

BACKGROUND = 128
"""So many steps before an example show how unusual each sensor was anyway."""
_NOTICEABLE = 0.4
_EXCUSED_SCORE = 0.3
_SAME_HOUR = 90 * MINUTE
_SHORT_SPAN = 4
_MEANS_OF_A_STATE = (Kind.LEVEL, Kind.RELATION, Kind.NOISE, Kind.UNREST)
_MOST_STEPS = 256
_MOST_FLOATS = 2**18


@dataclass(frozen=True)
class _Pattern:
    """What one episode showed of one sensor."""

    channels: slice
    low: NDArray
    high: NDArray
    hours: NDArray[np.int64]
    windows: NDArray
    """(examples, scales * points). Empty for a switch."""
    window_columns: NDArray[np.intp]
    last_excused: Latest
    """When a level of this pattern was last seen."""


@dataclass(frozen=True)
class _Ongoing:
    """A pattern that was taught while it went on. Its checks that build up over time may go as far as they like."""

    channels: slice
    low: NDArray
    high: NDArray
    last_unusual: Latest


class TaughtNormals:
    """The patterns that were taught as normal."""

    def __init__(self, checks: Checks, model: Expectation) -> None:
        features = checks.features
        self._checks = checks
        self._sensor = checks.sensor
        self._kind = checks.kind
        self._linger = checks.span * model.step
        self._timezone = model.timezone
        self._prototypes = Prototypes()
        self._patterns: list[_Pattern] = []
        self.columns_of: dict[str, list[int]] = {}
        """By example, those that it excuses."""
        self._ongoing: dict[int, _Ongoing] = {}
        """By column."""
        self._latest = np.zeros(len(checks.kind), np.float32)
        self._calm_needed = model.block
        self._builds_up = checks.about_time | (checks.span > _SHORT_SPAN) | (checks.kind == Kind.SHAPE)
        self._windows = features.columns.get("window", slice(0, 0))
        self._window_columns = {}
        if features.tracks:
            columns = np.arange(self._windows.start, self._windows.stop).reshape(features.shapes["window"])
            self._window_columns = dict(zip(features.tracks.sensors.tolist(), columns.swapaxes(0, 1), strict=True))

    def vectors(self, checked: Checked) -> NDArray[np.float32]:
        """What is kept of each step of an example: its deviations, and then its windows."""
        return np.concatenate([checked.deviation, np.nan_to_num(checked.features[:, self._windows])], axis=1)

    def standing_out(self, vectors: NDArray, leading_up: NDArray) -> NDArray[np.bool_]:
        """The columns that an example is about, if it names none. `leading_up` has the deviations before it.

        On a site that has drifted, most sensors are a little unusual all the time, and nobody meant to excuse that.
        """
        peak = np.abs(vectors[:, : len(self._sensor)]).max(axis=0)
        anyway = np.median(np.abs(leading_up), axis=0) if len(leading_up) else 0.0
        is_new = peak - anyway >= min(1.0, peak.max() / 2)
        is_among_the_worst = peak >= max(1.0, RELEASE * peak.max())
        return np.logical_or.reduceat(is_new | is_among_the_worst, self._checks.starts)

    def add(self, example: Example, time: NDArray[np.int64], vectors: NDArray, columns: NDArray[np.bool_]) -> None:
        """Only the sensors that `columns` marks are excused by it."""
        deviation = vectors[:, : len(self._sensor)]
        deviation *= columns[self._checks.column]
        extremes = np.concatenate([deviation.argmin(axis=0), deviation.argmax(axis=0)])
        extremes = extremes[np.abs(np.concatenate([deviation.min(axis=0), deviation.max(axis=0)])) >= RELEASE]
        spread = np.linspace(0, len(time) - 1, np.clip(_MOST_FLOATS // vectors.shape[1], 16, _MOST_STEPS))
        kept = np.union1d(extremes, spread.round().astype(np.intp))
        self.columns_of[example.id] = np.unique(self._checks.column[np.abs(deviation).max(axis=0) >= RELEASE]).tolist()
        self._prototypes.add(example, time[kept], vectors[kept])
        self._rebuild()

    def remove(self, example_id: str) -> None:
        if self._prototypes.remove(example_id):
            for column in self.columns_of.pop(example_id):
                self._ongoing.pop(column, None)
            self._rebuild()

    def let_go_on(self, columns: Iterable[int], time: int) -> None:
        """What these sensors are doing just now has been taught, and is excused until it is over."""
        for column in columns:
            channels = self._checks.channels_of(column)
            low, high = _bounds(self._latest[None, channels], self._kind[channels])
            for pattern in self._patterns:
                if pattern.channels == channels:
                    low = np.minimum(low, pattern.low)
                    high = np.maximum(high, pattern.high)
            low[self._builds_up[channels]] = -np.inf
            high[self._builds_up[channels]] = np.inf
            self._ongoing[column] = _Ongoing(channels, low, high, Latest(1))
            self._ongoing[column].last_unusual.instant[:] = time

    def excuse(self, time: NDArray[np.int64], checked: Checked, felt: NDArray) -> NDArray[np.bool_]:
        """Caps `felt`, the deviations against present thresholds, wherever a sensor repeats a taught pattern.

        Marks those (rows, columns).
        """
        excused = np.zeros((len(time), len(self._checks.sensors)), bool)
        for pattern in self._patterns:
            own = checked.deviation[:, pattern.channels]
            if (noticeable := np.abs(own).max(axis=1) >= _NOTICEABLE).any():
                rows = noticeable & self._repeats(pattern, time, own, felt[:, pattern.channels], checked.features)
                excused[rows, self._checks.column[pattern.channels.start]] = True
        for column, ongoing in list(self._ongoing.items()):
            own = checked.deviation[:, ongoing.channels]
            unusual = np.abs(felt[:, ongoing.channels]) >= RELEASE
            calm_for = ongoing.last_unusual.since(time, unusual.any(axis=1, keepdims=True))[:, 0]
            is_over = np.maximum.accumulate(calm_for > self._calm_needed)
            excused[:, column] |= ~is_over & ((own > ongoing.low) & (own < ongoing.high) | ~unusual).all(axis=1)
            if is_over[-1]:
                del self._ongoing[column]
        self._latest = checked.deviation[-1]
        if excused.any():
            np.copyto(felt, felt.clip(-_EXCUSED_SCORE, _EXCUSED_SCORE), where=excused[:, self._checks.column])
        return excused

    def _repeats(
        self, pattern: _Pattern, time: NDArray[np.int64], own: NDArray, felt: NDArray, features: NDArray
    ) -> NDArray:
        kind = self._kind[pattern.channels]
        within = (own > pattern.low) & (own < pattern.high)
        unusual = np.abs(felt) >= RELEASE
        shape = kind == Kind.SHAPE
        if (kind == Kind.ODD_HOUR).any():
            apart = (time_of_week(time, self._timezone)[:, None] - pattern.hours + DAY // 2) % DAY - DAY // 2
            within[:, kind == Kind.ODD_HOUR] = (np.abs(apart) <= _SAME_HOUR).any(axis=1)[:, None]
        fits = (within | ~unusual).all(axis=1)
        if not shape.any():
            return fits
        taught_side = (
            np.where(own > 0, pattern.high, -pattern.low) >= TUNING.taught_margin * RELEASE + TUNING.taught_slack
        )
        noticeable = fits & (taught_side & (np.abs(own) >= _NOTICEABLE) & ~shape).any(axis=1)
        channel = pattern.channels.start + int(shape.argmax())
        follows = pattern.last_excused.since(time, noticeable[:, None])[:, 0] <= self._linger[channel]
        in_doubt = np.flatnonzero(fits & ~follows & unusual[:, shape].any(axis=1))
        windows = _centred(np.nan_to_num(features[in_doubt[:, None, None], pattern.window_columns]))
        squares = (windows**2).sum(axis=1)[:, None] - 2 * windows @ pattern.windows.T + (pattern.windows**2).sum(axis=1)
        fits[in_doubt] = squares.min(axis=1) <= self._checks.reach[channel] ** 2 * windows.shape[1]
        return fits

    def _rebuild(self) -> None:
        episodes = self._prototypes.episodes().get(NORMAL, [])
        self._patterns = [pattern for episode in episodes for pattern in self._patterns_of(episode)]

    def _patterns_of(self, episode: Episode) -> list[_Pattern]:
        deviation = episode.vectors[:, : len(self._sensor)]
        patterns = []
        clock = time_of_week(np.sort(episode.time), self._timezone)[episode.time.argsort().argsort()]
        for sensor in np.unique(self._sensor[np.abs(deviation).max(axis=0) >= RELEASE]).tolist():
            numbers = np.flatnonzero(self._sensor == sensor)
            channels = slice(int(numbers[0]), int(numbers[-1]) + 1)
            own = deviation[:, channels]
            low, high = _bounds(own, self._kind[channels])
            self._open_unfinished(own[episode.time.argmax()], channels, low, high)
            hours = clock[(own[:, self._kind[channels] == Kind.ODD_HOUR] >= RELEASE).any(axis=1)]
            columns = self._window_columns.get(sensor, np.zeros((0, 1), np.intp))
            windows = _centred(episode.vectors[:, len(self._sensor) - self._windows.start + columns])
            patterns.append(_Pattern(channels, low, high, hours, windows, columns, Latest(1)))
        return patterns

    def _open_unfinished(self, last: NDArray, channels: slice, low: NDArray, high: NDArray) -> None:
        """An example that ends in mid-pattern has not shown how far the longer means go. The shortest one decides."""
        kinds = self._kind[channels]
        spans = self._checks.span[channels]
        for kind in np.intersect1d(kinds, _MEANS_OF_A_STATE):
            longer = (kinds == kind) & (spans > spans[kinds == kind].min())
            at_the_end = last[(kinds == kind) & ~longer][0]
            if at_the_end >= _NOTICEABLE:
                high[longer] = np.inf
            elif at_the_end <= -_NOTICEABLE:
                low[longer] = -np.inf


def _bounds(deviation: NDArray, kinds: NDArray) -> tuple[NDArray, NDArray]:
    """How far each channel may go in a repeat of these (rows, channels)."""
    low = TUNING.taught_margin * deviation.min(axis=0).clip(max=0) - TUNING.taught_slack
    high = TUNING.taught_margin * deviation.max(axis=0).clip(min=0) + TUNING.taught_slack
    # A move that was normal is normal on the way back too.
    is_move = np.isin(kinds, (Kind.SURPRISE, Kind.CHANGE, Kind.SHARED))
    reach = np.maximum(high, -low)
    return np.where(is_move, -reach, low), np.where(is_move, reach, high)


def _centred(windows: NDArray) -> NDArray[np.float64]:
    rows, scales, points = windows.shape
    return (windows - windows.mean(axis=2, keepdims=True, dtype=np.float64)).reshape(rows, scales * points)
