"""Examples from simulated sites, made by the gateway's own input code."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from edge_runtime.tasks.forecast.bridge import BridgeWeights
from edge_runtime.tasks.forecast.inputs import InputBuilder
from edge_runtime.tasks.forecast.spec import TRUSTED
from edge_runtime.times import DAY, micros
from training.core.outages import outages
from training.core.scaling import Scaler
from training.tasks.forecast.features import Describe, WindowFeatures
from training.tasks.forecast.layout import SLOTS_AHEAD, leads_of, spec_of
from training.tasks.forecast.neighbours import fit_bridge
from training.tasks.forecast.pretraining.drivers import Drivers
from training.tasks.forecast.pretraining.sites import simulate_site

SENSORS = 9
INDEX = (np.arange(SENSORS)[:, None] + np.arange(SENSORS)) % SENSORS
"""Every sensor is a neighbour of every other."""
ORIGINS = 384
_MONDAY = 4 * DAY
_GRIDS = (
    # step in seconds, horizons, days, odds
    (3600, (12, 12, 12, 24, 24, 6, 48), 60, 5),
    (1800, (12, 24), 45, 1),
    (900, (12, 16, 24), 36, 1.5),
    (600, (6, 12, 12, 18, 18, 24, 36), 32, 4),
    (300, (12, 12, 24, 36), 18, 2.5),
    (120, (30,), 9, 0.5),
    (60, (30, 60), 6, 0.8),
    (10, (12, 30, 60), 0.5, 1),
)


class SimulatedExamples(NamedTuple):
    """Each is (origins, sensors, ...), padded to the longest horizon."""

    own: Tensor
    courses: Tensor
    gaps: Tensor
    trusted: Tensor
    change: Tensor
    """To each lead, in scales."""
    weight: Tensor
    """Turns an error in scales into a share of the last value's mean error. 0 beyond the horizon."""

    def features(self) -> WindowFeatures:
        return WindowFeatures(torch.ones_like(self.trusted), self.own, self.courses, self.gaps, self.trusted)


def site_examples(rng: np.random.Generator) -> SimulatedExamples:
    odds = np.array([grid[-1] for grid in _GRIDS])
    step, horizons, days, _ = _GRIDS[rng.choice(len(odds), p=odds / odds.sum())]
    has_views = days > 1
    weeks = int(rng.choice([4, 4, 4, 4, 2, 1, 0])) if has_views else 0
    spec = spec_of(int(rng.choice(horizons)), step, 6 * has_views, weeks, list(range(SENSORS)), [])
    rows = int(days * 86400 / step)
    steps_a_day = 86400 / step if has_views else rng.uniform(300, 3000)
    truth = simulate_site(Drivers(rows, steps_a_day, spec.slot, rng), SENSORS)

    seen = truth
    bridge = BridgeWeights.holding(truth.mean(0, np.float64))
    if rng.random() < 0.22:
        seen = np.where(outages(truth.shape, rng.uniform(0.05, 0.4), 150, rng, together=0.02), np.nan, truth)
        earlier = truth[: rows // 3]
        bridge = fit_bridge(earlier, INDEX, Scaler.fit(earlier)) if rng.random() < 0.8 else bridge
    leads = leads_of(spec)
    origins = np.sort(rng.choice(np.arange(4, rows - leads[-1]), ORIGINS, replace=False))
    time = _MONDAY + np.arange(rows) * micros(step)
    wanted = np.isin(np.arange(rows), origins)
    inputs = InputBuilder(spec, bridge, step, "UTC").push(time, seen, np.zeros(SENSORS, bool), wanted)
    # A smaller site is one whose other sensors are not listened to.
    inputs[..., TRUSTED] *= rng.random((ORIGINS, SENSORS)) < rng.choice([1, 1, 1, 1, 0.6, 0.25, 0], (ORIGINS, 1))

    change = torch.from_numpy(truth[origins[:, None] + leads].transpose(0, 2, 1) - inputs[..., :1])
    move = change.abs().mean((0, 2))[:, None] + 0.01
    features = Describe(spec, step, torch.from_numpy(INDEX), move)(torch.from_numpy(inputs))
    by_lead = (change.abs().mean(0) / move + 0.1).rsqrt()  # the first steps' errors are small, and count too
    weight = (features.scale / move * by_lead * (1 + SLOTS_AHEAD) / len(leads)).clamp(max=30)

    def padded(ahead: Tensor) -> Tensor:
        return functional.pad(ahead, (0, 1 + SLOTS_AHEAD - len(leads)))

    return SimulatedExamples(
        features.own,
        padded(features.courses),
        features.gaps,
        features.trusted,
        padded(change / features.scale),
        padded(weight),
    )
