import pytest

from edge_runtime.data.history import History
from edge_runtime.data.readings import NO_READINGS
from edge_runtime.data.sensors import Sensor
from edge_runtime.engine.engine import Engine
from edge_runtime.errors import KithError
from edge_runtime.times import DAY, HOUR, MINUTE, NEVER, SECOND
from tests.support.resident import SENSORS, START, alerts_of, pulse, unheard, with_events
from tests.support.streams import run_in_pieces
from training.config.site import Site
from training.core.job import Job

OTHERS = (
    Sensor(name="freezer", unit="°C"),
    Sensor(name="bell", kind="event"),
    Sensor(name="alarm", kind="category", categories=("Armed", "Off")),
    Sensor(name="bathroom/heater", kind="state", place="bathroom"),
)
HOME = with_events(History((*SENSORS, *OTHERS), NO_READINGS), pulse(START, "bedroom/motion"))


def at(hour, minute=0):
    return START + hour * HOUR + minute * MINUTE


def bundle_with(timezone="UTC", **rule):
    site = Site.from_table({"site": {"timezone": timezone}, "alerts": {"rules": [{"name": "mine", **rule}]}})
    return Job(site, HOME, 60.0).bundle({})


def raised(rows, gap=None, **rule):
    history = with_events(HOME, rows)
    bundle = bundle_with(**rule)
    assert run_in_pieces(bundle, history.readings, range(len(rows))) == run_in_pieces(bundle, history.readings)
    assert Engine(bundle).watches("rule/mine")
    alerts = alerts_of(bundle, unheard(history, *gap) if gap else history, START + DAY)
    return [(past.opened, past.cleared, past.alert.message) for past in alerts if past.alert.source == "rule"]


def test_no_motion_by_nine():
    rule = {"quiet_between": ["05:00", "09:00"]}
    heater = pulse(at(6), "bathroom/heater")
    assert raised(heater + pulse(at(11), "kitchen/motion"), **rule) == [
        (at(9), at(11, 1), "mine: no movement in the home between 05:00 and 09:00.")
    ]
    assert raised(pulse(at(8), "kitchen/motion"), **rule) == []
    assert raised(pulse(at(8), "kitchen/motion"), place="Bathroom", **rule)[0][:2] == (at(9), NEVER)


def test_hours_that_were_not_heard_are_not_quiet():
    rows = pulse(at(11), "kitchen/motion")
    assert raised(rows, gap=(at(6), at(7)), quiet_between=["05:00", "09:00"]) == []
    assert len(raised(rows, gap=(at(6), at(6, 2)), quiet_between=["05:00", "09:00"])) == 1
    assert raised(rows, quiet_between=["23:00", "09:00"]) == []  # it was not listening at 23:00


def test_the_front_door_at_night_by_the_local_clock():
    rows = [row for hour in (3, 4, 21, 22) for row in pulse(at(hour, 30), "hall/door")]
    found = raised(rows, sensor="hall/door", between=["23:00", "05:00"], timezone="Europe/Berlin")
    assert [opened for opened, *_ in found] == [at(3, 30), at(22, 30)]
    assert found[0][1:] == (at(3, 31) + 6 * SECOND, "mine: hall/door is open at 04:30.")


def test_a_door_that_is_open_when_the_hours_begin_counts_from_then():
    assert raised([(at(22), "hall/door", 1)], sensor="hall/door", between=["23:00", "05:00"])[0][0] == at(23)


def test_the_bathroom_for_over_45_minutes():
    def stay(start, minutes):
        return [*pulse(start, "bathroom/motion"), *pulse(start + minutes * MINUTE, "hall/motion")]

    late_off = pulse(at(12) - MINUTE, "hall/motion", seconds=90)
    assert raised(stay(at(7), 40) + late_off + stay(at(12), 60), place="bathroom", lasting="45m") == [
        (at(12, 45), at(13, 1), "mine: someone has been in the bathroom since 12:00.")
    ]


@pytest.mark.parametrize(
    ("rule", "rows", "opened"),
    [
        ({"sensor": "freezer", "above": -10, "lasting": "30m"}, [(1, -5), (2, -18)], at(1, 30)),
        ({"sensor": "alarm", "equals": "off"}, [(1, 0), (2, 1)], at(2)),
        ({"sensor": "hall/door", "equals": False}, [(1, 1), (2, 0)], at(2)),
        ({"sensor": "bell", "between": ["02:00", "03:00"]}, [(1, 1), (2, 1)], at(2)),
    ],
)
def test_each_kind_of_sensor(rule, rows, opened):
    assert [each[0] for each in raised([(at(hour), rule["sensor"], value) for hour, value in rows], **rule)] == [opened]


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({}, "needs a `task`, a `sensor`, a `place` or `quiet_between`"),
        ({"place": "attic"}, "sensor in the place 'attic'"),
        ({"sensor": "freezer"}, "needs `above` or `below`"),
        ({"sensor": "alarm", "equals": "on"}, "out of Armed, Off"),
        ({"sensor": "hall/door", "equals": "ajar"}, 'takes `equals = "on"`'),
        ({"sensor": "bell", "lasting": "1m"}, "takes only `between`"),
        ({"sensor": "bell", "place": "hall"}, "not both"),
        ({"quiet_between": ["5", "nine"]}, "`quiet_between` takes two times"),
        ({"quiet_between": ["05:00", "09:00"], "lasting": "1h"}, "the whole condition"),
        ({"task": "activity", "equals": "away", "place": "hall"}, "leave `task` out"),
    ],
)
def test_mistakes_are_named(rule, message):
    with pytest.raises(KithError, match=message):
        Engine(bundle_with(**rule))
