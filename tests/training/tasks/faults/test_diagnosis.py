from itertools import groupby

import msgspec
import numpy as np
import pytest

from edge_runtime.alerts.policy import AlertPolicy
from edge_runtime.engine.engine import Engine
from edge_runtime.tasks.faults.offsets import MEMORY, Offset
from edge_runtime.tasks.faults.result import FaultResult
from edge_runtime.tasks.faults.spec import Watched
from edge_runtime.tasks.state import TaskState
from edge_runtime.times import micros, to_instant
from tests.support.commands import kith
from tests.support.streams import roughly, run_in_pieces
from tests.training.tasks.faults.house import BEDROOM, HALL, PIPE, hum
from training.demo.home import FREEZER, STEP

FAULTS = {
    "bias": np.full(48, 0.8),
    "drift": np.linspace(0, -1.5, 48),
    "spike": 1.5 * np.isin(np.arange(48), [20, 37]),
    "noise": np.random.default_rng(0).normal(0, 0.4, 48),
}


def flagged_share(labels, but=()):
    return np.mean([given != "normal" for name, given in labels.items() if name not in but])


def alerts_of(days):
    changes = AlertPolicy("").feed(days.concerns, int(days.time[-1]))
    return [change.alert for change in changes if change.is_news]


def test_healthy_days_are_normal_and_open_no_alert(house):
    days = house.later(1000)
    assert flagged_share(days.labels()) < 0.01
    assert not [alert for alert in alerts_of(days) if alert.source == "faults"]
    first = {r.sensor: r for r in reversed(days.results)}
    assert set(first) == set(days.measured)
    assert to_instant(first[BEDROOM].time) == days.time[0]


@pytest.mark.parametrize("kind", FAULTS)
def test_a_built_in_fault_is_named_on_its_own_sensor_and_clears_within_72_steps(house, kind):
    days = house.later()
    days.measured[BEDROOM][150:198] += FAULTS[kind]
    labels = days.labels()
    assert labels[BEDROOM][197] == kind
    assert set(labels[BEDROOM][:150]) == set(labels[BEDROOM][198 + 72 :]) == {"normal"}
    assert flagged_share(labels, but=[BEDROOM]) < 0.01


@pytest.mark.parametrize(("healthy", "label"), [(3.0, "normal"), (1.0, "bias"), (None, "bias")])
def test_a_jump_to_where_the_sensor_belongs_is_no_lasting_offset(healthy, label):
    residuals = np.r_[np.full(MEMORY + 10, 1.0), np.full(100, 3.0)]
    offset = Offset(outstanding=0.0, healthy=healthy)
    watched = Watched(sensor=0, wander=0.1, ceiling=0.3)
    for step in range(80):
        shown, shape = ("bias", "bias") if step < 40 else ("normal", None)
        residuals_so_far = residuals[: MEMORY + 20 + step][-MEMORY:]
        given = offset.follow(shown, shape, residuals_so_far, watched)
    assert given == label


@pytest.mark.parametrize("kind", ["bias", "drift"])
def test_a_change_that_the_neighbours_share_is_no_fault(house, kind):
    days = house.later()
    response = {BEDROOM: 0.8, "bathroom/temperature": 0.7, "kitchen/temperature": 1, "living/temperature": 1.1}
    for name, share in (response | {HALL: 0.9, "bathroom/humidity": -2, FREEZER: 0.15, PIPE: 4.4}).items():
        days.measured[name][150:] += share * np.pad(FAULTS[kind], (0, 202), "edge")
    assert flagged_share(days.labels(), but=[PIPE]) < 0.01


def test_a_bias_is_reported_long_after_its_onset_with_one_alert_and_until_it_is_mended(house):
    days = house.later(1100)
    days.measured[BEDROOM][100:900] += 0.5
    labels = days.labels()
    assert set(labels[BEDROOM][115:900]) == {"bias"}
    assert set(labels[BEDROOM][900 + 72 :]) == {"normal"}
    assert flagged_share(labels, but=[BEDROOM]) < 0.01
    alerts = [alert for alert in alerts_of(days) if alert.source == "faults"]
    assert [(alert.key, alert.state) for alert in alerts] == [(f"faults/{BEDROOM}", s) for s in ("open", "cleared")]


