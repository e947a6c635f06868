"""What a person lives with over weeks: one concern for one cause, for as long as it lasts and no longer."""

import numpy as np
import pytest

from edge_runtime.engine.engine import Engine
from edge_runtime.tasks.anomaly.displacement import ALONE, TOGETHER, Positions
from tests.support.streams import roughly, run_in_pieces
from tests.training.tasks.anomaly.rooms import (
    BED,
    DAY,
    FREEZER,
    HALL,
    ROOMS,
    STEP,
    TRAINED,
    VANE,
    about_anomalies,
    feed,
    history_of,
    house,
    row_of,
    train,
)
from tests.training.tasks.anomaly.simulated import at, run

OPEN = None


def alerts(bundle, columns, **options):
    """(first sensor, the day on which it opened, the day on which it cleared) of each."""
    days = len(columns[HALL]) / DAY

    def day(instant):
        return (instant - at(TRAINED, STEP)) / (DAY * STEP)

    found = run(bundle, history_of(columns, **options)).alerts
    return [
        (past.alert.sensors[0], day(past.opened), day(past.cleared) if day(past.cleared) < days else OPEN)
        for past in found
    ]


def soon_after(day, hours=2.5):
    return pytest.approx(day + hours / 48, abs=hours / 48 + 1e-6)


def test_a_season_that_the_rooms_share_is_no_shared_concern_and_keeps_within_the_budget(home_bundle):
    columns = house(24)
    for name in ROOMS:
        columns[name][TRAINED:] += np.linspace(0, 6, 24 * DAY)
    concerns = about_anomalies(feed(Engine(home_bundle), columns, TRAINED, row_of(24)))
    assert not any(each.shared for each in concerns)
    # The budget allows three by chance, and the bath does stray by four of its standard deviations.
    assert len({each.key for each in concerns if each.active}) <= 1
    assert not any({each.key: each.active for each in concerns}.values())


def test_rooms_that_fall_together_are_one_shared_concern_until_they_are_back(home_bundle):
    columns = house(5)
    for name in ROOMS:
        columns[name][row_of(1) : row_of(2)] -= 5 * np.minimum(np.arange(DAY) / 36, 1)
    assert [each[1:] for each in alerts(home_bundle, columns)] == [(soon_after(1), soon_after(2, hours=15))]
    concern = [
        each for each in about_anomalies(feed(Engine(home_bundle), columns, TRAINED, row_of(1.6))) if each.active
    ][-1]
    assert concern.shared and set(concern.sensors) == set(ROOMS) and "have moved with it" in concern.message
    assert concern.seen[HALL] - concern.expected[HALL] == pytest.approx(-5, abs=1)


def test_no_word_of_a_shared_fall_blames_one_sensor(home_bundle):
    columns = house(3)
    for name in ROOMS:
        size = 8 if name == HALL else 4
        columns[name][row_of(1) : row_of(2)] -= size * np.minimum(np.arange(DAY) / 36, 1)
    told = about_anomalies(feed(Engine(home_bundle), columns, TRAINED, row_of(1.5)))
    assert told and not [each.message for each in told if "no other sensor shares it" in each.message]
    (message,) = run(home_bundle, history_of(columns)).messages
    assert "readings have fallen" in message


@pytest.mark.parametrize(("own_move", "is_dragged"), [(0, True), (-2, False)])
def test_a_sensor_that_stayed_while_its_neighbours_left_is_dragged(own_move, is_dragged):
    recent = np.zeros((37, 2, 1), np.float32)
    recent[-1, ALONE] = -2
    recent[-1, TOGETHER] = own_move
    spread = np.full((1, 1), 0.1, np.float32)
    positions = Positions(recent, recent[-1:], recent[-2:-1], np.zeros((2, 1)), spread, np.zeros(1, bool))
    assert positions.is_dragged(0, 0) == is_dragged


def test_one_lying_room_is_not_shared_and_drags_no_neighbour(home_bundle):
    columns, engine = house(3), Engine(home_bundle)
    columns[HALL][row_of(1) :] += 5
    engine.stepping.keeps_expected = True
    out = feed(engine, columns, TRAINED, row_of(1.9))
    raised = [each for each in about_anomalies(out) if each.active]
    assert {(each.sensors, each.shared, each.since) for each in raised} == {((HALL,), False, at(row_of(1), STEP))}
    expected, spread = (
        np.concatenate([getattr(each, field) for each in out.expected]) for field in ("value", "spread")
    )
    truth = np.column_stack([house(3)[name] for name in ROOMS])[TRAINED : row_of(1.9)]
    assert np.abs(expected[:, :5] - truth).max() < 0.8
    assert 0.6 < np.std((expected[:, :5] - truth) / spread[:, :5]) < 1.4


def test_time_clears_nothing_a_further_change_is_seen_and_the_way_back_is_no_news(home_bundle):
    columns = house(14)
    columns[FREEZER][row_of(1) : row_of(12)] += 8
    columns[FREEZER][row_of(6) : row_of(9)] += 30
    assert alerts(home_bundle, columns) == [(FREEZER, 1, soon_after(12)), (FREEZER, 6, soon_after(9))]
    out = feed(Engine(home_bundle), columns, TRAINED, row_of(5))
    last = about_anomalies(out)[-1]
    assert last.active and last.settled and last.expected[FREEZER] == pytest.approx(-18, abs=0.3)
    assert (out.results[-1].alarm, out.results[-1].lasting) == (False, [FREEZER])


