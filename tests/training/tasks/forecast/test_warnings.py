import msgspec
import numpy as np
import pytest

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.data.history import History
from edge_runtime.data.sensors import Sensor
from edge_runtime.times import iso
from tests.support.live import needs_mosquitto
from tests.support.sites import saved
from tests.training.tasks.forecast.plant import NAMES, STEP, instant, readings_of, trained
from training.core.replay import replay

FREEZER = NAMES.index("freezer")


def failing(table):
    table = table.copy()
    table[-40:, FREEZER] = table[-41, FREEZER] + 0.25 * np.arange(1, 41)
    return table


def replayed(bundle, table, sampled=False):
    outputs = list(replay(bundle, History(bundle.manifest.sensors, readings_of(table)), sampled=sampled))
    warnings = [each for out in outputs for each in out.concerns if each.key.startswith("forecast") and each.active]
    return [result for out in outputs for result in out.results], warnings


def test_a_sensor_added_without_training_gets_forecasts_and_early_warnings(bundle, plant):
    added = Sensor(name="second freezer", period=STEP, high=-12)
    manifest = msgspec.structs.replace(bundle.manifest, sensors=(*bundle.manifest.sensors, added))
    column = failing(plant[:300])[:, FREEZER]
    column[:100] = np.nan
    results, warnings = replayed(Bundle(manifest, bundle.graphs, bundle.arrays), np.column_stack([plant[:300], column]))

    assert [added.name in result.values for result in results] == [False] * 100 + [True] * 200
    paths = np.array([result.values[added.name] for result in results[200:254]])
    truth = np.lib.stride_tricks.sliding_window_view(column[201:260], 6)
    assert np.abs(paths - truth).mean() < 0.85 * np.abs(column[200:254, None] - truth).mean()
    assert instant(260) < warnings[0].time <= instant(int((column > -12).argmax()) - 3)
    assert {each.sensors for each in warnings} == {(added.name,)}


def test_a_sample_of_the_results_has_the_same_forecasts_and_warnings(bundle, plant):
    (every, warnings), (sample, sampled_warnings) = (replayed(bundle, failing(plant[:300]), s) for s in (False, True))
    by_time = {result.time: result for result in every}
    assert len(sample) < 0.4 * len(every)
    for result in sample:
        assert result.high["room"] == pytest.approx(by_time[result.time].high["room"], abs=2e-3)
    assert [each.time for each in sampled_warnings] == [each.time for each in warnings] != []


def test_a_forecast_that_loses_to_the_last_value_in_training_does_not_warn_and_training_says_so(plant):
    halted = plant[:400, FREEZER, None].copy()
    halted[330:] = halted[330] + np.random.default_rng(0).normal(0, 1e-3, (70, 1))
    halted[310:330] = halted[330]
    bundle = trained(halted, (Sensor(name="freezer", period=STEP, high=-17.5, usual=(-19, -18, -17)),), horizon=6)
    results, warnings = replayed(bundle, plant[:200, FREEZER, None])
    assert any("raises no early warning" in note for note in bundle.manifest.tasks["forecast"].notes)
    assert any(
        max(result.values["freezer"]) > -17.5 > now for result, now in zip(results, plant[:, FREEZER], strict=False)
    )
    assert all(each.came_true for each in warnings)


@needs_mosquitto
def test_an_early_warning_arrives_over_mosquitto_before_the_limit_is_crossed(live, bundle, plant, tmp_path):
    table = failing(plant[:90])
    crossing = int((table[:, FREEZER] > -12).argmax())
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