def test_an_offset_with_no_onset_in_sight_is_found_against_the_neighbours(house):
    days = house.later(1100)
    days.measured[BEDROOM] += 1.0
    assert set(days.labels()[BEDROOM][72:]) == {"bias"}
    days = house.later(1100)
    days.measured[BEDROOM][200:] += np.linspace(0, 1, 900)
    assert set(days.labels()[BEDROOM][800:]) == {"drift"}


def test_only_a_lasting_fault_takes_a_sensor_out_of_its_neighbours_estimates(house):
    days, engine = house.later(), Engine(house.bundle)
    days.measured[BEDROOM][100:] += 1.0
    history, names = days.history(), np.array([sensor.name for sensor in house.bundle.manifest.sensors])
    engine.feed(history.between(0, int(days.time[112])).readings)
    assert not engine.stepping.distrusted.any()
    engine.feed(history.between(int(days.time[112]) + 1, history.end).readings)
    assert names[engine.stepping.distrusted].tolist() == [BEDROOM]


def test_one_spike_is_labelled_but_opens_no_alert(house):
    days = house.later()
    days.measured[BEDROOM][150] += 3
    assert days.labels()[BEDROOM][170] == "spike"
    assert not [alert for alert in alerts_of(days) if alert.source == "faults"]


def test_time_in_which_a_sensor_is_silent_does_not_make_its_fault_last(house):
    days = house.later()
    days.measured[BEDROOM][95] += 3
    days.measured[BEDROOM][100:] = np.nan
    days.measured[HALL][100:] += 1
    days.measured[HALL][110:200] = days.measured[HALL][300:] = np.nan
    days.labels()
    (alert,) = [alert for alert in alerts_of(days) if alert.source == "faults"]
    assert (alert.key, alert.state) == (f"faults/{HALL}", "open")
    assert days.time[200] < to_instant(alert.time) < days.time[224]
    assert alert.seen[HALL] - alert.expected[HALL] == pytest.approx(1, abs=0.2)


def test_an_offset_with_no_onset_in_sight_outlasts_a_gap_unless_it_was_mended(house):
    days = house.later(600)
    days.measured[BEDROOM][:450] += 1.0
    days.measured[BEDROOM][150:250] = days.measured[BEDROOM][400:450] = np.nan
    labels = days.labels()[BEDROOM]
    assert set(labels[72:450]) == {"bias"} and set(labels[450:]) == {"normal"}


def test_a_sensor_that_keeps_one_value_while_the_others_move_on_is_stuck(house):
    days = house.later()
    days.measured[BEDROOM][100:] = days.measured[BEDROOM][100]
    days.measured[PIPE][100:] = np.nan
    labels = days.labels()
    assert set(labels[BEDROOM][140:]) == {"stuck"}
    assert (labels[PIPE][140], labels[PIPE][-1]) == ("normal", "stuck"), (
        "it reports on change, so it may rest for longer"
    )


def test_a_gap_is_no_fault_and_neither_is_the_jump_across_it(house):
    days = house.later()
    days.measured[BEDROOM][100:200] = np.nan
    assert abs(days.measured[BEDROOM][200] - days.measured[BEDROOM][99]) > 0.5
    assert set(days.labels()[BEDROOM]) == {"normal"}


def test_a_sensor_that_is_no_longer_judged_says_so_and_not_its_last_label(house):
    days = house.later()
    days.measured[BEDROOM][100:] += 1
    days.measured[BEDROOM][200:300] = np.nan
    days.labels()
    said = [(each.label, each.reason) for each in days.results if each.sensor == BEDROOM]
    changes = [each for each, _ in groupby(said)]
    assert changes[-3:] == [("bias", ""), ("unknown", "no readings"), ("bias", "")]


