import numpy as np
import pytest

from edge_runtime.alerts.policy import AlertPolicy
from edge_runtime.data.readings import Readings
from edge_runtime.data.sensors import Sensor
from edge_runtime.engine.crossed_limits import CrossedLimits
from edge_runtime.stream.holding import newest
from edge_runtime.stream.steps import Steps
from edge_runtime.stream.stream import Stream
from edge_runtime.tasks.forecast.early_warning import EarlyWarning
from edge_runtime.tasks.forecast.spec import LAGS, SILENCE, VIEWS
from edge_runtime.tasks.results import Output
from edge_runtime.times import MINUTE

FREEZER = Sensor(name="freezer", unit="°C", low=-30, high=-12, usual=(-20, -18, -16))


def raised(values, forecasts=None, distrusted=False, sensor=FREEZER, may_warn=True, unheard=False):
    value = np.array(values, np.float32)[:, None]
    ahead = np.repeat(value, 6, 1) if forecasts is None else np.array(forecasts, float)
    last = newest(value, ~np.isnan(value), np.full(1, np.nan, np.float32))
    steps = Steps(np.arange(len(value)) * 10 * MINUTE, value, last, 0 * value, 0 * value, np.isnan(value) & unheard)
    sent = np.cumsum(value, dtype=float) if sensor.kind == "counter" else value[:, 0]
    batch = Stream([sensor]).feed(Readings.of(steps.time, np.zeros(len(sent)), sent), steps.time[-1] + MINUTE)
    out = Output()
    CrossedLimits([sensor], 600, lambda _: np.array([distrusted])).on_readings(batch, out)
    columns = [0 if sensor.kind == "measurement" else 1]
    watch = EarlyWarning([sensor, Sensor(name="other")], columns, np.array([may_warn]), 6, 600)
    inputs = np.full((len(value), 1, VIEWS + 48), 99, np.float32)
    for channels, lags in ((slice(len(LAGS)), LAGS), (slice(VIEWS, None), np.arange(1, 49))):
        inputs[:, 0, channels] = value[np.maximum(0, np.arange(len(value))[:, None] - lags), 0]
    inputs[..., SILENCE] = np.isnan(value)
    watch.check(steps, inputs, ahead[:, None], np.array([distrusted]), out)
    return out.concerns


def concerns(*given, **options):
    """The active ones, as (row, key, message)."""
    return [(c.time // (10 * MINUTE), c.key, c.message) for c in raised(*given, **options) if c.active]


def warnings(values, forecasts):
    """What is published of the early warning, step by step: (row, state, whether it is news, message)."""
    policy = AlertPolicy("model")
    found = [each for each in raised(values, [[each] * 6 for each in forecasts]) if each.source == "forecast"]
    return [
        (row, change.alert.state, change.is_news, change.alert.message.partition(" It began")[0])
        for row in range(len(values) + 10)
        for change in policy.feed([c for c in found if c.time == row * 10 * MINUTE], (row * 10 + 1) * MINUTE)
    ]


def test_a_forecast_beyond_a_limit_says_when_and_what_the_sensor_reads():
    rising = [-15, -14, -13, -11.9, -11, -10]
    assert concerns([-16, -16.5, -17], [[-16] * 6, rising, [-31] * 6]) == [
        (1, "forecast/freezer/above", "freezer likely above -12 °C in about 40 min; it reads -16.5 °C now."),
        (2, "forecast/freezer/below", "freezer likely below -30 °C in about 10 min; it reads -17 °C now."),
    ]


def test_an_open_warning_follows_the_condition_and_is_announced_once():
    assert warnings([-14, -13, -12.5, -11, -8.4, -15], [-11, -11, -11, -11, -15, -15]) == [
        (1, "open", True, "freezer likely above -12 °C in about 10 min; it reads -13 °C now."),
        (2, "open", False, "freezer likely above -12 °C in about 10 min; it reads -12.5 °C now."),
        (3, "open", False, "freezer went above -12 °C, as forecast; it reads -11 °C now."),
        (4, "open", False, "freezer went above -12 °C, as forecast; it reads -8.4 °C now."),
        (5, "open", False, "freezer is no longer likely above -12 °C; it reads -15 °C now."),
        (11, "cleared", True, "freezer is no longer likely above -12 °C; it reads -15 °C now."),
    ]


def test_only_a_reading_ends_a_warning():
    assert [state for _, state, _, _ in warnings([-14, -13, *[np.nan] * 9], [-11, -11, *[-20] * 9])] == ["open"]


@pytest.mark.parametrize("values", [[-14, -11, -11, -11], [-11, np.nan, np.nan, np.nan]])
def test_no_warning_opens_once_the_limit_is_crossed_even_if_the_sensor_falls_silent(values):
    assert warnings(values, [-10] * 4) == []


def test_a_sensor_that_rests_on_its_limit_is_not_about_to_cross_it():
    assert concerns([0.7] * 3, [[0.7] * 6] * 3, sensor=Sensor(name="valve", high=0.7)) == []


def test_a_distrusted_sensor_keeps_its_alerts_and_they_say_so():
    crossed, warned = (message for _, _, message in concerns([-5], distrusted=True))
    assert crossed == "freezer is above -12 °C, at -5 °C; the sensor itself may be faulty."
    assert warned.endswith("it reads -5 °C now; the sensor itself may be faulty.")


def test_a_warning_for_a_silent_sensor_says_that_it_is_an_estimate():
    ((_, _, message),) = concerns([-16, np.nan], [[-16] * 6, [-11] * 6])
    assert message.endswith("in about 10 min, judging by its neighbours; it is silent, and last read -16 °C.")


def test_time_that_the_gateway_did_not_hear_raises_nothing():
    assert concerns([-16, np.nan], [[-16] * 6, [-11] * 6], unheard=True) == []


def test_a_forecast_that_lost_in_training_raises_nothing():
    assert concerns([-16] * 3, [[-11] * 6] * 3, may_warn=False) == []


@pytest.mark.parametrize("options", [{}, {"may_warn": False}])
def test_a_steady_climb_out_of_the_usual_range_warns_whatever_the_forecast_says(options):
    row, _, message = concerns(np.arange(-19, -12, 0.3), **options)[0]
    assert (row, message) == (
        18,
        "freezer likely above -12 °C in about 1 h at its present rate; it reads -13.6 °C now.",
    )


def test_a_sensor_with_no_history_is_judged_by_its_own_older_readings():
    new = Sensor(name="freezer", high=-12)
    sawtooth = np.tile(np.linspace(-19, -13, 13), 12)
    assert concerns(sawtooth, sensor=new)[-1][0] < 13
    assert concerns([*[-19] * 100, *np.arange(-19, -12, 0.3)], sensor=new)[0][0] == 118


def test_a_slow_climb_is_found_in_noise():
    climb = np.arange(-18, -12.3, 0.04)
    (first, *_) = concerns(climb + np.random.default_rng(0).normal(0, 0.1, len(climb)) + 0.1)
    assert first[1] == "forecast/freezer/above" and first[0] > len(climb) - 12


def test_a_climb_within_the_usual_range_or_a_single_jump_is_no_trend():
    assert concerns(np.arange(-29, -16, 1.0)) == []
    assert concerns([-18] * 12 + [-13] * 12) == []


def test_a_sensor_with_no_forecast_is_still_held_to_its_limit():
    meter = Sensor(name="water", kind="counter", high=5, usual=(0, 0, 1))
    assert concerns([*np.linspace(0, 4.9, 20), 6], [[99] * 6] * 21, sensor=meter) == [
        (20, "limit/water/above", "water is above 5, at 6."),
    ]
