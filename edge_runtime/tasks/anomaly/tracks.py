"""Features of measurements and counters: means of several signals over several spans, and windows."""

import numpy as np
from numpy.typing import NDArray

from edge_runtime.expectation.comparison import Comparison
from edge_runtime.expectation.inputs import FURTHEST
from edge_runtime.expectation.model import Expectation
from edge_runtime.stream.running import Totals
from edge_runtime.tasks.anomaly.spec import Kind, Spec
from edge_runtime.tasks.anomaly.tuning import TUNING
from edge_runtime.times import SECOND

_UNIT = 2**20  # sums are kept in whole fractions of a standard unit, so that a year of them gathers no rounding
_MOST_MISSING = 0.2
_BRIEF_STEPS = 3
_OUTAGE_WEIGHT = 16
"""A value that is held across a few steps passes for the real one. Held for longer, it soon spoils a window."""
_SIGNALS = (Kind.RELATION, Kind.NOISE, Kind.SURPRISE, Kind.UNREST, Kind.SHARED)

_OWN_CHANGE = len(_SIGNALS)


class Tracks:
    """A mean is a difference between two rows of running totals. Where those lie is worked out once."""

    def __init__(self, spec: Spec, model: Expectation) -> None:
        tracks = spec.tracks
        count = len(spec.tracks)
        self.sensors = np.array([track.sensor for track in tracks], np.intp)
        self.members = np.array([model.member_of[track.sensor] for track in tracks], np.intp)
        self._model = model
        self._means = spec.means
        self._angles = np.flatnonzero(model.inputs.turns[self.members])
        self._roughness = np.array([track.roughness for track in tracks])
        self._least_roughness = np.array([track.least_roughness for track in tracks])

        self._spans = np.array(sorted({span for means in spec.means for span in means.spans}))
        self._picks = [np.ix_(self._spans.searchsorted(each.spans), np.array(each.tracks, int)) for each in spec.means]
        windows = np.array([track.windows for track in tracks]).T  # (scales, tracks)
        self._lengths = np.concatenate([np.repeat(self._spans[:, None], count, axis=1), windows])
        edges = (windows[..., None] * np.linspace(1, 0, spec.points + 1)).round().astype(np.intp)
        self._widths = (-np.diff(edges) * _UNIT).astype(np.float32)
        self._values = Totals(int(self._lengths.max()), count)
        self._missing = Totals(self._values.reach, count, np.int32)
        self._signals = Totals(int(self._spans.max()), (len(_SIGNALS) + 1) * count)
        self._edge_cells = (self._values.reach - edges) * count + np.arange(count)[:, None]
        self._start_cells = (self._values.reach - self._lengths) * count + np.arange(count)
        self.shapes: dict[str, tuple[int, ...]] = {
            each.kind.name.lower(): (len(each.spans), len(each.tracks)) for each in spec.means
        }
        self.shapes["window"] = (*windows.shape, spec.points)

    def push(self, seen: Comparison, watched: NDArray[np.int64]) -> list[NDArray]:
        """The features in the order of `shapes`. `watched` is how long each sensor's windows may reach back."""
        steps = seen.steps
        count = len(self.sensors)
        step = self._model.step
        watched = watched[:, self.sensors]
        stopped = seen.stillness[:, self.members] >= 1
        missing = np.isnan(steps.value[:, self.sensors]) | (watched == 0) | stopped
        brief = (steps.age[:, self.sensors] <= _BRIEF_STEPS * step / SECOND) & ~stopped
        gaps = self._missing.extend(missing * np.where(brief, 1, _OUTAGE_WEIGHT))
        values = self._values.extend(_whole(self._held(seen)))

        first_cell = np.arange(len(steps))[:, None, None] * count
        starts = first_cell + self._start_cells
        now = self._values.reach
        spans = len(self._spans)
        void = gaps[now:, None] - gaps.take(starts) > _MOST_MISSING * self._lengths  # (rows, lengths, tracks)
        void |= (watched[:, None] < self._lengths * step) | missing[:, None]
        blank = np.where(void, np.float32(np.nan), np.float32(0))

        baseline = seen.baseline[self.members]
        means = self._signal_means(seen)
        means[Kind.LEVEL] = (values[now:, None] - values.take(starts[:, :spans])) / (self._spans[:, None] * _UNIT)
        means[Kind.LEVEL] -= baseline
        features = [
            (means[each.kind] + blank[:, :spans])[:, *pick] for each, pick in zip(self._means, self._picks, strict=True)
        ]
        edges = values.take(first_cell[..., None] + self._edge_cells)  # (rows, scales, tracks, points + 1)
        windows = (edges[..., 1:] - edges[..., :-1]).astype(np.float32) / self._widths
        windows += (blank[:, spans:] - baseline.astype(np.float32))[..., None]
        windows[:, :, self._angles] = np.nan  # an angle has no shape: it may go round and round
        return [*features, windows]

    def _held(self, seen: Comparison) -> NDArray[np.float32]:
        """Standard readings, with the last one where a sensor is overdue."""
        inputs = self._model.inputs
        held = inputs.standard(seen.steps.last[:, inputs.sensors])[:, self.members]
        if len(self._angles):
            angles = self.members[self._angles]
            reading = seen.reading[:, angles]
            held[:, self._angles] = np.where(np.isnan(reading), seen.baseline[angles], reading)
        return held

    def _signal_means(self, seen: Comparison) -> dict[Kind, NDArray]:
        """(rows, spans, tracks) of each kind. A step with no signal counts as an ordinary one."""
        surprise = TUNING.ordinary_surprise * np.arcsinh(seen.surprise / TUNING.ordinary_surprise)
        stacked = [seen.residual / seen.spread, seen.change, surprise, surprise, seen.shared_change, seen.own_change]
        signals = np.stack(stacked, axis=1)[..., self.members]
        noise = _SIGNALS.index(Kind.NOISE)
        unrest = _SIGNALS.index(Kind.UNREST)
        signals[:, noise] = np.where(np.isnan(signals[:, noise]), self._roughness, np.abs(signals[:, noise]))
        signals[:, unrest] = np.abs(signals[:, unrest])
        totals = self._signals.extend(_whole(signals.reshape(len(signals), -1).clip(-FURTHEST, FURTHEST)))
        now = np.arange(self._signals.reach, len(totals))[:, None]
        sums = (totals[now] - totals[now - self._spans]).reshape(len(signals), len(self._spans), *signals.shape[1:])
        each = sums.transpose(2, 0, 1, 3) / (self._spans[:, None] * _UNIT)  # (signals, rows, spans, tracks)
        means = dict(zip(_SIGNALS, each, strict=False))

        least = self._least_roughness
        if seen.rounding is not None:
            least = least + 2 * seen.rounding[:, None, self.members]
        means[Kind.NOISE] = np.log((means[Kind.NOISE] + least) / (self._roughness + least))
        # A change is shared as far as both the sensor and its peers have made it.
        own = means[Kind.CHANGE] = each[_OWN_CHANGE]
        means[Kind.SHARED] = means[Kind.SHARED].clip(np.minimum(own, 0), np.maximum(own, 0))
        return means


def _whole(value: NDArray) -> NDArray[np.int64]:
    return np.where(value == value, value.astype(np.float64) * _UNIT, 0).astype(np.int64)
