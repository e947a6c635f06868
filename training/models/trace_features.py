"""The part of the activity graph that has no weights: raw traces in, scaled features out."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from edge_runtime.sensors import Sensor
from edge_runtime.tasks.activity.spec import Inputs
from edge_runtime.tasks.activity.traces import CLOCKS, CONTINUOUS, KNOWN, SUMS, VALUE, Moments, pacing

MEMORY = (5000, 2000, 86400)
"""In events, moves and seconds: a firing older than this is forgotten."""
_HARMONICS = 6
_MAX_CATEGORIES = 256
_LARGEST = 1e4


class TraceFeatures(nn.Module):
    decay: Tensor
    forgetting: Tensor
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
        self.clock = inputs.clock
        self.only_switches = all(sensor.kind in ("state", "event") for sensor in sensors)
        on_clocks = enumerate((inputs.scales.events, inputs.scales.moves, inputs.scales.seconds))
        decay = torch.zeros(CLOCKS, SUMS + len(inputs.scales))
        for column, (clock, scale) in enumerate(((clock, each) for clock, on in on_clocks for each in on), SUMS):
            decay[clock, column] = -1 / scale
        centre, scale = _scaling(sensors, sample)
        codes = [(row, code) for row, sensor in enumerate(sensors) for code in range(len(sensor.categories))]
        buffers = {
            "decay": decay,
            "forgetting": torch.tensor([-1 / math.log(span) for span in MEMORY]),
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

    def forward(self, now: Tensor, stamps: Tensor, held: Tensor, window: Tensor | None = None) -> tuple[Tensor, ...]:
        """Per sensor (batch, sensors, n), of the site (batch, m), and with a window (batch, sensors, events)."""
        age = (now[:, None, :CLOCKS] - stamps).float().relu()
        recency = (1 + torch.log1p(age) * self.forgetting).relu()
        sums = held * torch.exp(age @ self.decay)
        if self.only_switches:
            sums = torch.log1p(sums)
        else:
            # How lately a meter reported tells of the meter, and not of the people.
            sums, recency = self._squashed(sums, self.centre, self.scale), recency * self.timed
        site = [torch.sin(now[:, CLOCKS:].float() * self.turns + self.phase)] if self.clock else []
        if len(self.category_sensor):
            value, known = (held[..., column].index_select(1, self.category_sensor) for column in (VALUE, KNOWN))
            site.append((value == self.category_code).float() * known)
        features = torch.cat([sums, recency], 2), torch.cat(site, 1) if site else held[:, 0, :0]
        return features if window is None else (*features, self._series(window))

    def _series(self, window: Tensor) -> Tensor:
        if not self.only_switches:
            window = self._squashed(window, self.centre[:, :SUMS], self.scale[:, :SUMS])
        return window[..., VALUE].transpose(1, 2)

    def _squashed(self, held: Tensor, centre: Tensor, scale: Tensor) -> Tensor:
        scaled = ((held - centre * held[..., KNOWN:SUMS]) * scale).clamp(-_LARGEST, _LARGEST)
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
