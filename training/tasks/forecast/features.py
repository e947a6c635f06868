"""The part of the default network that has no weights: the graph's input as features that no unit enters.

Every window is taken relative to the sensor's present value, and divided by the window's own typical change. That is
what lets one set of weights serve sensors that it has never seen.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from edge_runtime.tasks.forecast import spec as channel
from edge_runtime.tasks.forecast.spec import Spec
from training.tasks.forecast.cellwise import clipped, logarithm, mean, softened, stacked
from training.tasks.forecast.earlier_days import COURSES, WEEK, DayFeatures, Days, EarlierDays
from training.tasks.forecast.layout import LEAD_UP, SLOT_LAGS, SLOTS_AHEAD

_LEAST_SCALE = 0.05
_MOST_SCALE = 30
"""A window's scale, as a multiple of the sensor's typical change in training."""
_LEAD_UP_LAGS = [SLOT_LAGS.index(-knot) for knot in LEAD_UP]
_SIZING_SPANS = [*((lag, lag + 6) for lag in range(0, 43, 2)), *((lag, lag + 8) for lag in range(44, 89, 4))]
"""Slots back. The changes over these give a window its scale."""
_COMPARED_SPANS = [
    *((lag, lag + 1) for lag in range(8)),
    *((lag, lag + 2) for lag in range(8, 32, 2)),
    *((lag, lag + 4) for lag in range(32, 80, 4)),
]
"""The changes over these are correlated with each neighbour's."""


class WindowFeatures(NamedTuple):
    """Each is (batch, nodes, n). Changes are in scales."""

    scale: Tensor
    """In the sensor's unit."""
    own: Tensor
    """What the network reads."""
    courses: Tensor
    """(batch, nodes, courses, slots ahead): how earlier days went on from this time of day."""
    gaps: Tensor
    """Distances that the sensor may go on to cover, such as back to its mean."""
    trusted: Tensor


