"""What healthy history says about each sensor: how odd it may look, and how far its residual goes."""

import warnings

import numpy as np
from numpy.typing import NDArray

from edge_runtime.tasks.faults.offsets import SMOOTHING
from edge_runtime.tasks.faults.spec import DESCRIBED, WINDOW
from edge_runtime.times import SECOND, WEEK
from training.tasks.faults.tuning import TUNING

SHORTEST_LASTING = DESCRIBED // 2
_LONGEST_LASTING = 6 * DESCRIBED


def margins(oddness: NDArray, sensor: NDArray, held_out: NDArray[np.bool_], count: int) -> NDArray:
    """One margin for the site, raised for each sensor whose healthy life looks like faults, such as a power meter."""
    own = np.full(count, TUNING.least_margin)
    for column in np.unique(sensor):
        own[column] = max(own[column], np.quantile(oddness[sensor == column], 1 - TUNING.worst_sensor_share))
    # Those sensors have spent their share. They must not also make the others less sensitive.
    tame = own[sensor] <= 2 * np.median(own)
    site = max(
        np.quantile(oddness[rows], 1 - TUNING.false_flag_share) for rows in (tame, tame & held_out) if rows.any()
    )
    return np.maximum(own, site)


def residual_limits(residual: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """Per column of healthy residuals: `wander`, `ceiling` and `bound`, as `Watched` describes them."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # blocks in which a sensor was missing
        level, sustained = (np.nanmedian(_blocks(residual, size), axis=1) for size in (SMOOTHING, WINDOW))
        lag = DESCRIBED // SMOOTHING
        wander = np.nanquantile(np.abs(level[lag:] - level[:-lag]), 0.8, axis=0)
        ceiling = 2 * np.nanquantile(np.abs(level), 0.99, axis=0)
        bound = 3 * np.fmax(np.nanmax(np.abs(sustained), axis=0), np.nanquantile(np.abs(residual), 0.7, axis=0))
    return np.nan_to_num(wander), np.nan_to_num(ceiling), np.nan_to_num(bound)


def lasting(false_runs: list[int], seconds: float, alarms_per_week: float) -> int:
    """The fewest steps that no more of these runs of false flags outlast than the budget allows in `seconds`."""
    allowed = round(alarms_per_week * seconds * SECOND / WEEK)
    longest = sorted(false_runs, reverse=True)[allowed:]
    return int(np.clip(longest[0] + 1 if longest else 0, SHORTEST_LASTING, _LONGEST_LASTING))


def _blocks(rows: NDArray, size: int) -> NDArray:
    return rows[len(rows) % size :].reshape(-1, size, rows.shape[1])
