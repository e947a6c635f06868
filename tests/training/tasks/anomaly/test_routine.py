import numpy as np
import pytest

from edge_runtime.data.history import History
from edge_runtime.data.readings import Readings
from edge_runtime.data.sensors import Sensor
from edge_runtime.times import DAY, HOUR, MINUTE, SECOND
from tests.training.tasks.anomaly.simulated import at, normal, run, trained

SENSORS = (
    *(Sensor(name=name, kind="state") for name in ("bedroom", "kitchen", "living", "door", "leak")),
    Sensor(name="bell", kind="event"),
    Sensor(name="boiler", kind="category", categories=("idle", "heating", "lockout")),
)
BEDROOM, KITCHEN, LIVING, DOOR, LEAK, BELL, BOILER = range(len(SENSORS))
STEP = 2 * MINUTE


def hour(day, hours):
    return at(0) + day * DAY + round(hours * HOUR)


def pulse(sensor, instant, lasting=20 * SECOND):
    return [(instant, sensor, 1), (instant + lasting, sensor, 0)]


def days_at_home(days, seed):
    """The resident gets up at 7, is out from 13 to between 15 and 20, and goes to bed at 23."""
    rng, events = np.random.default_rng(seed), [(at(0), sensor, 0) for sensor in range(len(SENSORS)) if sensor != BELL]
    for day in range(days):
        leaves, returns = rng.normal(13, 0.3), rng.uniform(15, 20)
        for hours in [*np.arange(rng.normal(7, 0.2), leaves - 0.1, 0.12), *np.arange(returns + 0.05, 22.9, 0.12)]:
            events += pulse(rng.choice([KITCHEN, LIVING]), hour(day, hours))
        for sensor, hours in [(DOOR, leaves), (DOOR, returns), (BEDROOM, 23.1), (BEDROOM, rng.normal(6.7, 0.1))]:
            events += pulse(sensor, hour(day, hours))
        events += [(hour(day, rng.normal(11, 0.5)), BELL, 1), *pulse(BOILER, hour(day, 6), HOUR)]
    return [*events, (hour(days, 0), LEAK, 0)]


def history_of(events):
    return History(SENSORS, Readings.of(*zip(*events, strict=True)).in_time_order())


@pytest.fixture(scope="module")
def bundle():
    return trained(history_of(days_at_home(13, seed=0)), step=STEP)


@pytest.fixture
def later():
    return days_at_home(4, seed=1)


def test_ordinary_days_with_long_outings_raise_nothing(bundle, later):
    assert run(bundle, history_of(later)).messages == []


def test_a_door_at_an_odd_hour(bundle, later):
    (past,) = run(bundle, history_of(later + pulse(DOOR, hour(1, 3.01)))).alerts
    assert past.alert.message == "door was active at 03:02, an unusual hour for it. It began at 03:02 on 6 Jan."
    assert (past.alert.seen, past.alert.expected) == ({"door": 1}, {"door": 0}) and past.cleared < hour(1, 5)


def test_no_movement_all_morning(bundle, later):
    events = [each for each in later if not hour(2, 0) < each[0] < hour(2, 21) or each[1] == BOILER]
    (past,) = run(bundle, history_of(events)).alerts
    assert past.alert.message.startswith("There has been no activity anywhere for")
    assert hour(2, 8) < past.opened < hour(2, 12) and hour(2, 21) < past.cleared


def test_a_long_silence_does_not_hide_a_door_in_the_night(bundle, later):
    events = [each for each in later if each[0] < hour(1, 0)] + pulse(DOOR, hour(2, 3)) + [(hour(2, 6), LEAK, 0)]
    assert [past.alert.key for past in run(bundle, history_of(events)).alerts] == [
        "anomaly/site/quiet",
        "anomaly/site/door",
    ]


def test_a_dead_sensor_is_one_alert(bundle, later):
    events = [each for each in later if each[1] != KITCHEN or each[0] < hour(1, 0)]
    (past,) = run(bundle, history_of(events)).alerts
    assert past.alert.message.startswith("kitchen has stayed still through")


def test_a_door_left_open(bundle, later):
    (past,) = run(bundle, history_of(later + pulse(DOOR, hour(1, 20.5), 2 * HOUR))).alerts
    assert past.alert.message.startswith("door has been open for") and past.opened < hour(1, 21.2)


@pytest.mark.parametrize(
    ("sensor", "value", "message"),
    [(LEAK, 1, "leak is wet, and is usually dry."), (BOILER, 2, "boiler is lockout, and is usually idle.")],
)
def test_a_value_never_seen_before_alerts_at_once(bundle, later, sensor, value, message):
    seen = run(bundle, history_of([*later, (hour(3, 10), sensor, value)]))
    assert (seen.alerts[0].opened, seen.messages[0]) == (hour(3, 10), f"{message} It began at 10:00 on 8 Jan.")


def test_a_sensor_that_comes_back_at_night_has_done_nothing(bundle, later):
    assert not run(bundle, history_of([*later, (hour(1, 2), DOOR, np.nan), (hour(1, 3), DOOR, 0)])).alerts


def test_a_taught_odd_hour_is_excused_and_another_is_not(bundle, later):
    history = history_of(later + pulse(DOOR, hour(1, 4)) + pulse(DOOR, hour(2, 4.3)) + pulse(DOOR, hour(3, 1.5)))
    example = normal(history, (DAY + 4 * HOUR) // STEP, (DAY + 5 * HOUR) // STEP, STEP)
    assert len(run(bundle, history).alerts) == 3
    assert [past.opened for past in run(bundle, history, [example]).alerts] == [hour(1, 4), hour(3, 1.5)]


def test_holes_in_the_recording_do_not_excuse_a_still_morning(later):
    holes = [(hour(day, 9), hour(day + 2, 8)) for day in (3, 10, 15)]
    recorded = [each for each in days_at_home(21, seed=0) if not any(a < each[0] < b for a, b in holes)]
    events = [each for each in later if not hour(2, 0) < each[0] < hour(2, 21) or each[1] == BOILER]
    (past,) = run(trained(history_of(recorded), step=STEP), history_of(events)).alerts
    assert past.opened < hour(2, 13)
