import numpy as np
import pytest

from edge_runtime.tasks.forecast.bridge import Bridge, BridgeWeights

RECENT = 50
# In training the two rooms stood at 20 and 18, and each closed a tenth of any other gap at each step.
WEIGHTS = BridgeWeights(
    index=np.array([[0, 1], [1, 0]]),
    on_moves=np.array([[0.0, 1], [0, 1]]),
    on_levels=np.array([[-0.1, 0.1], [-0.1, 0.1]]),
    centre=np.array([20.0, 18]),
    reach=np.array([10.0, 10]),
)
SUMMER = (np.sin(np.arange(200) / 9)[:, None] + [23, 24]).astype(np.float32)
HEARD = SUMMER.copy()
HEARD[120:, 0] = np.nan


def test_a_silent_sensor_keeps_its_recent_place_among_its_neighbours():
    np.testing.assert_allclose(Bridge(WEIGHTS, RECENT).push(HEARD), SUMMER, atol=1e-3)


def test_with_no_recent_steps_it_returns_to_its_place_in_training():
    first, second = Bridge(WEIGHTS, 0).push(HEARD)[-1]
    assert first - second == pytest.approx(2, abs=0.01)


@pytest.mark.parametrize("batches", [3, 200])
def test_batches_make_no_difference(batches):
    heard = np.where(np.random.default_rng(0).random(HEARD.shape) < 0.2, np.nan, HEARD)
    bridge = Bridge(WEIGHTS, RECENT)
    in_parts = np.concatenate([bridge.push(part) for part in np.array_split(heard, batches)])
    np.testing.assert_array_equal(in_parts, Bridge(WEIGHTS, RECENT).push(heard))
