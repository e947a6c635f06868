"""Decides on held-out time where the last value is better, and how wide the intervals must be."""

import numpy as np
import torch
from numpy.typing import NDArray

from edge_runtime.tasks.forecast.spec import HELD, SILENCE
from training.models.forecaster import Forecaster
from training.tasks.forecast.evaluate import COVERAGE
from training.tasks.forecast.examples import Examples
from training.tasks.forecast.plan import mean_known

_CELLS_AT_ONCE = 4096
_OWN_EVIDENCE = 30
"""With this many horizons of held-out time, a sensor's own errors count as much as the site's."""
_FEWEST_ERRORS = 30


def choose_last_value(model: Forecaster, clean: Examples, with_outages: Examples) -> None:
    for silent, examples in enumerate((clean, with_outages)):
        future = _future(model, examples, bool(silent))
        network = mean_known(np.abs(_bands(model, examples)[:, 0] - future), (0, 2))
        last = mean_known(np.abs(examples.inputs[:, : model.sensors, HELD, None] - future), (0, 2))
        model.use_last[silent, :, 0] = torch.from_numpy(network >= last)


def widen_intervals(model: Forecaster, clean: Examples, with_outages: Examples, held_out_rows: int) -> None:
    """Split conformal: a factor per sensor, then one per step ahead, for reporting and for silent sensors."""
    evidence = held_out_rows / clean.future.shape[2]
    for silent, examples in enumerate((clean, with_outages)):
        middle, low, high = _bands(model, examples).astype(np.float64).transpose(1, 0, 2, 3)
        error = _future(model, examples, bool(silent)) - middle
        needed = np.abs(error) / np.where(error > 0, high - middle, middle - low).clip(1e-30)
        site = _covering(needed, 1.0) or 1.0
        own = np.array([_covering(needed[:, sensor], site) for sensor in range(model.sensors)])
        own_share = evidence / (evidence + _OWN_EVIDENCE * (1 + 3 * silent))
        # The network's widths say little about the last value's errors.
        own_share = np.where(model.use_last[silent, :, 0].numpy() > 0, 1, own_share)
        by_sensor = (site ** (1 - own_share) * own.clip(site / 10) ** own_share)[:, None]
        moving = needed[:, own > 0] / by_sensor[own > 0]  # any interval covers a sensor that never moves
        by_step = np.array([_covering(moving[..., ahead], 1.0) for ahead in range(needed.shape[2])]).clip(0.1)
        model.stretch[silent] = torch.from_numpy(by_sensor * by_step)


def _covering(needed: NDArray, default: float) -> float:
    needed = needed[~np.isnan(needed)]
    return float(np.quantile(needed, COVERAGE, method="higher")) if len(needed) >= _FEWEST_ERRORS else default


def _future(model: Forecaster, examples: Examples, silent: bool) -> NDArray[np.float32]:
    return np.where((examples.inputs[:, : model.sensors, SILENCE, None] > 0) == silent, examples.future, np.nan)


def _bands(model: Forecaster, examples: Examples) -> NDArray[np.float32]:
    parts = torch.from_numpy(examples.inputs).split(max(1, _CELLS_AT_ONCE // examples.inputs.shape[1]))
    with torch.no_grad():
        return torch.cat([model(part) for part in parts]).numpy()
