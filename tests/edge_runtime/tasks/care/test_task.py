import datetime

import msgspec
import pytest

from edge_runtime.data.readings import NO_READINGS
from edge_runtime.engine.engine import Engine
from edge_runtime.tasks.care.spec import SLOTS, CareSpec
from edge_runtime.tasks.care.summary import Habits, slow_changes
from edge_runtime.tasks.state import TaskState
from edge_runtime.times import DAY, HOUR, MINUTE, SECOND, to_datetime, to_instant
from tests.support.resident import START, care_bundle, lived, pulse, unheard, with_events, without
from tests.support.streams import run_in_pieces


def said_at(bundle, history, time):
    return Engine(bundle).feed(history.between(START, time).readings, time).results[-1]


def restarted(engine, bundle):
    saved = msgspec.json.decode(msgspec.json.encode(engine.save_state()), type=dict[str, TaskState])
    again = Engine(bundle)
    assert again.restore_state(saved) == []
    return again


def test_it_says_whether_they_are_home_and_where_they_were_last_seen(bundle, days):
    assert Engine(bundle).feed(NO_READINGS, START).results == []
    out, asleep = (said_at(bundle, days, START + DAY + hour * HOUR) for hour in (10, 3))
    assert (out.presence, out.place, out.last_seen.hour) == ("away", "front door", 8)
    assert (asleep.presence, asleep.place) == ("home", "bedroom")


def test_unheard_time_is_unknown_until_someone_is_seen(bundle, days):
    history = unheard(days, START + 9 * HOUR, START + 10 * HOUR)
    during, after, seen = (said_at(bundle, history, START + minutes * MINUTE) for minutes in (570, 660, 780))
    assert [each.presence for each in (during, after, seen)] == ["unknown", "unknown", "home"]
    assert set(seen.today.slots[9 * 12 : 11 * 12]) == {"?"}
    assert (seen.today.summary.meals, seen.today.summary.minutes_out) == (None, None)


def test_the_day_is_summarised_beside_what_is_usual(bundle, days):
    visits = [START + DAY + hour * HOUR for hour in (1, 4)]
    steps = [(0, "bedroom"), (20, "bathroom"), (110, "bedroom")]
    rows = [row for at in visits for later, room in steps for row in pulse(at + later * SECOND, f"{room}/motion")]
    told = said_at(bundle, with_events(days, rows), START + DAY + 22 * HOUR)
    today, usual = told.today.summary, told.usual
    assert (today.night_visits, usual.night_visits, today.meals, usual.meals) == (2, 0, 3, 3)
    for summary in (today, usual):
        assert "22:30" <= summary.to_bed_at <= "23:30"
        assert "06:30" <= summary.up_at <= "07:10"
        assert summary.minutes_out == pytest.approx(414, abs=45)


def test_days_are_local_also_when_the_clocks_change():
    spring = to_instant(datetime.datetime(2026, 3, 24, tzinfo=datetime.UTC))
    bundle = care_bundle(lived(days=7, start=spring)[0], site={"timezone": "Europe/Berlin"})
    diary = {day.date.day: day.slots for day in bundle.spec("care", CareSpec).diary}
    assert diary[29][24:36] == "?" * 12
    assert [round(diary[day].index("o") / 12 - 0.6) for day in (28, 30)] == [9, 10]


def test_a_slow_change_is_told_and_noise_is_not():
    def habits(visits, meals):
        return [Habits(night_visits=each, meals=meals + day % 2) for day, each in enumerate(visits)]

    assert slow_changes(habits([0, 2, 1] * 20, 3)) == ()
    assert slow_changes(habits([0, 2, 1] * 14, 3) + habits([2, 4] * 7, 1)) == (
        "More visits to the bathroom at night: 3.0 a night in the last two weeks, and 1.0 a night before.",
        "Less cooking: 1.5 meals a day in the last two weeks, and 3.5 meals a day before.",
    )


def test_less_cooking_reaches_the_result_and_raises_no_alert(bundle):
    history = lived(days=22, seed=2)[0]
    for day in range(6, 22):
        history = without(history, START + day * DAY + 17 * HOUR, START + (day + 1) * DAY, "kitchen/motion")
    out = Engine(bundle).feed(history.readings)
    assert [change.partition(":")[0] for change in out.results[-1].changes] == ["Less cooking"]
    assert [concern.message for concern in out.concerns if concern.active] == []


def test_any_batching_gives_the_same_alerts(bundle, days):
    readings = unheard(without(days, START + 27 * HOUR, START + 42 * HOUR), START + 9 * HOUR, START + 10 * HOUR)
    readings = readings.between(START, START + 2 * DAY).readings
    whole = run_in_pieces(bundle, readings)
    assert any(active for key, _, active in whole[1] if key == "care/not_up")
    assert run_in_pieces(bundle, readings, range(len(readings))) == whole


def test_a_restart_keeps_the_diary_and_an_absence_that_is_older_than_the_lookback(bundle, days):
    left = START + DAY + 10 * HOUR
    engine = Engine(bundle)
    engine.feed(days.between(START, left).readings, left + 3 * DAY)
    again = restarted(engine, bundle)
    results = [each.feed(NO_READINGS, left + 3 * DAY + HOUR).results for each in (engine, again)]
    assert results[0] == results[1]
    assert results[1][-1].presence == "away"
    assert again.tasks["care"].past_days(30) == engine.tasks["care"].past_days(30)
    assert len(again.tasks["care"].past_days(30)) == 14


def test_a_restart_adds_no_second_alert_to_a_late_morning(bundle, days):
    engine = Engine(bundle)
    engine.feed(days.between(START, START + 27 * HOUR).readings, START + 42 * HOUR)
    concerns = restarted(engine, bundle).feed(NO_READINGS, START + 43 * HOUR).concerns
    assert [concern.key for concern in concerns if concern.active] == []


def test_warming_over_saved_time_changes_nothing(bundle, days):
    saved_at, end = START + DAY + 13 * HOUR, START + 2 * DAY
    engine = Engine(bundle)
    engine.feed(days.between(START, saved_at).readings, saved_at)
    warmed = restarted(engine, bundle).feed(days.between(saved_at - 20 * HOUR, end).readings, end).results
    assert warmed[-100:] == engine.feed(days.between(saved_at + 1, end).readings, end).results[-100:]


def test_a_gateway_that_was_off_does_not_take_that_for_stillness(bundle, days):
    engine = Engine(bundle)
    engine.feed(days.between(START, START + 18 * HOUR + 30 * MINUTE).readings)
    again, back = restarted(engine, bundle), START + 2 * DAY + 12 * HOUR
    outputs = [again.feed(NO_READINGS, now) for now in (back, back + HOUR)]
    assert not any(concern.active for out in outputs for concern in out.concerns)
    assert outputs[-1].results[-1].presence == "unknown"
    assert again.tasks["care"].past_days(1)[0].slots == "?" * SLOTS


def test_a_jump_of_ten_years_is_bounded_and_keeps_the_diary(bundle, days):
    engine = Engine(bundle)
    engine.feed(days.between(START, START + 20 * HOUR).readings)
    out = engine.feed(NO_READINGS, START + 3650 * DAY)
    assert [result.time for result in out.results] == [to_datetime(START + 3650 * DAY)]
    assert len(engine.tasks["care"].resident.routine.lived_in) == 11
