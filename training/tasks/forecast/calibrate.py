"""Decides on held-out time where a simpler forecast is better, and how wide the intervals must be."""

import numpy as np
import torch
from numpy.typing import NDArray

from edge_runtime.tasks.forecast.spec import SILENCE
from training.tasks.forecast.evaluate import COVERAGE
from training.tasks.forecast.examples import Examples
from training.tasks.forecast.forecaster import Forecaster
from training.tasks.forecast.lagged_regression import LaggedRegression
from training.tasks.forecast.plan import mean_known

_CELLS_AT_ONCE = 4096
_OWN_EVIDENCE = 30
"""With this many horizons of held-out time, a sensor's own errors count as much as the site's."""
_FEWEST_ERRORS = 30
_AIMS = (COVERAGE, 0.92)
"""A reporting sensor shows when times turn rough, and its interval widens. A silent one cannot, and needs a margin."""
_CLEARLY_BETTER = 0.8
_LINEAR_WEIGHTS = 2**20
_SENSORS_AT_ONCE = 16


def choose_last_value(model: Forecaster, clean: Examples, with_outages: Examples) -> None:
    """A silent sensor's last value is the one that its neighbours have carried along."""
    for silent, examples in enumerate((clean, with_outages)):
        future = _future(model, examples, bool(silent))
        network = mean_known(np.abs(_bands(model, examples)[:, 0] - future), (0, 2))
        last = mean_known(np.abs(examples.inputs[:, : model.sensors, 0, None] - future), (0, 2))
        model.use_last[silent, :, 0] = torch.from_numpy(network >= last)


def widen_intervals(model: Forecaster, clean: Examples, with_outages: Examples, held_out_rows: int) -> None:
    """Split conformal: a factor per sensor, then one per step ahead, for reporting and for silent sensors."""
    evidence = held_out_rows / clean.future.shape[2]
    for silent, examples in enumerate((clean, with_outages)):
        middle, low, high = _bands(model, examples).astype(np.float64).transpose(1, 0, 2, 3)
        error = _future(model, examples, bool(silent)) - middle
        needed = np.abs(error) / np.where(error > 0, high - middle, middle - low).clip(1e-30)
        aim = _AIMS[silent]
        site = _covering(needed, 1.0, aim) or 1.0
        own = np.array([_covering(needed[:, sensor], site, aim) for sensor in range(model.sensors)])
        own_share = evidence / (evidence + _OWN_EVIDENCE * (1 + 3 * silent))
        # The network's widths say little about the last value's errors.
        own_share = np.where(model.use_last[silent, :, 0].numpy() > 0, 1, own_share)
        by_sensor = (site ** (1 - own_share) * own.clip(site / 10) ** own_share)[:, None]
        moving = needed[:, own > 0] / by_sensor[own > 0]  # any interval covers a sensor that never moves
        by_step = np.array([_covering(moving[..., ahead], 1.0, aim) for ahead in range(needed.shape[2])]).clip(0.1)
        model.stretch[silent] = torch.from_numpy(by_sensor * by_step)


def choose_linear(model: Forecaster, index: NDArray[np.int64], earlier: Examples, clean: Examples) -> None:
    """Hands a sensor to a regression, fitted on `earlier`, where that has clearly less error on `clean`."""
    current = np.abs(_bands(model, clean)[:, 0] - clean.future)

    def fitted(sensors: NDArray[np.intp]) -> tuple[LaggedRegression, NDArray[np.float64]]:
        """Also each sensor's error, as a share of its present one."""
        network, horizon = model.network, clean.future.shape[2]
        linear = LaggedRegression(torch.from_numpy(index[sensors]), network.centre, network.spread, horizon)
        linear.fit(earlier.inputs, earlier.future[:, sensors])
        bands, usable = (part.numpy() for part in linear(torch.from_numpy(clean.inputs)))
        error = np.where(usable, np.abs(bands[:, 0] - clean.future[:, sensors]), np.nan)
        proven = (~np.isnan(error)).sum(0).min(1) >= max(_FEWEST_ERRORS, len(error) / 4)
        proven &= linear.weights.any(2).any(1).numpy()
        present = mean_known(np.where(usable, current[:, sensors], np.nan), (0, 2))
        share = np.where(proven & (present > 0), mean_known(error, (0, 2)) / present.clip(1e-30), np.inf)
        for sensor in np.flatnonzero(share < _CLEARLY_BETTER):
            linear.reach[sensor] = torch.tensor([_covering(ahead, 0.0) for ahead in error[:, sensor].T])
        return linear, share

    groups = np.array_split(np.arange(model.sensors), -(-model.sensors // _SENSORS_AT_ONCE))
    shares = []
    for group in groups:
        linear, share = fitted(group)
        shares += share.tolist()
    best = np.argsort(shares, kind="stable")[: max(1, _LINEAR_WEIGHTS // linear.weights[0].numel())]
    if len(chosen := np.sort(best[np.take(shares, best) < _CLEARLY_BETTER])):
        model.linear = fitted(chosen)[0]


def _covering(needed: NDArray, default: float, aim: float = COVERAGE) -> float:
    needed = needed[~np.isnan(needed)]
    return float(np.quantile(needed, aim, method="higher")) if len(needed) >= _FEWEST_ERRORS else default


def _future(model: Forecaster, examples: Examples, silent: bool) -> NDArray[np.float32]:
    return np.where((examples.inputs[:, : model.sensors, SILENCE, None] > 0) == silent, examples.future, np.nan)


def _bands(model: Forecaster, examples: Examples) -> NDArray[np.float32]:
    parts = torch.from_numpy(examples.inputs).split(max(1, _CELLS_AT_ONCE // examples.inputs.shape[1]))
    with torch.no_grad():
        return torch.cat([model(part) for part in parts]).numpy()
