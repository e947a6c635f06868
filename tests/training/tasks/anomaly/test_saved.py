"""What the gateway has learned outlives restarts and updates."""

import numpy as np
import pytest
from msgspec.structs import replace

from edge_runtime.engine.engine import Engine
from tests.training.tasks.anomaly.rooms import (
    BED,
    DAY,
    FREEZER,
    HALL,
    ROOMS,
    STEP,
    TRAINED,
    about_anomalies,
    feed,
    house,
    restarted,
    row_of,
    train,
)
from tests.training.tasks.anomaly.simulated import at


@pytest.fixture(scope="module")
def eventful():
    """A season, a daily habit, a lasting change, and a flat battery."""
    columns = house(12)
    for name in ROOMS:
        columns[name][TRAINED:] += np.linspace(0, 3, 12 * DAY)
    for day in range(12):
        columns[BED][row_of(day + 0.5) : row_of(day + 0.55)] += 1
    columns[HALL][row_of(2) : row_of(10)] += 5
    columns[FREEZER][row_of(7.9) :] = -18
    return columns


def said(out):
    return sorted({(each.key, each.time, each.active, each.since) for each in about_anomalies(out)})


@pytest.mark.parametrize("day", [2.4, 8])
def test_a_restarted_engine_goes_on_as_one_that_never_stopped(home_bundle, eventful, day):
    engine, row = Engine(home_bundle), row_of(day)
    feed(engine, eventful, TRAINED, row)
    new = restarted(engine, home_bundle, eventful, row)
    first_steps = [feed(each, eventful, row, row + 2) for each in (engine, new)]
    assert (f"anomaly/site/{HALL}", at(row, STEP), True, at(row_of(2), STEP)) in said(first_steps[1])
    kept_on, resumed = (feed(each, eventful, row + 2, row_of(12)) for each in (engine, new))
    assert [each.score for each in resumed.results] == pytest.approx([each.score for each in kept_on.results], abs=0.1)
    assert [each for each in said(resumed) if each[2]] == [each for each in said(kept_on) if each[2]]


def test_an_update_keeps_a_change_and_its_onset_until_the_sensor_is_back(home_bundle, eventful):
    engine, row = Engine(home_bundle), row_of(7)
    feed(engine, eventful, TRAINED, row)
    new = restarted(engine, train(eventful, last=row_of(1.5)), eventful, row)
    about_hall = [each for each in about_anomalies(feed(new, eventful, row, row_of(12))) if HALL in each.key]
    active = [each for each in about_hall if each.active]
    assert {(each.key, each.since) for each in active} == {(f"anomaly/site/{HALL}", at(row_of(2), STEP))}
    ended = [each.time for each in about_hall if each.key == active[0].key and not each.active]
    assert at(row_of(10), STEP) <= min(ended) < at(row_of(10.1), STEP)


def test_a_state_that_is_damaged_or_from_a_later_version_is_named_and_left(home_bundle, eventful):
    engine = Engine(home_bundle)
    feed(engine, eventful, TRAINED, row_of(0.2))
    states = engine.save_state()
    states = {"expectation": replace(states["expectation"], version=99), "anomaly": replace(states["anomaly"], site=7)}
    assert Engine(home_bundle).restore_state(states) == ["expectation", "anomaly"]
