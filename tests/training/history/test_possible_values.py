import numpy as np
import pytest

from edge_runtime.data.angles import full_turns, on_the_dial, shorter_way
from edge_runtime.data.sensors import Sensor
from training.config.site import SensorSettings
from training.history.possible_values import with_possible_values

RNG = np.random.default_rng(0)
VANE = RNG.normal(0, 15, 5000).cumsum() % 360


@pytest.mark.parametrize(
    ("name", "value", "given", "angle"),
    [
        ("wind_direction_deg", VANE[:200], None, True),
        ("column7", VANE, None, True),
        ("column7", VANE, False, False),
        ("fridge", np.resize([0.0, 0, 355, 354], 5000), None, False),
        ("noise", RNG.uniform(0, 360, 5000), None, False),
        ("direction", RNG.integers(0, 3, 500).astype(float), None, False),
        ("rotor", RNG.normal(10, 1, 500), True, True),
    ],
)
def test_an_angle_is_known_by_its_name_or_its_crossings(name, value, given, angle):
    assert with_possible_values(Sensor(name=name), SensorSettings(angle=given), value).angle == angle


@pytest.mark.parametrize(("name", "valid"), [("river/pH", (0, 14)), ("current_ph_a", None), ("graph", None)])
def test_a_ph_has_a_valid_range(name, valid):
    assert with_possible_values(Sensor(name=name), SensorSettings(), RNG.normal(8, 0.2, 99)).valid == valid


def test_angles_wrap_and_other_sensors_do_not():
    turns = full_turns([Sensor(name="vane", angle=True), Sensor(name="power")])
    assert shorter_way(np.array([358.0, 358.0]), turns).tolist() == [-2, 358]
    assert on_the_dial(np.array([-2.0, -2.0]), turns).tolist() == [358, -2]
