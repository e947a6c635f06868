"""The part of the activity graph that has no weights: raw traces in, scaled features out."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from edge_runtime.data.sensors import Sensor
from edge_runtime.tasks.activity.spec import Inputs
from edge_runtime.tasks.activity.traces import CLOCKS, CONTINUOUS, KNOWN, SUMS, VALUE, Moments, pacing

MEMORY = (5000, 2000, 1000, 86400)
"""In events, moves, visits and seconds: a firing older than this is forgotten."""
_PLAIN, _LATELY, _LONG_AGO = (-1.0, 1.0), (-1.0, 0.4), (1.0, -0.7)
"""Slope and offset of a hinge on the logarithm of an age, which runs from 0 to 1 at `MEMORY`."""
_KNOWN_FADES = 30
"""Events. Whether a sensor was ever heard depends on when the gateway started, so that must not last."""
_SLOW, _SLOW_EMPHASIS = (500, 30, 30, float("inf")), 1.5
"""Scales above these on each clock, and all ages, start with more weight: they place a moment within the day."""
_BRIEF = (8, 8, 0, 40)
"""Scales up to these on each clock tell where someone is now."""
_MOST_UNFILLED = 0.95
_FADED = -40.0
"""Fading further would make denormal numbers, which are slow."""
_HARMONICS = 6
_MAX_CATEGORIES = 256
_LARGEST = 1e4


class TraceFeatures(nn.Module):
    decay: Tensor
    forgetting: Tensor
    unfilled: Tensor
    slope: Tensor
    offset: Tensor
    emphasis: Tensor
    timed: Tensor
    centre: Tensor
    scale: Tensor
    category_sensor: Tensor
    category_code: Tensor
    turns: Tensor
    phase: Tensor

    def __init__(self, sensors: Sequence[Sensor], inputs: Inputs, sample: Moments) -> None:
        """`sample` sets the scale of measurements and counters."""
        super().__init__()
        self.clock, self.traces, self.sensors = inputs.clock, inputs.traces, len(sensors)
        self.only_switches = all(sensor.kind in ("state", "event") for sensor in sensors)
        # Without seconds there is room to look closer at the ages on the other clocks.
        shapes = [_PLAIN] if inputs.clock else [_PLAIN, _LATELY, _LONG_AGO]
        hinges = [(clock, *shape) for clock in range(CLOCKS if inputs.clock else CLOCKS - 1) for shape in shapes]
        decay = torch.zeros(CLOCKS, SUMS + len(inputs.scales))
        decay[0, KNOWN] = -1 / _KNOWN_FADES
        emphasis = torch.cat([torch.ones(decay.shape[1]), torch.full([len(hinges)], _SLOW_EMPHASIS)])
        self.brief: list[int] = []
        for column, (clock, span) in enumerate(inputs.scales.on_clocks(), SUMS):
            decay[clock, column], emphasis[column] = -1 / span, _SLOW_EMPHASIS if span > _SLOW[clock] else 1
            self.brief += [column] * (span <= _BRIEF[clock])
        centre, scale = _scaling(sensors, sample)
        codes = [(row, code) for row, sensor in enumerate(sensors) for code in range(len(sensor.categories))]
        buffers = {
            "decay": decay,
            "forgetting": torch.tensor([1 / math.log(span) for span in MEMORY]).repeat(len(sensors)),
            "unfilled": _MOST_UNFILLED * (torch.arange(decay.shape[1]) >= SUMS),
            "slope": torch.stack([slope * torch.eye(CLOCKS)[clock] for clock, slope, _ in hinges], 1),
            "offset": torch.tensor([offset for *_, offset in hinges]).repeat(len(sensors)),
            "emphasis": emphasis if inputs.traces else emphasis[:0],
            "timed": torch.tensor(pacing(sensors)).float()[:, None],
            "centre": centre,
            "scale": scale,
            "category_sensor": torch.tensor([row for row, _ in codes[:_MAX_CATEGORIES]], dtype=torch.long),
            "category_code": torch.tensor([code for _, code in codes[:_MAX_CATEGORIES]], dtype=torch.float32),
            "turns": 2 * math.pi / 86400 * torch.arange(1, _HARMONICS + 1).repeat(2),
            "phase": torch.tensor([0, math.pi / 2]).repeat_interleave(_HARMONICS),
        }
        for name, tensor in buffers.items():
            self.register_buffer(name, tensor)

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        """`Moments.inputs` to traces (batch, sensors, n), the site (batch, m), any window (batch, sensors, events)."""
        if not self.traces:
            series = self._series(*inputs)
            return series[..., :0], series[:, 0, :0], series
        *flat, site = self.flat(*inputs[:3])
        traces = torch.cat([each.reshape(each.shape[0], self.sensors, -1) for each in flat], 2)
        return traces, site, *map(self._series, inputs[3:])

    def flat(self, now: Tensor, stamps: Tensor, held: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The sums and the recencies, each (batch, sensors * n), and the site (batch, m).

        onnxruntime broadcasts over a short last axis ten times slower than it adds whole rows, so all of these are.
        """
        sensors, clocks, columns = self.sensors, now[:, :CLOCKS], self.decay.shape[1]
        age = (clocks.repeat(1, sensors) - stamps.flatten(1)).float().relu()
        faded = torch.exp((age.reshape(-1, CLOCKS) @ self.decay).clamp(min=_FADED)).reshape(-1, sensors * columns)
        forgotten = (torch.log1p(age) * self.forgetting).clamp(max=1).reshape(-1, CLOCKS)
        recency = (forgotten @ self.slope).reshape(-1, len(self.offset))
        recency = (recency + self.offset).relu()
        # Soon after a start the slow sums are still filling. Scale them up to where they are heading.
        unfilled = (torch.exp(clocks.float() @ self.decay) * self.unfilled).repeat(1, sensors)
        if self.only_switches:
            sums = torch.log1p(held.flatten(1) * faded / (1 - unfilled))
        else:
            # How lately a meter reported tells of the meter, and not of the people.
            recency = recency * self.timed.expand(-1, self.slope.shape[1]).flatten()
            unfilled = unfilled * self.timed.expand(-1, columns).flatten()
            sums = _squashed(self._scaled(held) * faded / (1 - unfilled))
        site = [torch.sin(now[:, CLOCKS:].float() * self.turns + self.phase)] if self.clock else []
        if len(self.category_sensor):
            value, known = (held[..., column].index_select(1, self.category_sensor) for column in (VALUE, KNOWN))
            site.append((value == self.category_code).float() * known)
        return sums, recency, torch.cat(site, 1) if site else held[:, 0, :0]

    def _series(self, window: Tensor) -> Tensor:
        if not self.only_switches:
            window = _squashed(self._scaled(window, SUMS)).reshape(window.shape)
        return window[..., VALUE].transpose(1, 2)

    def _scaled(self, held: Tensor, columns: int | None = None) -> Tensor:
        """(..., sensors, columns) to (..., sensors * columns)."""
        held, centre, scale = held.flatten(-2), self.centre[:, :columns].flatten(), self.scale[:, :columns].flatten()
        known = held.roll(VALUE - KNOWN, -1)  # right where the values are, and nothing else has a centre
        return ((held - centre * known) * scale).clamp(-_LARGEST, _LARGEST)


def _squashed(scaled: Tensor) -> Tensor:
    return scaled.sign() * torch.log1p(scaled.abs())


def _scaling(sensors: Sequence[Sensor], sample: Moments) -> tuple[Tensor, Tensor]:
    """(sensors, columns) each. A switch needs none, and a category's code is no quantity."""
    centre, scale = np.zeros(sample.held.shape[1:]), np.ones(sample.held.shape[1:])
    for row, sensor in enumerate(sensors):
        held = sample.held[sample.held[:, row, KNOWN] > 0, row].astype(float)
        if sensor.kind in CONTINUOUS and len(held):
            centre[row, VALUE] = np.median(held[:, VALUE])
            spread = np.quantile(np.abs(held - centre[row]), 0.98, axis=0) / 2
            scale[row] = 1 / np.where(spread > 1e-12, spread, 1)
            scale[row, KNOWN] = 1
        elif sensor.kind == "category":
            scale[row, VALUE] = 0
    return torch.tensor(centre).float(), torch.tensor(scale).float()
