import numpy as np
import pytest

from edge_runtime.data.history import History
from edge_runtime.data.sensors import Sensor
from edge_runtime.engine.engine import Engine
from edge_runtime.errors import KithError
from edge_runtime.stream.step_grid import all_steps
from edge_runtime.tasks.angle_parts import holds
from edge_runtime.tasks.results import Output
from edge_runtime.times import to_instant
from tests.support.sites import saved
from tests.training.tasks.fill.plant import NAMES, SENSORS, START, STEP, TANKS, history, table, wander
from training.config.site import Site
from training.core.job import Job
from training.core.replay import results_of
from training.tasks.pipeline import train_bundle

TRAINED = 3000
LATER = table(TRAINED + 2000)[TRAINED:]
STRANGER, PUMP = 5, 6


def trained(values, sensors=SENSORS, steps=20):
    site = Site.from_table({"site": {"timezone": "UTC"}, "fill": {"steps": steps}})
    return train_bundle(Job(site, history(values, sensors), 600), ["fill"])


@pytest.fixture(scope="module")
def bundle():
    return trained(table(TRAINED + 2000)[:TRAINED], steps=300)


def on_grid(results, rows, names=NAMES):
    grid = np.full((3, rows, len(names)), np.nan)
    for result in results:
        for side, field in zip(grid, (result.values, result.low, result.high), strict=True):
            side[(to_instant(result.time) - START) // STEP, [names.index(name) for name in field]] = [*field.values()]
    return grid


def filled(bundle, seen):
    sensors = bundle.manifest.sensors
    return on_grid(results_of(bundle, history(seen, sensors)), len(seen), [sensor.name for sensor in sensors])


def with_outages(column):
    """Forty steps lost in every hundred; also each row's number of steps into its outage."""
    age = np.arange(len(LATER)) % 100 - 59
    seen = LATER.copy()
    seen[age > 0, column] = np.nan
    return seen, age, LATER[np.arange(len(LATER)) - age.clip(min=0), column]


def test_neighbours_beat_the_last_value_and_the_interval_holds_nine_in_ten(bundle):
    seen, age, last = with_outages(0)
    (value, low, high), truth = filled(bundle, seen)[:, age > 0, 0], LATER[age > 0, 0]
    assert np.abs(value - truth).mean() < 0.15 * np.abs(last[age > 0] - truth).mean()
    assert 0.82 < np.mean((low <= truth) & (truth <= high)) < 0.97
    error, covered = bundle.manifest.tasks["fill"].scores
    assert error.value < error.baseline
    assert 80 < covered.value < 98


def test_only_overdue_readings_get_an_estimate(bundle):
    seen, _, _ = with_outages(1)
    np.testing.assert_array_equal(~np.isnan(filled(bundle, seen)[0]), np.isnan(seen))
    assert results_of(bundle, history(LATER[:50])) == []


def test_a_sensor_that_just_stops_is_held_for_its_max_age_and_then_estimated(bundle):
    readings = history(LATER[:60]).readings
    kept = readings[(readings.sensor != 0) | (readings.time <= START + 40 * STEP)]
    value = on_grid(results_of(bundle, History(SENSORS, kept)), 60)[0, :, 0]
    assert np.isnan(value[:44]).all()
    assert np.abs(value[44:] - LATER[44:60, 0]).max() < 0.7


def test_with_useless_neighbours_it_is_no_worse_than_the_last_value_and_the_interval_widens(bundle):
    seen, age, last = with_outages(STRANGER)
    value, low, high = filled(bundle, seen)[:, :, STRANGER]
    assert (
        np.abs(value - LATER[:, STRANGER])[age > 0].mean() <= np.abs(last - LATER[:, STRANGER])[age > 0].mean() + 1e-3
    )
    widths = [np.mean((high - low)[age == each]) for each in (1, 4, 12, 40)]
    assert widths == sorted(widths)
    assert widths[-1] > 3 * widths[0]


def test_a_lying_neighbour_does_not_drag_the_estimate(bundle):
    seen, age, _ = with_outages(0)
    seen[age > 10, 2] += 8
    assert np.abs(filled(bundle, seen)[0, :, 0] - LATER[:, 0])[age > 10].mean() < 0.3


def test_a_distrusted_neighbour_has_no_say(bundle):
    def estimates(drift):
        seen, out = LATER[:100].copy(), Output()
        seen[60:, 0], seen[60:, 2] = np.nan, seen[60:, 2] + drift
        Engine(bundle).tasks["fill"].on_steps(all_steps(history(seen), STEP), np.arange(7) == 2, out)
        return [result.values for result in out.results]

    assert estimates(0.4) == estimates(0) != []


def test_a_dying_sensors_last_glitch_is_not_carried_on(bundle):
    seen = LATER[:120].copy()
    seen[99, 0], seen[100:, 0] = 85, np.nan
    assert np.abs(filled(bundle, seen)[0, 100:, 0] - LATER[100:120, 0]).max() < 1


def test_a_state_is_held_and_its_interval_opens(bundle):
    seen = LATER[:200].copy()
    seen[100:, PUMP] = np.nan
    value, low, high = filled(bundle, seen)[:, 100:, PUMP]
    assert set(value) == {LATER[99, PUMP]} == {low[0], high[0]}
    assert (low[-1], high[-1]) == (0, 1)


def test_a_long_blackout_stays_in_range_and_is_recovered_from(bundle):
    seen = LATER.copy()
    seen[100:1900], seen[1950:, 0] = np.nan, np.nan
    value, low, high = filled(bundle, seen)[:, :, 0]
    assert np.abs(value[100:1900] - 40).max() < 10
    assert (high - low)[1899] > 2 * (high - low)[100]
    assert np.abs(value - LATER[:, 0])[1950:].mean() < 0.4


def test_a_sensor_not_heard_since_the_start_gets_its_max_age_first(bundle):
    seen = LATER[:30].copy()
    seen[:, 0] = np.nan
    value = filled(bundle, seen)[0, :, 0]
    assert np.isnan(value[:4]).all()
    assert np.abs(value - LATER[:30, 0])[4:].max() < 1.5


def test_a_large_site_is_cut_into_groups_that_keep_relatives_together():
    rng = np.random.default_rng(1)
    values = wander(rng, (700, 4), 0.9)[:, np.arange(120) % 4] + 0.1 * rng.normal(size=(700, 120))
    bundle = trained(values[:600], tuple(Sensor(name=f"s{n}", period=600) for n in range(120)))
    seen = values[600:].copy()
    seen[50:, :60] = np.nan
    assert bundle.manifest.tasks["fill"].spec["groups"] == 2
    assert np.abs(filled(bundle, seen)[0] - values[600:])[50:, :60].mean() < 0.2


def test_constant_and_unheard_sensors_beside_a_lone_one():
    values = np.column_stack([table(400)[:, 0], np.full(400, 7.3), np.full(400, np.nan)])
    bundle = trained(values, SENSORS[:3])
    values[390:] = np.nan
    (last,) = results_of(bundle, history(values, SENSORS[:3]))[-1:]
    assert set(last.values) == set(TANKS[:2])
    assert [field[TANKS[1]] for field in (last.low, last.values, last.high)] == [7.295, 7.3, 7.305]
    values[389, 1] = 8
    moved = results_of(bundle, history(values, SENSORS[:3]))[-1]
    assert [field[TANKS[1]] for field in (moved.low, moved.values, moved.high)] == [7.3, 8, 8.7]
    *_, constant, unheard = bundle.manifest.tasks["fill"].notes
    assert constant.endswith(f"held, for {TANKS[1]}") and unheard.endswith(f"no estimates, for {TANKS[2]}")


def test_a_bound_holds_until_the_sensor_breaks_it_and_a_month_off_does_not_stop_training():
    """A meter that rested at 0 starts to export."""
    wave = 500 * np.sin(np.arange(700) / 20)
    values = np.column_stack([wave.clip(min=0), wave])
    bundle = trained(np.insert(values[:600], [300] * 4320, np.nan, 0), SENSORS[:2])
    resting, exporting = values[:100].copy(), np.column_stack([wave, wave])[:100]
    resting[80:, 0] = exporting[90:, 0] = np.nan
    assert filled(bundle, resting)[:, 80:, 0].min() == 0
    assert filled(bundle, exporting)[0, 90:93, 0].max() < -300


def after_a_long_run(bundle, values, column):
    """The estimates and the truth in outages of the last 500 steps, and the engine's state."""
    seen = values.copy()
    hidden = (np.arange(len(values)) >= len(values) - 500) & (np.arange(len(values)) % 25 > 15)
    seen[hidden, column] = np.nan
    engine = Engine(bundle)
    results = engine.feed(history(seen).readings).results + engine.finish().results
    return on_grid(results, len(seen))[:, hidden, column], values[hidden, column], engine.save_state()


def test_intervals_widen_by_themselves_on_a_site_that_has_become_rougher(bundle):
    rough = table(6000, seed=1)
    rough[:, :5] += 0.6 * wander(np.random.default_rng(2), (6000, 5), 0.98)

    def covered(values):
        (_, low, high), truth, _ = after_a_long_run(bundle, values, 0)
        return np.mean((low <= truth) & (truth <= high))

    assert covered(rough[-520:]) < 0.8 < covered(rough)


def test_what_was_learned_survives_a_restart(bundle):
    *_, state = after_a_long_run(bundle, LATER[:700], 0)
    restarted = Engine(bundle)
    assert restarted.restore_state(state) == []
    restarted.feed(history(LATER[:5]).readings)
    fresh = Engine(bundle)
    fresh.feed(history(LATER[:5]).readings)
    assert restarted.save_state()["fill"].by_sensor == state["fill"].by_sensor != fresh.save_state()["fill"].by_sensor


def test_an_angle_is_estimated_across_north():
    rng = np.random.default_rng(0)
    values = (10 * wander(rng, (900, 1), 0.95) + rng.normal(0, 1, (900, 2))) % 360
    bundle = trained(values[:700], tuple(Sensor(name=name, period=600, angle=True) for name in "ab"), steps=100)
    seen = values[700:].copy()
    seen[50:, 0] = np.nan
    value, low, high = filled(bundle, seen)[:, 50:, 0]
    assert np.abs((value - values[750:, 0] + 180) % 360 - 180).mean() < 4
    assert holds(low, high, values[750:, 0]).mean() > 0.7
    assert (value > 300).any() and (value < 60).any()


@pytest.mark.parametrize(("values", "reason"), [(table(50), "100 steps"), (np.ones((200, 7)), "varies")])
def test_too_little_to_learn_from_is_refused(values, reason):
    with pytest.raises(KithError, match=reason):
        trained(values)


def test_the_agent_publishes_flagged_estimates_on_its_own_topic(bundle, live, tmp_path):
    live.agent(saved(bundle, tmp_path / "site.kith"), "--set", "clock=data")
    for row in range(20):
        for name, value in list(zip(NAMES, LATER[row].tolist(), strict=True))[row >= 10 :]:
            live.listener.send(name, value, START + row * STEP)
    result = live.listener.wait("kith/gw/fill")
    assert result["estimated"] is True
    assert result["values"] == {TANKS[0]: pytest.approx(LATER[13, 0], abs=0.7)}
