import numpy as np
import pytest

from edge_runtime.data.sensors import Sensor
from training.core.bounds import learned_bounds

NOISE = np.random.default_rng(0).normal(size=1000)


@pytest.mark.parametrize(
    ("name", "readings", "bounds"),
    [
        ("solar", NOISE.clip(0), (0, np.inf)),
        ("valve", (50 + 60 * NOISE).clip(0, 100), (0, 100)),
        ("dust", np.exp(NOISE), (0, np.inf)),
        ("outside/temperature", np.exp(NOISE), (-np.inf, np.inf)),
        ("level", 5 + NOISE, (-np.inf, np.inf)),
    ],
)
def test_only_a_bound_that_readings_rest_on_or_crowd_against_is_learned(name, readings, bounds):
    assert tuple(learned_bounds(readings[:, None], [Sensor(name=name)])[:, 0]) == bounds
