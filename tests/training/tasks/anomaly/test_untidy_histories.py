from dataclasses import replace

import msgspec
import numpy as np
import pytest

from edge_runtime.tasks.anomaly.spec import Spec
from tests.training.tasks.anomaly.simulated import at, history_of, job_of, plant, run, trained
from training.models.expectation.members import healthy_history
from training.tasks.anomaly.groups import expectation_of
from training.tasks.anomaly.sample import take_sample

TANK = "tank/temperature"


def opened(bundle, columns):
    return [(past.opened, past.alert.sensors[0]) for past in run(bundle, history_of(columns)).alerts]


def test_a_large_value_that_hardly_moves_trains():
    pressure = np.full(300, 1013.2537)
    bundle = trained(history_of({"air": pressure}))
    pressure[200:] += 1
    assert opened(bundle, {"air": pressure}) == [(at(200), "air")]


def test_a_glitch_in_the_history_does_not_deafen_its_sensor(later):
    columns = plant(1000)
    columns[TANK][[300, 700]] = -9999, 3e38
    bundle = trained(history_of(columns))
    later[TANK][500:540] += 3
    assert opened(bundle, later) == [(at(500), TANK)]
    assert f"not learned as normal, in: {TANK}" in bundle.manifest.expectation.notes[-1]


def test_a_rare_load_that_recurs_is_no_glitch():
    kettle = np.random.default_rng(0).normal(2, 0.1, 3000)
    kettle[::400] = np.arange(2000, 2008)
    assert healthy_history(job_of(history_of({"kettle": kettle})), []).notes == []


def test_sensors_that_were_taken_away_do_not_blind_the_rest(later):
    columns = plant(1000)
    for name in list(columns)[:3]:
        columns[name][500:] = later[name][:] = np.nan
    later[TANK][500:540] += 3
    assert opened(trained(history_of(columns)), later) == [(at(500), TANK)]


@pytest.mark.parametrize("newcomers", [1, 3])
def test_sensors_that_came_late_neither_mislead_the_others_nor_hide_their_past(newcomers):
    columns, later = plant(1500), plant(650, seed=1)
    for name in list(columns)[:newcomers]:
        columns[name][:1380] = np.nan
    bundle = trained(history_of(columns))
    later["press/force"][510:570] = later["press/force"][510:570:2].repeat(2)[::-1]
    ((instant, sensor),) = opened(bundle, later)
    assert sensor == "press/force" and at(510) <= instant < at(570)


def test_a_sample_of_a_long_history_includes_a_sensor_that_began_at_its_end(monkeypatch):
    columns = {name: plant(20_000)[name] for name in ("press/force", TANK)}
    spec = trained(history_of(columns).between(0, at(300)), accept_after=0).spec("anomaly", Spec)
    columns[TANK][:19_850] = np.nan
    monkeypatch.setattr("training.tasks.anomaly.sample._MOST_FLOATS", 2**17)
    sample = take_sample(expectation_of(job_of(history_of(columns))), spec, 100)
    assert len(sample) < 2000 and np.isfinite(sample.part("level")[:, 0, 1]).sum() > 50


def test_a_blackout_is_not_learned_from_unless_a_switch_goes_on_reporting():
    columns = plant(1500) | {"door": np.arange(1500) // 20 % 2.0}
    for name in plant(1):
        columns[name][500:1000] = np.nan
    history = history_of(columns, kinds={"door": "state"})
    assert len(healthy_history(job_of(history), []).steps) == 1500
    columns["door"][500:1000] = np.nan
    assert len(healthy_history(job_of(history_of(columns, kinds={"door": "state"})), []).steps) == 1000


def metered(total, period):
    """A periodic meter's NaN is a lost report; another's says that it is unavailable."""
    history = history_of({"meter": total}, kinds={"meter": "counter"})
    if not period:
        return history
    sensor = msgspec.structs.replace(history.sensors[0], period=period, max_age=4 * period)
    return replace(history, sensors=(sensor,), readings=history.readings[~np.isnan(total)])


@pytest.mark.parametrize("period", [10, None])
def test_a_lost_report_an_outage_and_a_reset_are_no_change_of_a_counters_pace(period):
    use = np.random.default_rng(0).normal(100, 5, 1000)
    bundle = trained(metered(use.cumsum(), period))
    use[800:830] *= 2
    total = use.cumsum()
    total[600:] -= total[600] - 30
    total[100] = total[300:400] = np.nan
    history = metered(total, period)
    assert [past.opened for past in run(bundle, history).alerts] == [at(800)]


def test_each_of_many_categories_is_known_and_a_new_one_is_not():
    kinds, programme = {"programme": "category"}, (np.arange(900) % 90).astype(float)
    bundle = trained(history_of({"programme": programme}, kinds=kinds))
    programme[500] = 95
    assert [past.opened for past in run(bundle, history_of({"programme": programme}, kinds=kinds)).alerts] == [at(500)]
