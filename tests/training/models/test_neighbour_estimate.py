import numpy as np
import pytest

from edge_runtime.bundle.graph import load_tested
from edge_runtime.data.sensors import Sensor
from export.freeze import freeze
from training.models.neighbour_estimate import NeighbourEstimate

NOISE = 0.2


def room(rows, seed, sensors=6):
    rng = np.random.default_rng(seed)
    return (20 + np.arange(sensors) + 3 * rng.normal(size=(rows, 1)) + rng.normal(0, NOISE, (rows, sensors))).astype(
        "f"
    )


@pytest.fixture(scope="module")
def model():
    seen = room(3000, 0)
    seen[np.random.default_rng(1).random(seen.shape) < 0.15] = np.nan
    seen[5, 2] = -9999
    return NeighbourEstimate.fit(seen)


@pytest.mark.parametrize("silent", range(6))
def test_error_and_spread_are_those_of_theory_for_any_number_of_silent_neighbours(model, silent):
    truth = room(2000, 2)
    seen = truth.copy()
    seen[:, 1 : 1 + silent] = np.nan
    expected, spread = model.estimate(seen)
    best = np.sqrt(NOISE**2 + 1 / (1 / 9 + (5 - silent) / NOISE**2))
    assert np.std(expected[:, 0] - truth[:, 0]) == pytest.approx(best, rel=0.1)
    assert np.median(spread[:, 0]) == pytest.approx(best, rel=0.25)


def test_a_distrusted_sensor_counts_as_silent(model):
    seen = room(50, 3)
    barred = model.estimate(seen, np.arange(6) == 2)
    seen[:, 2] = np.nan
    np.testing.assert_array_equal(barred, model.estimate(seen))


@pytest.mark.parametrize("lie", [2, -10, 1e6, np.inf])
def test_one_liar_drags_nobody_and_is_told_what_it_should_read(model, lie):
    truth = room(500, 4)
    seen = truth.copy()
    seen[:, 3] += lie
    expected, _ = model.estimate(seen)
    assert np.abs((expected - truth).mean(0)).max() < 0.05


def test_sensors_that_wandered_apart_get_an_honest_spread():
    walks = np.random.default_rng(5).normal(size=(2000, 12)).cumsum(0)
    _, spread = NeighbourEstimate.fit(walks).estimate(walks)
    assert np.median(spread / walks.std(0)) > 0.7


def test_a_newcomer_informs_nobody_and_a_rare_reporter_is_no_newcomer():
    seen, truth = room(3000, 8), room(500, 9)
    seen[:-60, 0] = seen[np.arange(3000) % 10 > 0, 1] = np.nan
    fitted = NeighbourEstimate.fit(seen)
    assert 0 not in fitted.index[1:] and 1 in fitted.index[2:]
    assert np.std(fitted.estimate(truth)[0] - truth, axis=0).max() < 2 * NOISE


def test_lone_constant_unheard_and_category_sensors_get_their_mean():
    seen = room(300, 6, sensors=4)
    seen[:, 1], seen[:, 2] = 7, np.nan
    sensors = [Sensor(name=name, kind="category" if name == "d" else "measurement") for name in "abcd"]
    fitted = NeighbourEstimate.fit(seen, sensors)
    expected, spread = fitted.estimate(seen)
    assert fitted.named(sensors) == {name: [] for name in "abcd"}
    np.testing.assert_allclose(expected[0], np.nan_to_num(seen.mean(0)), atol=1e-3)
    assert (spread > 0).all()
    alone, _ = NeighbourEstimate.fit(seen[:, :1]).estimate(seen[:, :1])
    np.testing.assert_allclose(alone, seen[:, 0].mean(), atol=1e-3)


def test_it_exports_over_windows(model):
    windows = room(40, 7).reshape(10, 4, 6)
    windows[::2, :, 1] = np.nan
    inputs = {"value": windows, "distrusted": np.eye(10, 6, dtype=bool)[:, None]}
    expected, _ = load_tested(freeze(model, inputs, ["expected", "spread"])).run(*inputs.values())
    assert np.abs(expected - room(40, 7).reshape(10, 4, 6)).mean() < 2 * NOISE
