import numpy as np
import pytest

from edge_runtime.data.misfit import MisfitWatch
from edge_runtime.data.sensors import Sensor

ROOM = Sensor(name="study/temperature", unit="°C", usual=(19, 21, 23))
OUTDOOR_F = Sensor(name="garden/temperature", usual=(30, 45, 60))
KETTLE = Sensor(name="kettle/power", unit="W", usual=(0, 0, 2000))
KETTLE_KW = Sensor(name="kettle/power", unit="kW", usual=(0, 0, 2))
TELEVISION = Sensor(name="tv/power", unit="W", usual=(0.15, 0.15, 150))
DOOR = Sensor(name="door", kind="state", usual=(0, 0, 0))
HEATING = Sensor(name="heating", kind="state", usual=(0, 0, 1))


def said(sensor, pattern, hours):
    """Each change of verdict while the sensor repeats the pattern, a value every five minutes."""
    watch, verdicts = MisfitWatch([sensor]), []
    for value in np.resize(np.array(pattern, float), hours * 12):
        watch.sample(np.array([value]), 300)
        is_reported = bool(verdicts and verdicts[-1])
        verdict = watch.verdicts({sensor.name} if is_reported else set()).get(sensor.name)
        if verdict is not None and bool(verdict) != is_reported:
            verdicts.append(verdict)
    return verdicts


@pytest.mark.parametrize(
    ("sensor", "pattern", "hours", "remedy"),
    [
        (ROOM, [69, 70], 1, "(°F to °C)"),
        (ROOM, [2100], 1, "scale = 0.01"),
        (ROOM, [-127], 1, "Check its unit"),
        (OUTDOOR_F, [5, 6], 1, "(°C to °F)"),
        (KETTLE_KW, [0, 0.5, 0, 1900], 1, "scale = 0.001"),
        (KETTLE, [0] * 20 + [1.9], 73, "scale = 1000"),
        (DOOR, [1] * 30 + [0], 7, "`invert`"),
        (HEATING, [1] * 9 + [0], 25, "`invert`"),
    ],
)
def test_another_unit_or_polarity_is_reported_once(sensor, pattern, hours, remedy):
    assert [remedy in verdict for verdict in said(sensor, pattern, hours)] == [True]


@pytest.mark.parametrize(
    ("sensor", "pattern"),
    [
        pytest.param(ROOM, [28], id="a new season"),
        pytest.param(ROOM, [21] + [70] * 1000, id="a fire"),
        pytest.param(ROOM, [np.nan], id="never heard"),
        pytest.param(KETTLE, [0], id="unused"),
        pytest.param(KETTLE, [0, 0, 3000], id="a larger kettle"),
        pytest.param(TELEVISION, [0.15], id="on standby"),
        pytest.param(DOOR, [0] + [1] * 1000, id="left open"),
        pytest.param(HEATING, [1, 1, 1, 0], id="a cold week"),
    ],
)
def test_what_is_only_unusual_is_left_to_the_tasks(sensor, pattern):
    assert said(sensor, pattern, 76) == []


def test_the_report_ends_when_the_device_is_set_right():
    assert [bool(verdict) for verdict in said(ROOM, [70] * 6 + [21] * 6, 1)] == [True, False]


def test_a_sensor_that_has_fitted_for_three_days_is_no_longer_looked_at():
    watch = MisfitWatch([ROOM])
    watch.sample(np.array([21.0]), 3 * 86400)
    assert (watch.verdicts(set()), watch.watched.any()) == ({}, False)
