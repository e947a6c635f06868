import json
from datetime import datetime

import numpy as np
import pytest

from edge_runtime.data.history import History
from edge_runtime.data.readings import Readings
from edge_runtime.engine.engine import Engine
from edge_runtime.errors import KithError
from edge_runtime.times import iso, zone
from tests.support.commands import kith
from tests.training.tasks.faults.house import BEDROOM, HALL, hum
from tests.training.tasks.fill import plant
from training.cli.commands.teach import typed_interval
from training.config.site import Site
from training.core.job import Job
from training.tasks.pipeline import train_bundle


def humming_twice(house):
    days = house.later(500)
    days.measured[BEDROOM][100:148] += hum()
    days.measured[HALL][350:398] -= 1.4 * hum(phase=2)
    return days


def test_one_example_teaches_a_new_kind_for_every_sensor_and_leaves_the_others(house):
    days = humming_twice(house)
    days.measured[BEDROOM][300:348] += np.random.default_rng(0).normal(0, 0.4, 48)
    labels = days.labels(days.example("loose_wire", BEDROOM, 100, 147))
    assert (labels[HALL][397], labels[BEDROOM][347]) == ("loose_wire", "noise")
    assert "loose_wire" not in labels[BEDROOM][:148]


def test_the_users_name_replaces_a_built_in_kind_that_it_resembles(house):
    days, rng = house.later(500), np.random.default_rng(1)
    for first in (100, 350):
        days.measured[BEDROOM][first : first + 48] += rng.normal(0, 0.4, 48)
    labels = days.labels(days.example("bad_ground", BEDROOM, 100, 147))
    assert labels[BEDROOM][[147, 397]].tolist() == ["noise", "bad_ground"]


def test_undo_forgets_the_kind(house):
    days, engine = humming_twice(house), Engine(house.bundle)
    engine.teach(example := days.example("loose_wire", BEDROOM, 100, 147))
    engine.forget(example.id)
    labels = {result.label for result in engine.feed(days.history().readings).results}
    assert "unknown" in labels
    assert "loose_wire" not in labels


def test_undo_also_takes_the_name_from_an_offset_that_goes_on(house):
    days, engine = house.later(), Engine(house.bundle)
    days.measured[BEDROOM][100:] += 1
    history, undone = days.history(), int(days.time[300])
    engine.teach(example := days.example("knocked", BEDROOM, 100, 147))
    before = engine.feed(history.between(0, undone).readings).results
    engine.forget(example.id)
    after = engine.feed(history.between(undone + 1, history.end).readings).results
    assert [result.label for result in before if result.sensor == BEDROOM][-1] == "knocked"
    assert {result.label for result in after if result.sensor == BEDROOM} == {"bias"}


@pytest.mark.parametrize("label", ["loose_wire", "drift"])
def test_a_mistaken_example_of_healthy_time_flags_no_healthy_sensor(house, label):
    days = house.later(800)
    labels = days.labels(days.example(label, BEDROOM, 100, 147))
    assert np.mean(np.array(list(labels.values())) != "normal") < 0.01


def test_a_pattern_taught_as_normal_is_excused_on_that_sensor_alone(house):
    days = house.later(700)
    for name, first in ((BEDROOM, 100), (BEDROOM, 350), (HALL, 350)):
        days.measured[name][first : first + 48] += hum()
    days.measured[BEDROOM][550:598] += 1
    labels = days.labels(days.example("normal", BEDROOM, 100, 147))
    assert (labels[BEDROOM][397], labels[HALL][397], labels[BEDROOM][597]) == ("normal", "unknown", "bias")


def test_a_moved_sensors_new_level_can_be_taught_as_normal(house):
    days = house.later(600)
    days.measured[BEDROOM][100:] += 1.5
    labels = days.labels(example := days.example("normal", BEDROOM, 250, 300))
    assert labels[BEDROOM][299] == "bias"
    assert set(labels[BEDROOM][302:]) == {"normal"}
    restarted = Engine(house.bundle)
    restarted.teach(example)
    warmed = [result for result in restarted.feed(days.history().readings).results if result.sensor == BEDROOM]
    assert warmed[-1].label == "normal"


