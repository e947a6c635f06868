import numpy as np
import pytest

from edge_runtime.data.sensors import Sensor
from edge_runtime.tasks.angle_parts import AngleParts, with_angles_twice


@pytest.mark.parametrize(
    ("given", "angle", "wanted"),
    [
        ({}, 358, [358, 352.27, 3.73]),
        ({"usual": (-170, 0, 170)}, 178, [178, 172.27, -176.27]),
        ({"unit": "rad"}, 0.05, [0.05, 6.233, 0.15]),
    ],
)
def test_an_angle_comes_back_on_its_own_dial(given, angle, wanted):
    sensors = [Sensor(name="speed"), Sensor(name="vane", angle=True, **given)]
    parts = AngleParts(sensors, with_angles_twice(sensors, [0, 1]))
    bands = parts.split(np.array([[7, angle, angle]], np.float32)) + np.array([[0], [-0.1], [0.1]])
    parts.join(bands)
    assert pytest.approx(np.array([[7, 6.9, 7.1], wanted]), abs=0.01) == bands[:, :2].T
