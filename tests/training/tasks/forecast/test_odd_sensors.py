"""One bundle, from a history whose first and last readings have the time of a wrong clock."""

import numpy as np
import pytest

from edge_runtime.data.history import History
from edge_runtime.data.readings import Readings
from edge_runtime.data.sensors import Sensor
from edge_runtime.tasks.angle_parts import holds
from edge_runtime.tasks.forecast.bridge import BridgeWeights
from edge_runtime.tasks.forecast.inputs import InputBuilder
from edge_runtime.tasks.forecast.spec import Spec
from edge_runtime.times import HOUR
from tests.training.tasks.forecast.plant import STEP, STEPS_A_DAY, forecasts, instant, paths, readings_of, trained
from training.config.site import Site
from training.core.job import Job
from training.tasks.pipeline import train_bundle

ROWS, TRAINED = 900, 600
SENSORS = (
    *(Sensor(name=name, period=STEP) for name in ("solar", "humidity", "vacuum", "idle")),
    Sensor(name="frost", period=STEP, low=0),
    Sensor(name="vane", period=STEP, angle=True),
)
DAY = np.sin(2 * np.pi * np.arange(ROWS) / STEPS_A_DAY)
NOISY = DAY + np.random.default_rng(0).normal(0, 0.05, ROWS)
SOLAR = 3000 * NOISY.clip(min=0)
HUMIDITY = (90 + 15 * NOISY).clip(max=100)
TABLE = np.column_stack([SOLAR, HUMIDITY, (5 + NOISY) * 1e-11, 0 * DAY, SOLAR / 300, 30 * NOISY % 360])


@pytest.fixture(scope="module")
def bundle():
    first, last = (Readings.of([instant(row)], [0], [0]) for row in (-50_000, 50_000))
    history = History(SENSORS, Readings.joined([first, readings_of(TABLE[:TRAINED]), last]))
    site = Site.from_table({"site": {"timezone": "UTC"}, "forecast": {"steps": 10, "horizon": 6}})
    return train_bundle(Job(site, history, STEP), ["forecast"])


@pytest.fixture(scope="module")
def later(bundle):
    return forecasts(bundle, TABLE, TRAINED)


def test_a_sensor_with_a_tiny_unit_gets_a_forecast_and_an_interval_that_holds(later):
    value, low, high = (paths(later, "vacuum", field)[:-1, 0] for field in ("values", "low", "high"))
    truth = TABLE[TRAINED + 1 :, 2]
    assert np.abs(value - truth).mean() < 1e-12
    assert 0.8 < np.mean((low <= truth) & (truth <= high)) < 0.99


def test_forecasts_keep_the_bounds_that_a_sensor_rests_on(later):
    assert paths(later, "solar", "low").min() == 0
    assert paths(later, "humidity", "high").max() == 100
    assert {str(each) for each in paths(later, "idle", "low").ravel()} == {"0.0"}


def test_no_interval_has_zero_width(later):
    for sensor in SENSORS[:-1]:
        assert (paths(later, sensor.name, "low") < paths(later, sensor.name, "high")).all()


def test_an_angle_is_forecast_across_north(later):
    value, low, high = (paths(later, "vane", field)[:-1, 0] for field in ("values", "low", "high"))
    truth = TABLE[TRAINED + 1 :, 5]
    assert np.abs((value - truth + 180) % 360 - 180).max() < 10
    assert np.min([value, low, high]) >= 0 and np.max([value, low, high]) <= 360
    assert (low > high).any()
    assert 0.8 < holds(low, high, truth).mean() < 0.99


def test_a_sensor_that_never_changed_in_training_gets_an_interval_once_it_moves(bundle):
    moving = TABLE.copy()
    moving[TRAINED:, 3] = truth = 5 + NOISY[TRAINED:]
    low, high = (paths(forecasts(bundle, moving, TRAINED), "idle", field)[:-1, 0] for field in ("low", "high"))
    assert np.mean((low <= truth[1:]) & (truth[1:] <= high)) > 0.8
    assert (high - low)[100:].max() < 5


def test_a_limit_or_a_reading_beyond_a_bound_shows_that_it_is_none(bundle, later):
    assert paths(later, "frost", "low").min() < 0
    exporting = TABLE.copy()
    exporting[-1, 3] = -5
    assert forecasts(bundle, exporting, ROWS - 1)[-1].values["idle"] == [-5] * 6


def test_a_sensor_that_came_late_is_forecast_but_informs_no_other():
    table = TABLE[:TRAINED, :3].copy()
    table[:-190, 1] = np.nan
    neighbours = trained(table, SENSORS[:3], steps=2, horizon=6).manifest.tasks["forecast"].neighbours
    assert (neighbours["solar"], sorted(neighbours["humidity"])) == (["vacuum"], ["solar", "vacuum"])


def test_rare_steps_are_forecast_from_their_mirror_image_too():
    hours = np.arange(200) * HOUR
    sensors = (Sensor(name="load", period=3600),)
    value = np.exp(np.sin(2 * np.pi * np.arange(200) / 24)) + NOISY[:200]
    site = Site.from_table({"site": {"timezone": "UTC"}, "forecast": {"horizon": 6, "fallback": False}})
    job = Job(site, History(sensors, Readings.of(instant(0) + hours, np.zeros(200, int), value)), 3600)
    bundle = train_bundle(job, ["forecast"])
    spec = bundle.spec("forecast", Spec)

    def forecast(readings):
        builder = InputBuilder(spec, BridgeWeights.holding(np.zeros(1)), 3600, "UTC")
        inputs = builder.push(instant(0) + hours, readings[:, None], np.zeros(1, bool), hours > hours[-24])
        return bundle.graph("forecast").run(inputs)[0][:, -1]  # the pretrained network's

    np.testing.assert_allclose(forecast(-value), -forecast(value), atol=1e-4)
    assert np.abs(forecast(value)[:, 0, -1] - value[-23:]).mean() > 0.3  # and is not just the last value
