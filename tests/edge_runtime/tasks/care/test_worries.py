import numpy as np
import pytest
from msgspec.structs import replace

from edge_runtime.bundle.alert_settings import AlertSettings
from edge_runtime.bundle.bundle import Bundle
from edge_runtime.data.history import History
from edge_runtime.data.readings import Readings
from edge_runtime.data.sensors import Sensor
from edge_runtime.times import DAY, HOUR, MINUTE, NEVER, SECOND
from tests.support.flat import with_sensor
from tests.support.resident import (
    FALL,
    START,
    alerts_of,
    care_bundle,
    fallen,
    lived,
    pulse,
    unheard,
    with_events,
    without,
)

DOOR = "hall/door"
NIGHT = START + DAY + 2 * HOUR


def gone_out(days, start, end):
    steps = [*pulse(start - 10 * SECOND, "hall/motion"), *pulse(start, DOOR), *pulse(start + 9 * SECOND, "hall/motion")]
    back = [*pulse(end, DOOR), *pulse(end + 10 * SECOND, "hall/motion"), *pulse(end + 30 * SECOND, "bedroom/motion")]
    return with_events(without(days, start - MINUTE, end + MINUTE), steps + back)


def care_alerts(bundle, history, until=None):
    return [past for past in alerts_of(bundle, history, until) if past.alert.source == "care"]


def test_ordinary_days_and_a_holiday_raise_nothing(bundle, days):
    assert alerts_of(bundle, days) == []
    assert alerts_of(bundle, gone_out(days, START + 14 * HOUR, START + 3 * DAY + 18 * HOUR)) == []


def test_a_fall_is_told_within_the_hour_with_where_and_when_and_ends_with_a_movement(bundle, days):
    (past,) = alerts_of(bundle, fallen(days))
    assert (past.alert.key, past.alert.severity) == ("care/still", "critical")
    assert past.alert.message.startswith("No movement since 13:28 in the bathroom; up to ")
    assert FALL + 30 * MINUTE < past.opened < FALL + HOUR
    assert FALL + 5 * HOUR < past.cleared < FALL + 5 * HOUR + 10 * MINUTE


def test_time_neither_clears_a_fall_nor_adds_an_alert_to_it(bundle, days):
    (past,) = alerts_of(bundle, fallen(days).between(START, FALL + HOUR), FALL + 4 * DAY)
    assert past.cleared == NEVER


def test_a_curtain_in_another_room_does_not_hide_a_fall(bundle, days):
    stirs = [row for n in range(1, 12) for row in pulse(FALL + n * 25 * MINUTE, "living/motion")]
    (past,) = alerts_of(bundle, with_events(fallen(days), stirs))
    assert past.opened < FALL + HOUR
    assert past.cleared > FALL + 4 * HOUR


@pytest.mark.parametrize("kind", ["still", "not_up", "night_exit"])
def test_trouble_that_comes_again_and_again_is_never_learned_as_usual(bundle, kind):
    history = lived(days=13, seed=3)[0]
    for later in range(0, 12 * DAY, 2 * DAY):
        if kind == "still":
            history = fallen(history, at=FALL + later)
        elif kind == "not_up":
            history = without(history, NIGHT + later + HOUR, NIGHT + later + 16 * HOUR)
        else:
            history = gone_out(history, NIGHT + later, NIGHT + later + 3 * HOUR)
    alerts = alerts_of(bundle, history)
    assert [past.alert.key for past in alerts] == [f"care/{kind}"] * 6
    assert np.ptp([past.opened % DAY for past in alerts]) < 30 * MINUTE


def test_a_long_nap_alerts_once_or_twice_and_is_then_usual(bundle):
    history = lived(days=8, seed=3)[0]
    for later in range(0, 8 * DAY, DAY):
        start = START + later + 19 * HOUR + 30 * MINUTE
        end = start + 200 * MINUTE
        steps = [*pulse(start, "living/motion"), *pulse(end, "living/motion"), *pulse(end + MINUTE, "bedroom/motion")]
        history = with_events(without(history, start, end), steps)
    assert 1 <= len(alerts_of(bundle, history)) <= 3


