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
from edge_runtime.tasks.forecast.spec import LAGS, VIEWS
from edge_runtime.tasks.results import Output
from edge_runtime.times import MINUTE, iso
from tests.support.live import needs_mosquitto
from tests.support.sites import saved
from tests.training.tasks.forecast.plant import NAMES, instant

FREEZER = Sensor(name="freezer", unit="°C", low=-30, high=-12, usual=(-20, -18, -16))


def raised(values, forecasts=None, distrusted=False, sensor=FREEZER):
    value, out = np.array(values, np.float32)[:, None], Output()
    ahead = np.repeat(value, 6, 1) if forecasts is None else np.array(forecasts, float)
    last = newest(value, ~np.isnan(value), np.full(1, np.nan, np.float32))
    steps = Steps(np.arange(len(value)) * 10 * MINUTE, value, last, 0 * value, 0 * value, np.zeros(value.shape, bool))
    sent = np.cumsum(value, dtype=float) if sensor.kind == "counter" else value[:, 0]
    batch = Stream([sensor]).feed(Readings.of(steps.time, np.zeros(len(sent)), sent), steps.time[-1] + MINUTE)
    CrossedLimits([sensor], 600, lambda _: np.array([distrusted])).on_readings(batch, out)
    watch = EarlyWarning([sensor, Sensor(name="other")], [0 if sensor.kind == "measurement" else 1], 6, 600)
    inputs = np.full((len(value), 1, VIEWS), 99, np.float32)
    inputs[:, 0, : len(LAGS)] = value[np.maximum(0, np.arange(len(value))[:, None] - LAGS), 0]
    watch.check(steps, inputs, ahead[:, None], np.array([distrusted]), out)
    return out.concerns


def concerns(*given, **options):
    """What is raised, as (row, key, message), with the first all-clears left out."""
    return [(c.time // (10 * MINUTE), c.key, c.message) for c in raised(*given, **options) if c.time or c.active]


def warnings(values, forecasts):
    """What is published of the early warning, step by step: (row, state, whether it is news, message)."""
    policy, found = AlertPolicy("model"), raised(values, [[each] * 6 for each in forecasts])
    return [
        (row, change.alert.state, change.is_news, change.alert.message)
        for row in range(len(values) + 10)
        for change in policy.feed([c for c in found if c.time == row * 10 * MINUTE], (row * 10 + 1) * MINUTE)
        if change.alert.source == "forecast"
    ]


def test_a_forecast_beyond_a_limit_says_when():
    rising, falling = [-15, -14, -13, -11.9, -11, -10], [-31] * 6
    assert concerns([-16, -16, -16], [[-16] * 6, rising, falling]) == [
        (1, "forecast/freezer/above", "freezer likely above -12 °C in about 40 min."),
        (2, "forecast/freezer/above", ""),
        (2, "forecast/freezer/below", "freezer likely below -30 °C in about 10 min."),
    ]


def test_a_crossing_lasts_through_a_gap_and_ends_when_the_sensor_is_back_within_its_limit():
    assert concerns([-12, -11.5, np.nan, -13]) == [
        (1, "limit/freezer/above", "freezer is above -12 °C, at -11.5 °C."),
        (3, "limit/freezer/above", ""),
        (1, "forecast/freezer/above", "freezer went above -12 °C, as forecast."),
        (3, "forecast/freezer/above", ""),
    ]


def test_a_warning_that_has_come_true_says_so_and_is_not_announced_again():
    assert warnings([-14, -13, -11, -11, -15], [-11, -11, -11, -15, -15]) == [
        (1, "open", True, "freezer likely above -12 °C in about 10 min."),
        (2, "open", False, "freezer went above -12 °C, as forecast."),
        (10, "cleared", True, "freezer went above -12 °C, as forecast."),
    ]


@pytest.mark.parametrize("values", [[-14, -11, -11, -11], [-11, np.nan, np.nan, np.nan]])
def test_no_warning_opens_once_the_limit_is_crossed_even_if_the_sensor_falls_silent(values):
    assert warnings(values, [-10] * 4) == []


def test_a_sensor_that_rests_on_its_limit_is_not_about_to_cross_it():
    assert concerns([0.7] * 3, [[0.7] * 6] * 3, sensor=Sensor(name="valve", high=0.7)) == []


def test_a_distrusted_sensor_keeps_its_alerts_and_they_say_so():
    assert (
        concerns([-5], distrusted=True)[0][2] == "freezer is above -12 °C, at -5 °C; the sensor itself may be faulty."
    )


def test_a_warning_for_a_silent_sensor_says_that_it_is_an_estimate():
    assert concerns([np.nan], [[-11] * 6])[0][2].endswith("in about 10 min, judging by its neighbours.")


def test_a_steady_climb_out_of_the_usual_range_warns_whatever_the_forecast_says():
    climb = np.arange(-19, -12, 0.3)
    assert concerns(climb) == [
        (18, "forecast/freezer/above", "freezer likely above -12 °C in about 1 h at its present rate.")
    ]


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
        (1, "limit/water/above", ""),
        (20, "limit/water/above", "water is above 5, at 6."),
    ]


@needs_mosquitto
def test_an_early_warning_arrives_over_mosquitto_before_the_limit_is_crossed(live, bundle, plant, tmp_path):
    table, freezer = plant[:90].copy(), NAMES.index("freezer")
    table[50:, freezer] = table[49, freezer] + 0.25 * np.arange(1, 41)
    crossing = int((table[:, freezer] > -12).argmax())
    live.agent(saved(bundle, tmp_path / "site.kith"), "--set", "clock=data")

    def send(rows):
        for row in rows:
            for name, value in zip(NAMES, table[row].tolist(), strict=True):
                if not np.isnan(value):
                    live.listener.send(name, value, instant(row))

    send(range(crossing))
    warning = live.listener.wait("kith/gw/alerts", lambda alert: alert["source"] == "forecast")
    assert warning["message"].startswith("freezer likely above -12 °C in about ")
    assert iso(instant(50)) < warning["time"] <= iso(instant(crossing - 3))
    send(range(crossing, len(table)))
    crossed = live.listener.wait("kith/gw/alerts", lambda alert: alert["key"] == "limit/freezer/above")
    assert (crossed["severity"], crossed["time"]) == ("critical", iso(instant(crossing)))
