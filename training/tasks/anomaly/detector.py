"""The graph `anomaly`: several views of the same features, each giving deviations that share one scale."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor, nn

from edge_runtime.tasks.anomaly.features import Features
from edge_runtime.tasks.anomaly.spec import Check, Kind, Means, Spec
from training.tasks.anomaly.joint import JointSurprise
from training.tasks.anomaly.normal_range import NormalRange
from training.tasks.anomaly.routine import SLOT, OddHours, Silences, Spells
from training.tasks.anomaly.sample import Sample
from training.tasks.anomaly.survey import DAY_S, TrackSurvey
from training.tasks.anomaly.tuning import TUNING
from training.tasks.anomaly.window_memory import WindowMemory

_LEAST_JOINT = 3

_FLOATS_AT_ONCE = 2**15


@dataclass(frozen=True)
class View:
    """One way of looking at the features, and the checks that it gives."""

    module: nn.Module
    """Takes the `inputs`, and gives (batch, channels) deviations and the values that would have been usual."""
    inputs: tuple[str, ...]
    channels: list[Check]


class Detector(nn.Module):
    """Joins its views' channels in their order."""

    gain: Tensor
    """Calibration sets it, so that 1 is every channel's threshold."""

    def __init__(self, views: Sequence[View], layout: Features) -> None:
        super().__init__()
        self.views = nn.ModuleList(view.module for view in views)
        self._inputs = [[(layout.columns[name], layout.shapes[name]) for name in view.inputs] for view in views]
        self.channels = np.array([channel for view in views for channel in view.channels], np.int32)
        self.register_buffer("gain", torch.ones(len(self.channels)))

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        given = [
            view(*(features[:, columns].reshape(-1, *shape) for columns, shape in inputs))
            for view, inputs in zip(self.views, self._inputs, strict=True)
        ]
        deviation, usual = (torch.cat(side, dim=1) for side in zip(*given, strict=True))
        return deviation * self.gain, usual

    def deviations(self, features: NDArray) -> NDArray[np.float32]:
        with torch.no_grad():
            parts = torch.from_numpy(features).split(max(32, _FLOATS_AT_ONCE // features.shape[1]))
            return np.concatenate([self(part)[0].numpy() for part in parts])


def track_views(sample: Sample, found: TrackSurvey, spec: Spec, chance: float) -> list[View]:
    """`chance` is how often a step of one channel may pass its limit."""
    sensors = np.array([track.sensor for track in spec.tracks])
    quantum = found.each("quantum")
    views = [_range_view(sample, found, means, chance) for means in spec.means]
    if "unrest" in sample.layout.shapes:
        group = sample.layout.group_of[sensors]
        for tracks in (np.flatnonzero(group == number) for number in np.unique(group)):
            if len(tracks) >= _LEAST_JOINT:
                first = sample.layout.columns["unrest"].start
                own = [Check(int(sensors[track]), Kind.JOINT, 4, first + track) for track in tracks.tolist()]
                views.append(View(JointSurprise(sample.part("unrest"), tracks, chance), ("unrest",), own))
    windows = np.array([track.windows for track in spec.tracks]).T
    apart = np.maximum(windows // 2, np.minimum(found.each("cycle") // 2, len(sample) // 8))
    memory = WindowMemory(sample.part("window"), sample.row, apart, found.each("drifts"), quantum)
    return [*views, View(memory, ("window",), shape_channels(sample.layout, spec, np.arange(len(sensors))))]


def _range_view(sample: Sample, found: TrackSurvey, means: Means, chance: float) -> View:
    name = means.kind.name.lower()
    spans = np.array(means.spans)[:, None]
    sensors = np.array([found.spec.tracks[track].sensor for track in means.tracks])
    quantum = found.each("quantum")[means.tracks]
    deadband = np.zeros(len(sensors))
    spread, step_spread = (found.each(name)[means.tracks] + 1e-9 for name in ("spread", "step_spread"))
    lasting = np.sqrt(spans / 16)  # the longer a mean, the more of it is slow drift that matters to nobody
    least: NDArray | float
    match means.kind:
        case Kind.LEVEL:
            deadband = quantum * found.each("flatness")
            scatter = np.sqrt((np.nan_to_num(sample.part(name)[:, 0]) ** 2).mean(axis=0))
            least = np.maximum(TUNING.least_shift * np.minimum(scatter, 1), np.maximum(2 * deadband, quantum / 2))
        case Kind.NOISE:
            least = np.log(TUNING.least_noise_ratio)
        case Kind.RELATION:
            least = np.hypot(TUNING.least_relation, TUNING.negligible_offset * lasting / spread)
        case Kind.SURPRISE:
            least = np.hypot(TUNING.least_surprise / np.sqrt(spans), TUNING.negligible_surprise * lasting / step_spread)
        case Kind.UNREST:
            least = TUNING.least_unrest
        case _:
            least = np.maximum(2 * quantum, TUNING.least_move) / spans
    module = NormalRange(sample.part(name), means.spans, chance, np.asarray(least), deadband, means.kind)
    own = channels(sample.layout, name, means.kind, np.tile(sensors, len(spans)), spans.repeat(len(sensors)))
    return View(module, (name,), own)


def switch_views(sample: Sample, spec: Spec, step: float, days: float) -> list[View]:
    assert sample.layout.switches
    idle, quiet, lead, held, shown, clock = map(sample.part, ("idle", "quiet", "lead", "held", "shown", "clock"))
    recent = max(step, min(SLOT, days * DAY_S / 96))
    layout = sample.layout
    busiest = [group.busiest for group in spec.groups if group.busiest is not None]
    kinds = [Kind.QUIET] * len(spec.switches) + [Kind.ALL_QUIET] * len(busiest)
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
            Spells(held, shown, step, max(3 * step, recent / 6)),
            ("held", "shown"),
            channels(layout, "held", Kind.HELD, spec.switches),
        ),
    ]


def channels(layout: Features, name: str, kind: ArrayLike, sensors: ArrayLike, spans: ArrayLike = 1) -> list[Check]:
    """One for each of the first columns of a feature."""
    rows = np.stack(np.broadcast_arrays(sensors, kind, spans), axis=1).tolist()
    return [Check._make([*row, layout.columns[name].start + number]) for number, row in enumerate(rows)]


def shape_channels(layout: Features, spec: Spec, tracks: NDArray) -> list[Check]:
    longest = np.arange(layout.width)[layout.columns["window"]].reshape(layout.shapes["window"])[-1, :, 0]
    return [
        Check(spec.tracks[track].sensor, Kind.SHAPE, spec.tracks[track].windows[-1], int(longest[track]))
        for track in tracks
    ]