def test_a_morning_on_which_nobody_gets_up_is_one_alert(bundle, days):
    (past,) = alerts_of(bundle, without(days, NIGHT + HOUR, NIGHT + 16 * HOUR))
    assert (past.alert.key, past.alert.severity) == ("care/not_up", "critical")
    assert " is usual. The last movement was at 0" in past.alert.message
    assert NIGHT + 5 * HOUR < past.opened < NIGHT + 7 * HOUR
    assert NIGHT + 16 * HOUR < past.cleared < NIGHT + 17 * HOUR


def test_a_visit_to_the_bathroom_is_not_getting_up_and_stirring_in_bed_buys_time(bundle, days):
    visit = [*pulse(NIGHT + 4 * HOUR, "bedroom/motion"), *pulse(NIGHT + 4 * HOUR + 20 * SECOND, "bathroom/motion")]
    stirs = [row for n in range(72) for row in pulse(NIGHT + 4 * HOUR + (1 + 10 * n) * MINUTE, "bedroom/motion")]
    (past,) = alerts_of(bundle, with_events(without(days, NIGHT + HOUR, NIGHT + 16 * HOUR), visit + stirs))
    assert (past.alert.key, past.alert.severity) == ("care/not_up", "warning")
    assert NIGHT + 7 * HOUR < past.opened < NIGHT + 9 * HOUR


def test_an_outing_in_the_night_is_not_getting_up(bundle, days):
    history = without(gone_out(days, NIGHT + HOUR, NIGHT + 2 * HOUR), NIGHT + 3 * HOUR, NIGHT + 16 * HOUR)
    assert [past.alert.key for past in alerts_of(bundle, history)] == ["care/night_exit", "care/not_up"]


def test_a_late_morning_hides_no_fall_on_the_way_to_the_bathroom(bundle, days):
    late = without(days, NIGHT + HOUR, NIGHT + 16 * HOUR)
    rose = NIGHT + 8 * HOUR
    steps = [*pulse(rose, "bedroom/motion"), *pulse(rose + MINUTE, "bathroom/motion")]
    assert [past.alert.key for past in alerts_of(bundle, with_events(late, steps))] == ["care/not_up", "care/still"]


def test_going_out_at_night_is_told_at_once_and_looking_out_is_not(bundle, days):
    (past,) = alerts_of(bundle, gone_out(days, NIGHT, NIGHT + HOUR))
    assert past.alert.message == "Went out of the front door at 02:00, in the night, and has not come back."
    assert past.opened <= NIGHT + 11 * MINUTE
    assert NIGHT + HOUR < past.cleared < NIGHT + HOUR + MINUTE
    assert alerts_of(bundle, gone_out(days, NIGHT, NIGHT + 2 * MINUTE)) == []


def test_a_habit_of_going_out_at_night_is_learned(days):
    history = lived(days=10, start=START - 10 * DAY)[0]
    for back in (3, 6):
        history = gone_out(history, NIGHT - back * DAY, NIGHT - back * DAY + HOUR)
    assert alerts_of(care_bundle(history), gone_out(days, NIGHT, NIGHT + HOUR)) == []


def test_being_up_for_most_of_the_night_is_told(bundle, days):
    rooms = ("bedroom", "hall", "kitchen", "living", "hall")
    pacing = [row for n in range(300) for row in pulse(START + DAY + n * MINUTE, f"{rooms[n % 5]}/motion")]
    (past,) = alerts_of(bundle, with_events(days, pacing + pulse(START + DAY + 300 * MINUTE, "bedroom/motion")))
    assert past.alert.key == "care/up_at_night"
    assert START + DAY + 3 * HOUR <= past.opened < past.cleared < START + DAY + 9 * HOUR


