import numpy as np
import pytest

from training.core.intervals import Misses, calibrate


def test_calibrated_intervals_miss_one_in_twenty_on_each_side_for_each_sensor_and_distance():
    rng = np.random.default_rng(0)
    sensor, distance = rng.integers(2, size=(2, 40_000))
    error = (rng.exponential(size=40_000) - 0.7) * (1 + 2 * sensor) * (1 + distance) / 4
    found = calibrate(Misses(sensor, error, np.ones(40_000), np.ones(40_000), np.eye(2)[distance]), 2)
    below, above = (found.by_sensor[sensor, None] * found.by_distance[distance]).T
    for group in range(4):
        cells = 2 * sensor + distance == group
        assert [np.mean((error < -below)[cells]), np.mean((error > above)[cells])] == pytest.approx(
            [0.05] * 2, abs=0.015
        )


def test_a_few_readings_change_nothing():
    found = calibrate(Misses(np.zeros(5, int), np.full(5, 9.0), np.ones(5), np.ones(5), np.ones((5, 1))), 1)
    assert (found.by_sensor[:, None] * found.by_distance).tolist() == [[1, 1]]
