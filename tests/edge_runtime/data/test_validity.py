import numpy as np
import pytest

from edge_runtime.data.readings import Readings
from edge_runtime.data.sensors import Sensor
from edge_runtime.data.validity import error_codes, plain_error_codes, wild
from edge_runtime.engine.engine import Engine
from edge_runtime.times import SECOND
from tests.support.sites import recording_bundle

ROOM = (19.0, 20.0, 21.0)


@pytest.mark.parametrize(
    ("sensor", "number", "is_code"),
    [
        (Sensor(name="hall/temperature", usual=ROOM), -127, True),
        (Sensor(name="hall/temperature", usual=ROOM), 85, True),
        (Sensor(name="probe", usual=ROOM), 85, True),
        (Sensor(name="probe", usual=(10, 20, 30)), 85, False),
        (Sensor(name="hall/humidity", usual=(39, 40, 41)), 85, False),
        (Sensor(name="hall/temperature", unit="°F", usual=(66, 68, 70)), 85, False),
        (Sensor(name="boiler", unit="°C", usual=(40, 60, 80)), 85, False),
        (Sensor(name="grid", unit="W", usual=(-3000, 200, 6000)), -127, False),
        (Sensor(name="grid", unit="W", usual=(-3000, 200, 6000)), 7999, False),
        (Sensor(name="meter", kind="counter", usual=(5, 6, 7)), 9999, False),
        (Sensor(name="meter", kind="counter", missing=(0,)), 0, True),
        (Sensor(name="new"), -127, True),
        (Sensor(name="new"), 7999, False),
    ],
)
def test_a_known_code_counts_only_where_it_cannot_be_a_reading(sensor, number, is_code):
    assert (number in error_codes(sensor)) == is_code


def test_a_code_is_found_even_if_it_fills_much_of_the_history_but_a_set_point_is_not():
    assert plain_error_codes(Sensor(name="t"), np.array([8.1, 8.3, 7999, 7999, 8.2])).tolist() == [0, 0, 1, 1, 0]
    assert not plain_error_codes(Sensor(name="set_temperature"), np.array([60.0, 85, 60, 85])).any()


def test_only_rare_far_readings_are_wild():
    value = np.tile(np.linspace(8, 9, 500)[:, None], 2)
    value[7, 0] = 77.95
    value[::10, 1] = 77.95
    assert np.argwhere(wild(value)).tolist() == [[7, 0]]


@pytest.mark.parametrize("at_once", [1, 100])
def test_an_invalid_number_is_a_sensor_fault_and_reaches_no_limit(at_once):
    sensor = Sensor(name="ph", usual=(8, 8.2, 8.5), valid=(0, 14), missing=(4.5,), low=6, high=9)
    engine = Engine(recording_bundle(sensor))
    values = [8.2, 77.95, 77.95, 8.2, 4.5, *[8.2] * 20]
    readings = Readings.of(np.arange(len(values)) * SECOND, np.zeros(len(values)), values)
    outputs = [engine.feed(readings[row : row + at_once]) for row in range(0, len(values), at_once)]
    concerns = [concern for out in outputs for concern in out.concerns]
    raised = [(each.key, each.time // SECOND, each.seen) for each in concerns if each.active]
    assert raised == [("faults/ph/invalid", 1, {"ph": 77.95}), ("faults/ph/invalid", 4, {"ph": 4.5})]
    assert [each.time // SECOND for each in concerns if each.key == raised[0][0] and not each.active] == [0, 3, 5]
    assert readings.value.tolist() == values, "the recording keeps what was sent"