class Describe(nn.Module):
    """(batch, nodes, channels) to `WindowFeatures`. Inside, tensors are (n, cells): see `cellwise`."""

    index: Tensor
    least: Tensor
    most: Tensor
    sizing: Tensor
    compared: Tensor
    setting: Tensor
    """The horizon, and how long a slot is in steps and in time."""

    def __init__(self, spec: Spec, step: float, index: Tensor, move: Tensor) -> None:
        """`move` (nodes, 1) is each sensor's typical change, or 0 if it is unknown."""
        super().__init__()
        self.spec = spec
        self.earlier_days = EarlierDays(spec)
        self.register_buffer("index", index)
        self.register_buffer("least", (_LEAST_SCALE * move.T).clamp(min=1e-30))
        self.register_buffer("most", torch.where(move.T > 0, _MOST_SCALE * move.T, 1e30))
        self.register_buffer("sizing", _differences(_SIZING_SPANS))
        self.register_buffer("compared", _differences(_COMPARED_SPANS))
        hours = min(max(spec.slot * step / 3600, 1 / 60), 4)
        setting = [spec.knots[-1] / SLOTS_AHEAD, 1 / spec.slot, 0.5 * math.log(hours) + 0.7]
        self.register_buffer("setting", torch.tensor(setting)[:, None])

    def forward(self, inputs: Tensor) -> WindowFeatures:
        by_cell = inputs.reshape(-1, self.spec.channels)
        recent = by_cell[:, : channel.VIEWS].T
        now = recent[:1]
        past = by_cell[:, self.spec.first_slot_lag :].T - now  # (slot lags, cells)
        days = self._days(by_cell) if self.spec.views else None

        own_size = mean((self.sizing @ past).abs())
        size = own_size + 0.2 * mean(past[:6].abs())
        size = size + days.course_size() if days else size
        scale = (0.5 * size).reshape(-1, len(self.index)).maximum(self.least).minimum(self.most).reshape(1, -1)
        scale = scale.maximum(1e-6 * now.abs())

        past = clipped(past / scale)
        lags = clipped((recent[1:7] - now) / scale)
        steps = clipped((recent[:12] - recent[1:13]) / scale)
        held = clipped((recent[channel.HELD, None] - now) / scale)
        trusted = recent[channel.TRUSTED, None]
        lead_up = past[_LEAD_UP_LAGS]
        by_days = self.earlier_days(days, scale, lead_up) if days else self._no_days(0 * trusted)

        means = stacked(mean(past[:3]), mean(past[:24]), mean(past[24:]))
        levels = stacked(means, past.amin(0).clamp(max=0), past.amax(0).clamp(min=0))
        sketch = stacked(means, softened(stacked(3 * steps[:2], lead_up)), by_days.sketch)
        consensus, agreement = self._consensus(past, sketch, trusted)
        consensus_means = consensus[:3]
        own = stacked(
            softened(stacked(past, lags, 3 * steps[:6], 4 * held, levels, consensus_means)),
            logarithm(stacked(_roughness(steps, past), clipped(own_size / scale))),
            0.3 * (1 + now.abs() / scale).log().clamp(max=5) * now.sign(),  # how near zero it is
            _gaps_in_reporting(recent),
            self.setting + 0 * trusted,
            consensus[3:],
            agreement,
            by_days.own,
        )
        gaps = stacked(held, steps[:1], levels, consensus_means, by_days.gaps)
        courses = self._by_node(by_days.courses, COURSES, self.spec.knots[-1])
        return WindowFeatures(self._by_node(scale), self._by_node(own), courses, *map(self._by_node, (gaps, trusted)))

    def _by_node(self, rows: Tensor, *shape: int) -> Tensor:
        """(n, cells) to (batch, nodes, n), or to (batch, nodes, *shape)."""
        return rows.T.reshape(-1, len(self.index), *(shape or [len(rows)]))

    def _days(self, by_cell: Tensor) -> Days:
        count = max(WEEK, len(self.spec.views))
        length = len(self.spec.knots) + 1
        views = by_cell[:, channel.VIEWS : self.spec.first_slot_lag]
        if count > len(self.spec.views):
            views = functional.pad(views, (0, (count - len(self.spec.views)) * length))
        weight = views[:, length - 1 :: length].T
        views = views - by_cell[:, :1]
        return Days(views.reshape(-1, count, length), views.T.reshape(count, length, -1), weight)

    def _no_days(self, zero: Tensor) -> DayFeatures:
        """What a gateway that has heard no earlier day would give, as constants. `zero` is (1, cells)."""
        knots = torch.zeros(WEEK, len(self.spec.knots) + 1, 1)
        unheard = Days(knots.permute(2, 0, 1), knots, knots[:, 0])
        features = self.earlier_days(unheard, torch.ones(1, 1), knots[0, : len(LEAD_UP)])
        return DayFeatures(*(part + zero for part in features))

    def _consensus(self, past: Tensor, sketch: Tensor, trusted: Tensor) -> tuple[Tensor, Tensor]:
        """The neighbours' sketches, each weighted and signed by how its recent changes correlate with the sensor's.

        Also how strong those correlations are, in all and at most.
        """
        changes = softened(self.compared @ past)
        changes = changes / (len(changes) * mean(changes * changes) + 0.01).sqrt()
        others = self.index[:, 1:] if self.index.shape[1] > 1 else self.index  # (nodes, edges)
        is_other = (others != self.index[:, :1]).float()[:, None]

        def gathered(rows: Tensor) -> Tensor:
            """(n, cells) to (batch, nodes, edges, n)."""
            return self._by_node(rows).index_select(1, others.flatten()).reshape(-1, *others.shape, len(rows))

        own = self._by_node(changes, 1, len(changes))
        correlation = own @ gathered(changes * trusted).transpose(2, 3) * is_other  # (batch, nodes, 1, edges)
        signed_squares = correlation * correlation.abs()
        consensus = (signed_squares @ gathered(sketch)).reshape(-1, len(sketch)).T
        strength = signed_squares.abs().reshape(-1, others.shape[1])  # (cells, edges)
        in_all = strength.sum(1)
        return consensus / (in_all + 0.1), stacked((1 + in_all).log(), 2 * strength.amax(1))


def _roughness(steps: Tensor, past: Tensor) -> Tensor:
    """Mean sizes of first and second differences, from step to step and from slot to slot."""
    slot_changes = past[1:24] - past[:23]
    differences = (steps, steps[1:] - steps[:-1], slot_changes, slot_changes[1:] - slot_changes[:-1])
    return stacked(*(mean(each.abs()) for each in (*differences, past[25:36] - past[24:35])))


def _gaps_in_reporting(recent: Tensor) -> Tensor:
    silence = recent[channel.SILENCE]
    return stacked(silence.clamp(max=1), 0.4 * (1 + silence).log(), 1 / (1 + 0.3 * recent[channel.UNBROKEN]))


def _differences(spans: list[tuple[int, int]]) -> Tensor:
    """(spans, slot lags): the change from each span's older slot to its newer one. The present is 0, and left out."""
    matrix = torch.zeros(len(spans), 1 + len(SLOT_LAGS))
    position = (0, *SLOT_LAGS).index
    for row, (newer, older) in enumerate(spans):
        matrix[row, position(newer)] = 1
        matrix[row, position(older)] = -1
    return matrix[:, 1:]
