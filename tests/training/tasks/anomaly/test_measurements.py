import numpy as np
import pytest

from edge_runtime.times import HOUR, MINUTE
from tests.training.tasks.anomaly.simulated import STEP, at, history_of, plant, run, trained


def test_ordinary_time_raises_nothing(bundle, later):
    seen = run(bundle, history_of(later))
    assert not seen.alarm.any() and not seen.alerts
    assert 0.2 < np.median([result.score for result in seen.results[100:]]) < 0.7


def test_a_shifted_level_is_one_alert_that_names_the_sensor_and_clears(bundle, later):
    later["tank/temperature"][500:600] += 3
    seen = run(bundle, history_of(later))
    (past,) = seen.alerts
    assert (past.opened, past.alert.sensors) == (at(500), ("tank/temperature",))
    assert past.alert.seen["tank/temperature"] == pytest.approx(23, abs=0.6)
    assert past.alert.expected["tank/temperature"] == pytest.approx(20, abs=0.1)
    assert past.alert.message.startswith("tank/temperature reads 2") and "is usual" in past.alert.message
    assert seen.alarm[500:600].all() and at(600) < past.cleared < at(720)
    assert all(result.alarm == (result.score >= 1) for result in seen.results if not result.reason)


def test_a_sensor_that_leaves_its_neighbours_is_found_inside_its_own_range(bundle, later):
    later["pump/current"][500:700] = 24 - later["pump/current"][500:700]
    first = run(bundle, history_of(later)).alerts[0].alert
    assert first.sensors[0] == "pump/current" and "its neighbours suggest" in first.message


def test_a_cycle_of_the_wrong_shape_is_found_inside_its_own_range(bundle, later):
    later["press/force"][510:570] = later["press/force"][510:570:2].repeat(2)[::-1]
    (past,) = run(bundle, history_of(later)).alerts
    assert past.alert.sensors == ("press/force",) and "is expected), but has" in past.alert.message


def test_a_stuck_sensor_is_steadier_than_usual(bundle, later):
    later["tank/temperature"][500:700] = 20
    assert "steadier than usual" in run(bundle, history_of(later)).messages[0]


def test_a_gross_departure_is_critical_and_a_mild_one_is_not(bundle, later):
    later["tank/temperature"][300:340] += 0.7
    later["tank/temperature"][800:840] += 30
    assert [past.alert.severity for past in run(bundle, history_of(later)).alerts] == ["warning", "critical"]


def test_a_score_that_hovers_at_the_threshold_does_not_flap(bundle, later):
    later["tank/temperature"][300:900] += 0.4
    seen = run(bundle, history_of(later))
    assert len(seen.alerts) == 1 and seen.alarm[400:900].mean() > 0.9


def test_warming_up_and_mostly_missing_input_give_a_reason_and_no_verdict(bundle, later):
    for name in list(later)[:3]:
        later[name][500:600] = np.nan
    results = run(bundle, history_of(later)).results
    assert [results[row].reason for row in (0, 550, 601, 610)] == [
        "warming up",
        "most readings are missing",
        "warming up",
        "",
    ]
    assert all((result.score, result.alarm) == (None, None) for result in results if result.reason)
    assert results[10].coverage < results[400].coverage == 1


def test_it_judges_with_a_sensor_missing_and_recovers_after_the_gap(bundle, later):
    later["pump/flow"][300:700] = later["press/force"][320:655] = np.nan
    later["tank/temperature"][500:520] += 3
    later["press/force"][1000:1010] += 100
    assert [past.alert.sensors[0] for past in run(bundle, history_of(later)).alerts] == [
        "tank/temperature",
        "press/force",
    ]


@pytest.mark.parametrize(("value", "quantum"), [(20.5, 0.1), (0.0, 1.0), (101325.0, 1.0)])
def test_one_quantum_on_a_flat_signal_is_nothing_and_many_are_an_alert(value, quantum):
    flat = np.full(600, value)
    bundle = trained(history_of({"level": flat}))
    flat[200:260] += quantum
    flat[400:460] += 10 * quantum
    assert [past.opened for past in run(bundle, history_of({"level": flat})).alerts] == [at(400)]


@pytest.mark.parametrize(("accept_after", "ends_in_alarm"), [("1h", False), (0, True)])
def test_a_new_level_that_lasts_is_accepted_unless_that_is_switched_off(accept_after, ends_in_alarm):
    column = {"tank/temperature": plant(2500)["tank/temperature"]}
    bundle = trained(history_of(column).between(0, at(1000)), accept_after=accept_after)
    column["tank/temperature"][1200:] += 5
    alarm = run(bundle, history_of(column)).alarm
    assert alarm[1200 : 1200 + HOUR // STEP - 50].all() and alarm[1800:].any() == ends_in_alarm


def test_what_recurs_daily_stops_alarming_but_something_gross_never_does():
    step, rng = 10 * MINUTE, np.random.default_rng(0)
    room = 20 + rng.normal(0, 0.2, 144 * 16)
    bundle = trained(history_of({"room": room[: 144 * 7]}, step=step), step=step)
    for day in range(8, 14):
        room[144 * day + 70 : 144 * day + 76] += 1
    room[144 * 15 + 70 : 144 * 15 + 76] += 15
    alerts = run(bundle, history_of({"room": room}, step=step)).alerts
    days = [(past.opened - at(0)) // (144 * step) for past in alerts]
    assert days[:2] == [8, 9] and days[-1] == 15 and not {12, 13} & set(days)


def test_a_counter_is_judged_by_its_increase():
    use = np.random.default_rng(0).poisson(5, 1500).astype(float)
    kinds = {"water": "counter"}
    bundle = trained(history_of({"water": use[:1000].cumsum()}, kinds=kinds))
    use[1200:1230] += 40
    (past,) = run(bundle, history_of({"water": use.cumsum()}, kinds=kinds)).alerts
    assert past.opened == at(1200) and "per 10 s" in past.alert.message