def test_a_restart_remembers_an_onset_that_warming_does_not_reach_and_accepting_ends_the_fault(house):
    days, engine = house.later(1100), Engine(house.bundle)
    days.measured[FREEZER][100:] += 2
    history, stop = days.history(), int(days.time[900])
    engine.feed(history.between(0, stop).readings)
    saved = msgspec.json.decode(msgspec.json.encode(engine.save_state()), type=dict[str, TaskState])
    labels = []
    for states in ({}, saved):
        engine = Engine(house.bundle)
        engine.restore_state(states)
        out = engine.feed(history.between(stop - micros(house.bundle.lookback), int(days.time[950])).readings)
        labels.append([each.label for each in out.results if each.sensor == FREEZER][-1])
    assert labels == ["normal", "bias"]
    assert [(each.key, each.active) for each in engine.accept([FREEZER]).concerns] == [(f"faults/{FREEZER}", False)]
    later = engine.feed(history.between(int(days.time[950]) + 1, history.end).readings).results
    assert {each.label for each in later if each.sensor == FREEZER} == {"normal"}


def test_an_untaught_shape_is_unknown(house):
    days = house.later()
    days.measured[BEDROOM][150:198] += hum()
    assert days.labels()[BEDROOM][197] == "unknown"


def test_confidence_is_low_for_a_close_call(house):
    days = house.later()
    days.measured[BEDROOM][150:230] += np.linspace(0, 2, 80)
    days.measured[HALL][350:] += FAULTS["noise"][np.arange(50) % 48]
    days.labels()
    drifting = [r for r in days.results if isinstance(r, FaultResult) and (r.sensor, r.label) == (BEDROOM, "drift")]
    assert drifting[0].confidence < 0.6
    obvious = [r for r in days.results if r.sensor == HALL][-1]
    assert (obvious.label, obvious.confidence > 0.9) == ("noise", True)


def test_held_faults_do_not_depend_on_batching(house):
    days = house.later()
    days.measured[BEDROOM][100:300] += 0.8
    readings = days.history().readings
    cuts = np.random.default_rng(0).integers(len(readings), size=300).tolist()
    assert run_in_pieces(house.bundle, readings, cuts) == roughly(run_in_pieces(house.bundle, readings))


def test_a_freezer_that_warms_alone_is_suspected_and_is_one_alert_that_grows(house):
    days = house.later(500)
    days.measured[FREEZER][300:] += 0.08 * np.arange(200)
    days.labels(bundle=house.every_task)
    assert set(house.every_task.manifest.tasks) >= {"faults", "anomaly", "forecast"}
    first, *_, limit = (alert for alert in alerts_of(days) if FREEZER in alert.sensors)
    assert (limit.id, limit.key) == (first.id, f"limit/{FREEZER}/above")
    assert {"faults", "anomaly"} <= set(limit.sources)
    crossed = days.time[np.argmax(days.measured[FREEZER] > -12)]
    assert to_instant(first.time) < to_instant(limit.time) < crossed + 12 * STEP
    assert "may be faulty" in limit.message
    last = [result for result in days.results if result.task == "anomaly"][-1]
    assert last.alarm
    assert FREEZER in last.sensors


def test_training_says_what_it_needs(house, tmp_path):
    short = house.later(100).write(tmp_path / "short.csv")
    assert "360 steps" in kith("train", short, "--task", "faults", "-o", tmp_path / "a.kith", exits=2).stderr
    misspelt = ["--task", "faults", "--set", 'faults.ignore=["bedrom"]', "-o", tmp_path / "a.kith"]
    assert "'bedrom'" in kith("train", house.history, *misspelt, exits=2).stderr


def test_a_lone_sensor_trains_by_the_papers_settings(tmp_path):
    values = 20 + np.random.default_rng(0).normal(0, 0.1, 400).cumsum()
    rows = [f"{1_700_000_040 + 60 * n},{value:.2f},5" for n, value in enumerate(values)]
    (history := tmp_path / "one.csv").write_text("\n".join(["time,tank,setpoint", *rows]))
    paper = [
        f"--set=faults.{each}" for each in ("steps=5", "neighbours=false", "made_up_kinds=false", "shipped_weight=0")
    ]
    kith("train", history, "--task", "faults", *paper, "-o", tmp_path / "one.kith")
    printed = kith("replay", tmp_path / "one.kith", history).stdout
    assert '"sensor":"tank"' in printed
    assert "setpoint" not in printed
