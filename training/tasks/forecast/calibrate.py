"""Decides on held-out time where a linear model is better, how wide the intervals must be, and what to believe."""

import numpy as np
import torch
from numpy.typing import NDArray

from edge_runtime.tasks.adaptation import COVERAGE
from edge_runtime.tasks.forecast.feedback import new_adaptation
from edge_runtime.tasks.forecast.spec import SILENCE
from training.core.intervals import Misses, calibrate
from training.tasks.forecast.examples import ForecastExamples
from training.tasks.forecast.forecaster import Forecaster
from training.tasks.forecast.lagged_regression import LaggedRegression
from training.tasks.forecast.means import mean_known
from training.tasks.forecast.network import Units
from training.tasks.forecast.tuning import TUNING

_FEWEST_ERRORS = 30
_LINEAR_WEIGHTS = 2**20
_SENSORS_AT_ONCE = 16
_DISTANCES = 3
_MOST_MISSES = 200_000


def bands_of(model: Forecaster, examples: ForecastExamples) -> NDArray[np.float32]:
    """(examples, 3 or 4, sensors, horizon)"""
    with torch.no_grad():
        return torch.cat([model.answer(part.recent, part.described) for part in examples.parts()]).numpy()


def drop_idle_networks(model: Forecaster, clean: ForecastExamples, holed: ForecastExamples) -> None:
    """Leaves the pretrained network alone where the site's add too little to be worth the gateway's work.

    Outages count here, because the gateway can never score what it forecasts for a silent sensor.
    """
    alone, *mixed = _errors_by_share(model, clean) + _errors_by_share(model, holed)
    gain = (alone - np.min(mixed, 0)) / alone.clip(1e-30)
    if model.linear:
        gain[model.linear.sensors] = 0
    if gain.mean() < TUNING.least_gain and gain.max() < TUNING.least_gain_of_one:
        del model.networks[:]


def _errors_by_share(model: Forecaster, examples: ForecastExamples) -> NDArray:
    """(3, sensors): the mean error when the site's networks have no say, half of it, and all."""
    site, general, _ = _rivals(bands_of(model, examples), examples) - examples.future.numpy()
    return np.array([mean_known(np.abs(site * share + general * (1 - share)), (0, 2)) for share in (0, 0.5, 1)])


def choose_linear(
    model: Forecaster, index: NDArray[np.int64], units: Units, earlier: ForecastExamples, clean: ForecastExamples
) -> None:
    """Hands a sensor to a regression, fitted on `earlier`, where that has clearly less error on `clean`."""
    change = (clean.future - clean.recent[:, : model.sensors, :1]).numpy()
    current = np.abs(_rivals(bands_of(model, clean), clean)[:2].mean(0) - clean.future.numpy())

    def fitted(sensors: NDArray[np.intp]) -> tuple[LaggedRegression, NDArray[np.float64]]:
        """Also each sensor's error, as a share of its present one."""
        linear = LaggedRegression(index[sensors], units.scaler, change.shape[2])
        linear.fit(earlier.recent, earlier.future[:, sensors])
        foreseen, usable = (part.numpy() for part in linear(clean.recent))
        error = np.where(usable, np.abs(foreseen - change[:, sensors]), np.nan)
        linear.reach.copy_(torch.from_numpy(2 * mean_known(error)))  # a normal error's 90% interval
        proven = (~np.isnan(error)).sum(0).min(1) >= max(_FEWEST_ERRORS, len(error) / 4)
        proven &= linear.weights.any(2).any(1).numpy()
        present = mean_known(np.where(usable, current[:, sensors], np.nan), (0, 2))
        proven &= (present > 0) & (units.move[sensors] > 0)
        return linear, np.where(proven, mean_known(error, (0, 2)) / present.clip(1e-30), np.inf)

    shares = []
    for group in np.array_split(np.arange(model.sensors), -(-model.sensors // _SENSORS_AT_ONCE)):
        linear, share = fitted(group)
        shares += share.tolist()
    best = np.argsort(shares, kind="stable")[: max(1, _LINEAR_WEIGHTS // linear.weights[0].numel())]
    if len(chosen := np.sort(best[np.take(shares, best) < TUNING.clearly_better])):
        model.linear = fitted(chosen)[0]


def calibrate_intervals(
    model: Forecaster, examples: ForecastExamples, silent: bool, units: Units, horizons: float
) -> None:
    """Sets the model's stretch for silent sensors, or for reporting ones. The held-out time is `horizons` long."""
    bands = bands_of(model, examples)
    middle, low, high = bands[:, :3].swapaxes(0, 1)
    error = examples.future.numpy() - _rivals(bands, examples)[:2].mean(0)
    counted = (examples.recent[:, : model.sensors, SILENCE, None].numpy() > 0) == silent
    counted = counted & ~np.isnan(error) & (low < middle) & (middle < high)
    counted &= units.move[: model.sensors, None] > 0  # any interval covers a sensor that never moves
    cells = tuple(np.argwhere(counted)[:: 1 + counted.sum() // _MOST_MISSES].T)
    _, sensor, ahead = cells

    position = np.sqrt(np.linspace(0, 1, error.shape[2])) * (_DISTANCES - 1)
    nearness = (1 - np.abs(position[:, None] - np.arange(_DISTANCES))).clip(0)  # (horizon, distances)
    misses = Misses(sensor, error[cells], (middle - low)[cells], (high - middle)[cells], nearness[ahead])
    # Cells of one horizon are hardly independent, so evidence is counted in horizons.
    own_cells = 1 + TUNING.doubted_horizons * len(sensor) / model.sensors / horizons * (1 + 3 * silent)
    found = calibrate(misses, model.sensors, TUNING.silent_aim if silent else COVERAGE, own_cells)
    stretch = found.by_sensor[:, None] * (nearness @ found.by_distance).T[:, None]  # (2, sensors, horizon)
    believed = horizons / (horizons + TUNING.doubted_horizons)
    model.stretch[int(silent)] = torch.from_numpy(stretch.clip(0.1, 30) ** believed)


def judge_rivals(
    bands: NDArray, clean: ForecastExamples, horizons: float
) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
    """The losses with which the gateway starts, and the sensors on which the networks beat the last value."""
    rivals = _rivals(bands, clean)
    future = clean.future.numpy()
    adaptation = new_adaptation(np.zeros(future.shape[1], bool))
    for row, truth in enumerate(future):
        adaptation.learn_shares(rivals[:, row], bands[row, 2] - bands[row, 1], truth, min(1, horizons / len(future)))
    site_share = adaptation.shares[0] / (adaptation.shares[:2].sum(0) + 1e-30)
    networks = rivals[1] + site_share[:, None] * (rivals[0] - rivals[1])
    wins = mean_known(np.abs(networks - future), (0, 2)) < mean_known(np.abs(rivals[2] - future), (0, 2))
    return adaptation.losses.astype(np.float32), wins


def _rivals(bands: NDArray, examples: ForecastExamples) -> NDArray[np.float32]:
    """(3, examples, sensors, horizon): the site's forecast, the pretrained network's and the last value."""
    last = np.broadcast_to(examples.recent[:, : bands.shape[2], :1].numpy(), bands[:, 0].shape)
    return np.stack([bands[:, 0], bands[:, 3 if bands.shape[1] > 3 else 0], last])