def test_noise_that_lasts_is_never_got_used_to(home_bundle):
    columns = house(12)
    columns[FREEZER][row_of(1) : row_of(10)] += np.random.default_rng(1).normal(0, 1.2, 9 * DAY)
    (first, *others) = alerts(home_bundle, columns)
    assert first == (FREEZER, soon_after(1), soon_after(10, hours=12)) and len(others) <= 1


def test_a_new_cause_is_seen_while_another_is_in_alarm(home_bundle):
    columns = house(3)
    columns[HALL][row_of(1) :] += 5
    columns[BED][row_of(1.5) :] -= 4
    assert alerts(home_bundle, columns) == [(HALL, 1, OPEN), (BED, 1.5, OPEN)]


@pytest.mark.parametrize("after_days", [0.3, 3])
def test_accepting_a_change_ends_it_and_makes_the_way_back_one(home_bundle, after_days):
    columns, engine = house(8), Engine(home_bundle)
    columns[HALL][row_of(1) : row_of(6)] += 5
    key = about_anomalies(feed(engine, columns, TRAINED, row_of(1 + after_days)))[-1].key
    assert [(each.key, each.active) for each in engine.accept([HALL]).concerns] == [(key, False)]
    later = [each for each in about_anomalies(feed(engine, columns, row_of(1 + after_days), row_of(7))) if each.active]
    assert {(each.sensors, each.since) for each in later} == {((HALL,), at(row_of(6), STEP))}


@pytest.mark.parametrize("hours", [6, 72])
@pytest.mark.parametrize("silent", [[HALL], [*ROOMS, FREEZER, VANE]], ids=["one", "all"])
def test_an_outage_leaves_no_alarm_behind_though_the_weather_has_turned(home_bundle, silent, hours):
    columns, gap = house(7), 6 * hours
    for name in ROOMS:
        columns[name][row_of(1) :] += hours / 30 * np.minimum(np.arange(6 * DAY) / gap, 1)
    for name in silent:
        columns[name][row_of(1) : row_of(1) + gap] = np.nan
    assert alerts(home_bundle, columns) == []


def test_a_flat_battery_is_one_alert_but_a_site_at_rest_is_none_of_that_kind(home_bundle):
    columns = house(6)
    columns[FREEZER][row_of(1) : row_of(4)] = -18
    (past,) = run(home_bundle, history_of(columns)).alerts
    assert past.opened < at(row_of(1.25), STEP) and at(row_of(4), STEP) < past.cleared
    said = [each.message for each in about_anomalies(feed(Engine(home_bundle), columns, TRAINED, row_of(2)))]
    assert "it may have stopped" in said[-1]
    for column in columns.values():
        column[row_of(1) : row_of(4)] = column[row_of(1)]
    out = feed(Engine(home_bundle), columns, TRAINED, row_of(3))
    assert not [each for each in about_anomalies(out) if "may have stopped" in each.message]


def test_a_vane_that_swings_across_north_is_expected_there(home_bundle):
    columns, engine = house(2), Engine(home_bundle)
    engine.stepping.keeps_expected = True
    out = feed(engine, columns, TRAINED, row_of(2))
    assert (np.abs(np.diff(columns[VANE][TRAINED:] % 360)) > 300).sum() > 10
    assert not [each for each in about_anomalies(out) if each.active]
    expected = np.concatenate([each.value[:, -1] for each in out.expected])
    assert ((expected < 40) | (expected > 320)).all() and expected.min() >= 0


def test_readings_with_fewer_decimals_than_in_training_raise_nothing():
    columns = house(3)
    columns[BED] = columns[HALL] + np.random.default_rng(1).normal(0, 0.001, len(columns[HALL]))
    columns[BED] += 0.0437
    bundle = train(columns, decimals=6)
    assert alerts(bundle, columns, decimals=1) == []


@pytest.mark.parametrize(("fault", "said"), [("offset", "far from"), ("stuck", "stuck")])
def test_training_leaves_out_what_looks_like_a_fault_and_says_so(fault, said):
    columns = house(3)
    stretch = columns[HALL][5 * DAY : 6 * DAY]
    stretch[:] = stretch + 3 if fault == "offset" else stretch[0]
    bundle = train(columns)
    (note,) = bundle.manifest.expectation.notes
    assert note.startswith(f"{HALL} is {said}") and "not learned as normal" in note
    columns[HALL][row_of(1) :] += 2
    assert alerts(bundle, columns) == [(HALL, soon_after(1), OPEN)]


def test_episodes_do_not_depend_on_batching(home_bundle):
    columns = house(5)
    columns[HALL][row_of(0.5) : row_of(4)] += 5
    for name in ROOMS:
        columns[name][row_of(2.5) : row_of(3)] -= 5
    readings = history_of(columns).readings
    cuts = np.random.default_rng(0).integers(len(readings), size=200).tolist()
    assert run_in_pieces(home_bundle, readings, cuts) == roughly(run_in_pieces(home_bundle, readings))