def test_a_door_left_open_is_told_until_it_is_shut(bundle, days):
    opened = START + 19 * HOUR + 30 * MINUTE
    (past,) = alerts_of(bundle, with_events(days, pulse(opened, DOOR, seconds=7200)))
    assert past.alert.message.startswith("The front door has been open since 19:30")
    assert (past.alert.sensors, past.cleared) == ((DOOR,), opened + 2 * HOUR)


def test_a_cut_link_is_no_stillness_and_no_late_morning(bundle, days):
    assert care_alerts(bundle, unheard(fallen(days), FALL + MINUTE, FALL + 5 * HOUR)) == []
    assert care_alerts(bundle, unheard(days, NIGHT, NIGHT + 8 * HOUR)) == []


def test_a_fall_is_still_told_across_a_gap_and_says_what_is_not_known(bundle, days):
    (short,) = care_alerts(bundle, unheard(fallen(days), FALL + MINUTE, FALL + 6 * MINUTE))
    assert FALL + 50 * MINUTE <= short.opened < FALL + 65 * MINUTE
    (long,) = care_alerts(bundle, unheard(fallen(days), FALL + MINUTE, FALL + HOUR))
    assert (long.alert.severity, long.opened >= FALL + 4 * HOUR) == ("warning", True)
    assert "could not hear the sensors for a while before 14:28" in long.alert.message


def test_a_hole_shows_where_a_thermometer_stops_too_and_a_dead_thermometer_hides_no_fall(days):
    def with_thermometer(history, until=NEVER):
        time = np.arange(history.start, min(until, history.end), 5 * MINUTE)
        return with_sensor(history, Sensor(name="hall/temperature", period=300, max_age=1000), time, time % 7)

    bundle = care_bundle(with_thermometer(lived(days=10, start=START - 10 * DAY)[0]))
    assert care_alerts(bundle, without(with_thermometer(fallen(days)), FALL + MINUTE, FALL + 5 * HOUR)) == []
    assert len(care_alerts(bundle, with_thermometer(fallen(days), until=START + HOUR))) == 1


def test_stillness_beside_a_missing_sensor_says_so(bundle, days):
    missing = Readings.of([FALL - 10 * MINUTE], [0], [np.nan])
    history = fallen(days)
    (past,) = care_alerts(bundle, History(days.sensors, Readings.joined([history.readings, missing]).in_time_order()))
    assert past.alert.message.endswith("But hall/door seems not to be working, so they may be out of sight.")
    assert past.alert.severity == "warning"


def test_a_flat_battery_is_said_to_be_that(bundle, days):
    history = without(days, START, START + 3 * DAY, "bathroom/motion")
    (past,) = alerts_of(bundle, history)
    assert (past.alert.key, past.opened) == ("care/dead_sensor/bathroom/motion", START + 2 * DAY + 12 * HOUR)
    assert START + 3 * DAY < past.cleared < START + 3 * DAY + 8 * HOUR


def test_a_smaller_budget_waits_longer(bundle, days):
    history = without(days, NIGHT + HOUR, NIGHT + 16 * HOUR)
    strict = Bundle(replace(bundle.manifest, alerts=AlertSettings(false_alarms_per_week=0.05)))
    assert alerts_of(strict, history)[0].opened > alerts_of(bundle, history)[0].opened + HOUR


@pytest.mark.parametrize(("kinds", "count"), [(["not_up"], 0), (["still"], 1)])
def test_only_the_chosen_kinds_alert(days, kinds, count):
    bundle = care_bundle(lived(days=5, start=START - 5 * DAY)[0], care={"alerts": kinds})
    assert len(alerts_of(bundle, fallen(days))) == count


def test_a_watch_only_sensor_still_shows_the_resident_and_has_no_alert_of_its_own(bundle, days):
    sensors = tuple(replace(each, watch_only=True) for each in bundle.manifest.sensors)
    amended = Bundle(replace(bundle.manifest, sensors=sensors))
    assert alerts_of(amended, without(days, START, START + 3 * DAY, "bathroom/motion")) == []
    assert [past.alert.key for past in alerts_of(amended, fallen(days))] == ["care/still"]