def test_an_interval_in_which_the_sensor_was_silent_is_refused(house):
    days = house.later()
    days.measured[BEDROOM][100:200] = np.nan
    with pytest.raises(KithError, match=f"{BEDROOM} has no readings in that interval"):
        Engine(house.bundle).teach(days.example("loose_wire", BEDROOM, 120, 160))


def teach_file(folder, days, *rows):
    lines = [
        f"{iso(int(days.time[0]) + first * 300_000_000)},{iso(int(days.time[0]) + last * 300_000_000)},{rest}"
        for first, last, rest in rows
    ]
    (folder / "teach.csv").write_text("\n".join(["start,end,sensor,label", *lines]))
    return folder / "teach.csv"


def test_replay_teaches_each_row_once_it_is_past(house, tmp_path):
    days = humming_twice(house)
    rows = teach_file(tmp_path, days, (100, 147, f"{BEDROOM.upper()},loose_wire"), (900, 950, f"{HALL},Bias"))
    done = kith("replay", house.path, days.write(tmp_path / "later.csv"), "--teach", rows)
    named = [result for result in map(json.loads, done.stdout.splitlines()) if result["label"] == "loose_wire"]
    assert named[0]["time"] == iso(int(days.time[148]))
    assert HALL in {result["sensor"] for result in named}
    assert "1 of 2 rows end after the history" in done.stderr


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ((-90, -50, f"{BEDROOM},bias"), "there are no readings from"),
        ((10, 50, "attic,bias"), "no sensor 'attic'"),
        ((10, 50, "hall/door,bias"), "does not judge 'hall/door'"),
        ((10, 50, f"{BEDROOM},Unknown"), "give this fault a name"),
        ((10, 50, ",bias"), "name a sensor if this is a fault"),
    ],
)
def test_a_bad_row_is_refused_by_its_line_before_any_result(house, tmp_path, row, reason):
    days = house.later(100)
    rows = teach_file(tmp_path, days, (10, 50, f"{HALL},normal"), row)
    done = kith("replay", house.path, days.write(tmp_path / "later.csv"), "--teach", rows, exits=2)
    assert "teach.csv, line 3" in done.stderr
    assert reason in done.stderr
    assert not done.stdout


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        (("02:10", "3:00"), ("2026-03-05 02:10", "2026-03-05 03:00")),
        (("23:30", "00:15"), ("2026-03-04 23:30", "2026-03-05 00:15")),
        (("2026-03-01 22:00", "01:00"), ("2026-03-01 22:00", "2026-03-02 01:00")),
        (("22:00", "2026-03-02 01:00"), ("2026-03-01 22:00", "2026-03-02 01:00")),
    ],
)
def test_times_of_day_mean_the_latest_such_interval_in_the_sites_zone(typed, meant):
    berlin, site = zone("Europe/Berlin"), Site.from_table({"site": {"timezone": "Europe/Berlin"}})
    found = typed_interval(*typed, site, datetime(2026, 3, 5, 9, 0, tzinfo=berlin))
    assert found == tuple(datetime.fromisoformat(text).replace(tzinfo=berlin) for text in meant)


def test_the_blackout_before_a_reading_long_after_the_rest_is_no_history():
    earlier = plant.history(plant.table(100))
    stray = Readings.of([earlier.end + 5000 * plant.STEP], [0], [40])
    history = History(earlier.sensors, Readings.joined([earlier.readings, stray]))
    with pytest.raises(KithError, match=r"steps of history, and this has 102$"):
        train_bundle(Job(Site.from_table({"faults": {"steps": 5}}), history, 600), ["faults"])
