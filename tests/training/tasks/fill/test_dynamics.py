"""The filter and the smoother against Gaussian conditioning, written out in full."""

import numpy as np
import pytest

from edge_runtime.tasks.fill.kalman import CLOCK_TERMS, SPANS, KalmanFilter
from tests.training.tasks.fill.plant import table
from training.tasks.fill.site_dynamics import fit_dynamics
from training.tasks.fill.smoother import interpolated, smoothed

VALUES = table(600)[:, :4]
VALUES = ((VALUES - VALUES.mean(0)) / VALUES.std(0)).astype(np.float32)
CLOCK = np.zeros((600, CLOCK_TERMS), np.float32)


def most_likely(dynamics, seen):
    """The values of the NaN cells that make the whitened errors least, and their standard deviations."""

    def errors(values):
        averages, found = np.tile(values[0], (len(SPANS), 1)), []
        for row in values[1:]:
            found.append(np.concatenate([row, averages.ravel(), CLOCK[0]]) @ dynamics)
            averages += (row - averages) / np.array(SPANS)[:, None]
        return np.concatenate(found)

    units = np.eye(seen.size)[np.isnan(seen).ravel()].reshape(-1, *seen.shape)
    effect = np.column_stack([errors(unit) for unit in units])
    best = np.linalg.lstsq(effect, -errors(np.nan_to_num(seen).astype(float)))[0]
    return best, np.sqrt(np.linalg.inv(effect.T @ effect).diagonal())


def test_the_filter_is_exact_through_overlapping_outages():
    dynamics, seen = fit_dynamics(VALUES, CLOCK, SPANS), VALUES[:40].copy()
    seen[15:, 0] = seen[25:, 2] = seen[39:, 3] = np.nan
    tracked, deviation = KalmanFilter(dynamics).follow(np.nan_to_num(seen), np.isnan(seen), CLOCK)
    best, doubt = most_likely(dynamics, seen)
    np.testing.assert_allclose(tracked[-1, [0, 2, 3]], best[-3:], atol=0.01)  # the two start their averages differently
    np.testing.assert_allclose(deviation[-1, [0, 2, 3]], doubt[-3:], rtol=1e-2)


def test_the_smoother_finds_the_most_likely_values():
    seen = VALUES.copy()
    seen[100:112, 0] = seen[105:120, 1] = seen[300:303] = np.nan
    guess = interpolated(seen)
    best, _ = most_likely(fit_dynamics(guess, CLOCK, SPANS), seen)
    np.testing.assert_allclose(smoothed(guess, np.isnan(seen), CLOCK, SPANS, False, 1)[np.isnan(seen)], best, atol=0.02)


def test_dynamics_that_explode_stay_finite_for_ever():
    dynamics = np.zeros((1 + len(SPANS) + CLOCK_TERMS, 1))
    dynamics[:2, 0] = 1, -1.5
    unknown = np.arange(3000)[:, None] > 0
    tracked, deviation = KalmanFilter(dynamics).follow(np.ones((3000, 1)), unknown, np.zeros((3000, CLOCK_TERMS)))
    assert np.abs(tracked).max() == pytest.approx(12)
    assert deviation.max() < 10
