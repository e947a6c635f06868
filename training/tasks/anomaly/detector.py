"""The graph `anomaly`: several views of the same features, each giving deviations that share one scale."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor, nn

from edge_runtime.tasks.anomaly.features import Features
from edge_runtime.tasks.anomaly.spec import Channel, Kind, Spec
from training.tasks.anomaly.normal_range import NormalRange
from training.tasks.anomaly.routine import SLOT, OddHours, Silences, Spells
from training.tasks.anomaly.sample import Sample
from training.tasks.anomaly.survey import DAY_S, Survey
from training.tasks.anomaly.window_memory import WindowMemory

_LEAST_SHIFT = 1.0
"""In standard deviations of single readings. A smaller shift may be certain, but nobody would call it a problem."""
_LEAST_NOISE_RATIO = 2.5
_FLOATS_AT_ONCE = 2**15


@dataclass(frozen=True)
class View:
    module: nn.Module
    """Takes the `inputs`, and gives (batch, channels) deviations and the values that would have been usual."""
    inputs: tuple[str, ...]
    channels: list[Channel]


class Detector(nn.Module):
    order: Tensor
    gain: Tensor
    """Calibration sets it, so that 1 is every channel's threshold."""

    def __init__(self, views: Sequence[View], layout: Features) -> None:
        super().__init__()
        self.views = nn.ModuleList(view.module for view in views)
        self._inputs = [[(layout.columns[name], layout.shapes[name]) for name in view.inputs] for view in views]
        channels = np.array([channel for view in views for channel in view.channels], np.int32)
        order = np.lexsort((channels[:, 1], channels[:, 0], layout.group_of[channels[:, 0]]))
        self.channels = channels[order]
        self.register_buffer("order", torch.from_numpy(order))
        self.register_buffer("gain", torch.ones(len(order)))

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        given = [
            view(*(features[:, columns].reshape(-1, *shape) for columns, shape in inputs))
            for view, inputs in zip(self.views, self._inputs, strict=True)
        ]
        deviation, usual = (torch.cat(side, dim=1).index_select(1, self.order) for side in zip(*given, strict=True))
        return deviation * self.gain, usual

    def deviations(self, features: NDArray) -> NDArray[np.float32]:
        with torch.no_grad():
            parts = torch.from_numpy(features).split(max(32, _FLOATS_AT_ONCE // features.shape[1]))
            return np.concatenate([self(part)[0].numpy() for part in parts])


def track_views(sample: Sample, found: Survey, spec: Spec, chance: float) -> list[View]:
    """`chance` is how often a step of one channel may pass its limit."""
    sensors = np.array([track.sensor for track in spec.tracks])
    related = np.array([track.related for track in spec.tracks])
    deadband = found.quantum * found.flatness
    scatter = np.sqrt(np.nan_to_num(np.nanmean(np.nan_to_num(sample.part("level")[:, 0]) ** 2, axis=0)))
    least = np.maximum(_LEAST_SHIFT * np.minimum(scatter, 1), np.maximum(2 * deadband, found.quantum / 2))
    ranges = [
        ("level", Kind.LEVEL, spec.spans, sensors, least, deadband),
        ("noise", Kind.NOISE, spec.noise_spans, sensors, np.log(_LEAST_NOISE_RATIO), 0.0),
        ("relation", Kind.RELATION, spec.spans, sensors[related], 2 * _LEAST_SHIFT, 0.0),
    ]
    views = [
        View(
            NormalRange(sample.part(name), spans, chance, np.asarray(lowest), np.asarray(ignored)),
            (name,),
            channels(sample.layout, name, kind, np.tile(watched, len(spans)), np.repeat(spans, len(watched))),
        )
        for name, kind, spans, watched, lowest, ignored in ranges
        if len(watched)
    ]
    windows = np.array([track.windows for track in spec.tracks]).T
    apart = np.maximum(windows // 2, np.minimum(np.array(found.cycles) // 2, len(sample) // 8))
    memory = WindowMemory(sample.part("window"), sample.row, apart, found.wanders, found.quantum)
    return [*views, View(memory, ("window",), shape_channels(sample.layout, spec, np.arange(len(sensors))))]


def switch_views(sample: Sample, spec: Spec, step: float, days: float) -> list[View]:
    assert sample.layout.switches
    idle, quiet, lead, held, shown, clock = map(sample.part, ("idle", "quiet", "lead", "held", "shown", "clock"))
    recent, layout = max(step, min(SLOT, days * DAY_S / 96)), sample.layout
    busiest = [group.busiest for group in spec.groups if group.busiest is not None]
    kinds = [Kind.QUIET] * len(spec.switches) + [Kind.ALL_QUIET] * len(busiest)
    accepted_after = spec.horizon if spec.block else np.inf
    return [
        View(
            OddHours(idle, clock, len(spec.switches), days, step),
            ("idle", "clock"),
            channels(layout, "idle", Kind.ODD_HOUR, spec.switches),
        ),
        View(
            Silences(idle, quiet, lead, clock, sample.layout.switches.crowds, days, recent),
            ("quiet", "lead", "clock"),
            channels(layout, "quiet", kinds, spec.switches + busiest),
        ),
        View(
            Spells(held, shown, step, max(3 * step, recent / 6), accepted_after),
            ("held", "shown"),
            channels(layout, "held", Kind.HELD, spec.switches),
        ),
    ]


def channels(layout: Features, name: str, kind: ArrayLike, sensors: ArrayLike, spans: ArrayLike = 1) -> list[Channel]:
    """One for each of the first columns of a feature."""
    rows = np.stack(np.broadcast_arrays(sensors, kind, spans), axis=1).tolist()
    return [Channel._make([*row, layout.columns[name].start + number]) for number, row in enumerate(rows)]


def shape_channels(layout: Features, spec: Spec, tracks: NDArray) -> list[Channel]:
    longest = np.arange(layout.width)[layout.columns["window"]].reshape(layout.shapes["window"])[-1, :, 0]
    return [
        Channel(spec.tracks[track].sensor, Kind.SHAPE, spec.tracks[track].windows[-1], int(longest[track]))
        for track in tracks
    ]
