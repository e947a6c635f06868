"""What keeps the checks both quiet and keen: holes, restless hours, corroboration and negligible offsets."""

import numpy as np
import pytest

from edge_runtime.data.history import History
from edge_runtime.engine.engine import Engine
from edge_runtime.expectation.model import Expectation
from edge_runtime.tasks.anomaly.checks import Checks
from edge_runtime.tasks.anomaly.scoring import AlarmLatch, SensorScores
from edge_runtime.tasks.anomaly.spec import Kind, Spec
from tests.training.tasks.anomaly.rooms import (
    BED,
    DAY,
    HALL,
    ROOMS,
    STEP,
    TRAINED,
    feed,
    history_of,
    house,
    restarted,
    row_of,
    train,
)
from tests.training.tasks.anomaly.simulated import at, run, trained


def with_a_hole(history, first, last):
    """No sensor reports, and none is said to be missing."""
    time = history.readings.time
    return History(history.sensors, history.readings[(time < at(first, STEP)) | (time >= at(last, STEP))])


@pytest.mark.parametrize("hours", [8, 48])
def test_a_hole_that_nothing_announced_is_unknown_and_leaves_no_alarm(home_bundle, hours):
    columns = house(5)
    first = row_of(1)
    last = first + 6 * hours
    for name in ROOMS:
        columns[name][last:] += 1.5
    found = run(home_bundle, with_a_hole(history_of(columns), first, last))
    assert found.alerts == []
    assert found.result_at(at(first + 12, STEP)).reason == "most readings are missing"
    assert found.result_at(at(last + 12, STEP)).alarm is False


def test_a_hole_in_the_history_does_not_become_an_ordinary_quiet(home_bundle):
    history = with_a_hole(history_of(house(0), 0), 5 * DAY, 6 * DAY)
    longest = [Expectation(each).spec.longest_quiet for each in (trained(history, step=STEP), home_bundle)]
    assert longest[0] == longest[1] < 2 * 3600


def test_sun_at_noon_does_not_make_a_room_deaf_at_night_also_after_a_restart(home_bundle):
    days = 20
    columns = house(days + 1)
    hour = np.arange(days * DAY) % DAY / 6
    sunshine = np.random.default_rng(0).uniform(0, 2.5, days).repeat(DAY)
    columns[HALL][TRAINED : row_of(days)] += sunshine * np.exp(-((hour - 12) ** 2))
    engine = Engine(home_bundle)
    feed(engine, columns, TRAINED, row_of(days))

    def score_of_a_warming_at(hour):
        start = row_of(days + hour / 24)
        warmed = columns | {HALL: columns[HALL].copy()}
        warmed[HALL][start:] += 2 * np.minimum(np.arange(len(warmed[HALL]) - start) / 6, 1)
        resumed = restarted(engine, home_bundle, columns, row_of(days))
        return max(result.score for result in feed(resumed, warmed, row_of(days), start + 9).results[-9:])

    assert score_of_a_warming_at(11) < 1 <= score_of_a_warming_at(2)


@pytest.mark.parametrize(
    ("deviations", "alarms"),
    [
        ({Kind.CHANGE: 1.2, Kind.LEVEL: 0.3}, False),
        ({Kind.CHANGE: 0.95, Kind.LEVEL: -0.95}, True),
        ({Kind.CHANGE: 2.0}, True),
        ({Kind.SHAPE: 1.05}, True),
    ],
)
def test_a_mild_deviation_alarms_only_if_another_kind_of_check_bears_it_out(home_bundle, deviations, alarms):
    spec = home_bundle.spec("anomaly", Spec)
    checks = Checks(home_bundle, spec, Expectation(home_bundle))
    row = sum(size * (checks.kind == kind) * (checks.column == 0) for kind, size in deviations.items())
    scores = SensorScores(spec, checks).of(row[None])[0]
    assert (scores[0] >= 1) == alarms and not scores[1:].any()


def test_a_score_that_stays_just_under_the_threshold_does_not_hold_an_alarm_for_ever():
    score = np.array([1.1] + [0.9] * 99)[:, None]
    alarm = AlarmLatch(1, STEP).push(at(np.arange(100), STEP), score)[:, 0]
    assert alarm[:20].all() and not alarm[40:].any()


def test_twins_may_part_by_a_trifle_but_not_by_much():
    columns = house(5)
    columns[BED] = columns[HALL] + np.random.default_rng(1).normal(0, 0.01, len(columns[HALL]))
    bundle = train(columns, decimals=3)
    columns[BED][row_of(1) :] += 0.06 * np.minimum(np.arange(4 * DAY) / DAY, 1)
    columns[BED][row_of(4) :] += 0.5
    (past,) = run(bundle, history_of(columns, decimals=3)).alerts
    assert past.opened == pytest.approx(at(row_of(4), STEP), abs=3 * STEP)
