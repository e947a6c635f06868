import numpy as np
import pytest

from edge_runtime.data.sensors import Sensor
from edge_runtime.tasks.bounds import known_bounds, rounded_within

NONE = (-np.inf, np.inf)


@pytest.mark.parametrize(
    ("given", "bounds"),
    [
        ({"name": "street/PM2.5"}, (0, np.inf)),
        ({"name": "x", "unit": "µg/m³"}, (0, np.inf)),
        ({"name": "sensor.hall_co2"}, (0, np.inf)),
        ({"name": "bath/humidity", "unit": "%"}, (0, 100)),
        ({"name": "bath/absolute_humidity", "unit": "g/m³"}, NONE),
        ({"name": "x", "valid": (2, 12)}, (2, 12)),
        ({"name": "co2_sensor_temperature"}, NONE),
        ({"name": "co2_room/pressure"}, NONE),
        ({"name": "battery_power"}, NONE),
        ({"name": "street/no2", "usual": (-2, 5, 40)}, NONE),
        ({"name": "street/no2", "low": 0}, NONE),
        ({"name": "vane", "angle": True, "valid": (0, 360)}, NONE),
    ],
)
def test_a_unit_or_a_name_gives_bounds_unless_the_history_or_a_limit_says_otherwise(given, bounds):
    assert tuple(known_bounds([Sensor(**given)])[:, 0]) == bounds


@pytest.mark.parametrize(
    ("bands", "last", "wanted"),
    [
        ([0.52, -3, 4], 1, [0.5, 0, 4]),
        ([-1, -3, -0.5], 1, [0, 0, 0.1]),
        ([5.01, 5, 5.02], 1, [5, 4.9, 5.1]),
        ([-1, -3, -0.5], -2, [-1, -3, -0.5]),
    ],
)
def test_an_interval_has_width_and_keeps_a_bound_that_the_sensor_has_not_broken(bands, last, wanted):
    assert rounded_within(np.array(bands)[:, None], np.array(10.0), np.array([0, 100]), last).ravel().tolist() == wanted
