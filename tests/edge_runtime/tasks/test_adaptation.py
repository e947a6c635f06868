import numpy as np
import pytest

from edge_runtime.tasks.adaptation import Adaptation, Tuning

DISTANCE = np.array([0.0, 1.0])


def adaptation(columns):
    return Adaptation(Tuning(sharpness=1, widening_rate=0.3), np.eye(2), np.tile([[0], [4]], columns))


def run(learner, errors, rivals=None):
    """`errors` is (trials, columns, 2). The model's own interval reaches 1 each way. Gives where it held."""
    held = []
    for truth in errors:
        reach = learner.widening(DISTANCE)
        held.append(np.abs(truth) <= reach)
        learner.learn(np.zeros((2, *truth.shape)) if rivals is None else rivals, -reach, reach, truth, DISTANCE, 1)
    return np.array(held)


def test_each_sensor_and_distance_comes_to_hold_nine_in_ten():
    errors = np.random.default_rng(0).normal(size=(2000, 2, 2)) * [[0.3, 1], [2, 6]]
    assert run(adaptation(2), errors)[500:].mean(0) == pytest.approx(np.full((2, 2), 0.9), abs=0.01)


def test_sensors_that_never_move_do_not_narrow_the_others():
    errors = np.zeros((2000, 10, 2))
    errors[:, 0] = np.random.default_rng(0).normal(size=(2000, 2))
    assert run(adaptation(10), errors)[500:, 0].mean() == pytest.approx(0.9, abs=0.01)


def test_one_sensor_falls_back_against_the_rest_of_the_site_and_returns():
    learner = adaptation(10)
    rivals = np.stack([np.zeros((10, 2)), np.ones((10, 2))])
    truth = np.zeros((500, 10, 2))
    run(learner, truth, rivals)
    truth[:, 0] = 1
    run(learner, truth[:40], rivals)
    assert learner.shares[1].tolist() == [1] + [0] * 9
    run(learner, 0 * truth[:25], rivals)
    assert not learner.shares[1].any()


@pytest.mark.parametrize("reading", [1e30, np.nan])
def test_one_wild_or_missing_reading_decides_nothing(reading):
    learner = adaptation(1)
    run(learner, np.full((1, 1, 2), reading), np.array([[[0, 0]], [[1e30, 1e30]]]))
    assert learner.shares[0, 0] > 0.75
    assert learner.widening(DISTANCE).max() < 1.5


def test_a_few_large_errors_outweigh_more_small_ones():
    learner = adaptation(1)
    calm = np.array([[[0.5, 0.5]], [[0, 0]]])
    after_a_spike = np.array([[[0, 0]], [[100, 100]]])
    for _ in range(50):
        run(learner, np.zeros((3, 1, 2)), calm)
        run(learner, np.zeros((1, 1, 2)), after_a_spike)
    assert learner.shares[0, 0] == 1
