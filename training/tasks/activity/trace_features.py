"""The part of the activity graph that has no weights: raw traces in, scaled features out."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from edge_runtime.data.sensors import Sensor
from edge_runtime.tasks.activity.snapshots import CLOCKS, KNOWN, SUMS, VALUE, Snapshots
from edge_runtime.tasks.activity.spec import TraceSpec
from edge_runtime.tasks.activity.traces import CONTINUOUS, advance_clocks
from training.tasks.activity.tuning import TUNING

MEMORY = (5000, 2000, 1000, 86400)
"""In events, moves, visits and seconds: a firing older than this is forgotten."""
_HINGES = ((-1.0, 1.0), (-1.0, 0.4), (1.0, -0.7))
"""Slope and offset on the logarithm of an age, which runs from 0 to 1 at `MEMORY`: all of it, lately, and long ago."""
_KNOWN_FADES = 30
"""Events. Whether a sensor was ever heard depends on when the gateway started, so that must not last."""
_SLOW = (500, 30, 30, math.inf)
"""Scales above these on each clock place a moment within the day."""
_BRIEF = (8, 8, 0, 40)
"""Scales up to these on each clock tell where someone is now."""
_MOST_UNFILLED = 0.95
_FADED = -40.0
"""Fading further would make denormal numbers, which are slow."""
_HARMONICS = 6
_MAX_CATEGORIES = 256
_LARGEST = 1e4


class TraceFeatures(nn.Module):
    """Decays each sensor's sums to the present, compresses them, and adds how long ago it fired and the time of day.

    onnxruntime broadcasts over a short last axis ten times slower than it adds whole rows, so the arithmetic is on
    rows of (batch, sensors * n).
    """

    decay: Tensor
    forgetting: Tensor
    unfilled: Tensor
    slope: Tensor
    offset: Tensor
    discrete: Tensor
    centre: Tensor
    scale: Tensor
    category_sensor: Tensor
    category_code: Tensor
    turns: Tensor
    phase: Tensor

    def __init__(self, sensors: Sequence[Sensor], spec: TraceSpec, sample: Snapshots) -> None:
        """`sample` sets the scale of measurements and counters."""
        super().__init__()
        self.clock = spec.clock
        self.traces = spec.traces
        self.sensors = len(sensors)
        self.columns = SUMS + len(spec.scales)
        self.only_switches = all(sensor.kind in ("state", "event") for sensor in sensors)
        self.brief: list[int] = []
        """The columns of the sums that tell where someone is now."""
        self.emphasis = torch.ones(self.columns)
        decay = torch.zeros(CLOCKS, self.columns)
        decay[0, KNOWN] = -1 / _KNOWN_FADES
        for column, (clock, span) in enumerate(spec.scales.on_clocks(), SUMS):
            decay[clock, column] = -1 / span
            if span > _SLOW[clock]:
                self.emphasis[column] = TUNING.slow_emphasis
            if span <= _BRIEF[clock]:
                self.brief.append(column)
        hinges = [(clock, slope, offset) for clock in range(CLOCKS - 1) for slope, offset in _HINGES]
        centre, scale = _scaling(sensors, sample)
        codes = [(row, code) for row, sensor in enumerate(sensors) for code in range(len(sensor.categories))]
        buffers = {
            "decay": decay,
            "forgetting": torch.tensor([1 / math.log(span) for span in MEMORY]).repeat(len(sensors)),
            "unfilled": _MOST_UNFILLED * (torch.arange(self.columns) >= SUMS),
            "slope": torch.stack([slope * torch.eye(CLOCKS)[clock] for clock, slope, _ in hinges], 1),
            "offset": torch.tensor([offset for *_, offset in hinges]).repeat(len(sensors)),
            "discrete": torch.tensor(advance_clocks(sensors)).float(),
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
        """`Snapshots.inputs` to sums and ages, each (batch, sensors * n), the site (batch, m), and any window."""
        if not self.traces:
            series = self._series(*inputs)
            nothing = series[:, 0, :0]
            return nothing, nothing, nothing, series
        now, stamps, held, *window = inputs
        clocks = now[:, :CLOCKS]
        age = (clocks.repeat(1, self.sensors) - stamps.flatten(1)).float().relu()  # (batch, sensors * clocks)
        return self._sums(clocks, age, held), self._ages(age), self._site(now, held), *map(self._series, window)

    def _sums(self, clocks: Tensor, age: Tensor, held: Tensor) -> Tensor:
        exponent = (age.reshape(-1, CLOCKS) @ self.decay).clamp(min=_FADED)
        faded = exponent.exp().reshape(-1, self.sensors * self.columns)
        if not self.clock:
            # These sums span thousands of events, and are long filling after a start. Scale them to where they head.
            unfilled = ((clocks.float() @ self.decay).exp() * self.unfilled).repeat(1, self.sensors)
            faded = faded / (1 - unfilled * self._for_discrete(self.columns))
        if self.only_switches:
            return _compressed(held.flatten(1) * faded)
        return _compressed_signed(self._scaled(held) * faded)

    def _ages(self, age: Tensor) -> Tensor:
        forgotten = (torch.log1p(age) * self.forgetting).clamp(max=1)
        if not self.clock:  # without seconds there is room to look closer at the ages on the other clocks
            hinged = (forgotten.reshape(-1, CLOCKS) @ self.slope).reshape(-1, len(self.offset))
            forgotten = (hinged + self.offset).relu()
        if self.only_switches:
            return forgotten
        # How lately a meter reported tells of the meter, and not of the people.
        return forgotten * self._for_discrete(CLOCKS if self.clock else self.slope.shape[1])

    def _site(self, now: Tensor, held: Tensor) -> Tensor:
        site = [torch.sin(now[:, CLOCKS:].float() * self.turns + self.phase)] if self.clock else []
        if len(self.category_sensor):
            value, known = (held[..., column].index_select(1, self.category_sensor) for column in (VALUE, KNOWN))
            site.append((value == self.category_code).float() * known)
        if len(site) == 1:
            return site[0]
        return torch.cat(site, 1) if site else held[:, 0, :0]

    def _series(self, window: Tensor) -> Tensor:
        """To (batch, sensors, events)."""
        if not self.only_switches:
            window = _compressed_signed(self._scaled(window, SUMS)).reshape(window.shape)
        return window[..., VALUE].transpose(1, 2)

    def _for_discrete(self, columns: int) -> Tensor:
        """(sensors * columns): 1 for the sensors that advance the event clocks."""
        return self.discrete[:, None].expand(-1, columns).flatten()

    def _scaled(self, held: Tensor, columns: int | None = None) -> Tensor:
        """(..., sensors, columns) to (..., sensors * columns)."""
        held = held.flatten(-2)
        known = held.roll(VALUE - KNOWN, -1)  # right where the values are, and nothing else has a centre
        centred = held - self.centre[:, :columns].flatten() * known
        return (centred * self.scale[:, :columns].flatten()).clamp(-_LARGEST, _LARGEST)


def _compressed(sums: Tensor) -> Tensor:
    """A square root does as well as a logarithm here, and onnxruntime takes it four times as fast."""
    return (1 + sums).sqrt()


def _compressed_signed(scaled: Tensor) -> Tensor:
    return scaled.sign() * (_compressed(scaled.abs()) - 1)


def _scaling(sensors: Sequence[Sensor], sample: Snapshots) -> tuple[Tensor, Tensor]:
    """The centre and scale, (sensors, columns) each. A switch needs none, and a category's code is no quantity."""
    centre = np.zeros(sample.held.shape[1:])
    scale = np.ones(sample.held.shape[1:])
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
