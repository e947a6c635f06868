import pytest

from edge_runtime.data.readings import BACKLOG, REPORTED, RETAINED
from edge_runtime.payloads.decoder import PayloadError
from tests.support.wire import Wire, sensor

EPOCH = 1773140400


def timed(kind="measurement", **more):
    return Wire(sensor("a", "x", kind, field="v", time="t", **more))


@pytest.mark.parametrize(
    ("given", "seconds"),
    [
        *[((EPOCH - 2) * 10**digits, -2) for digits in (0, 3, 6, 9)],
        (str(EPOCH - 2), -2),
        ("2026-03-10T11:59:58.500000000+01:00", -1.5),
        ("2026-03-10T10:59:58", 0),
        ("1970-01-01T00:00:09Z", 0),
        (EPOCH + 3600, 0),
        *[(nonsense, 0) for nonsense in (86400, 1e300, True, [1], "soon", "nan")],
    ],
)
def test_a_reading_takes_its_own_time_only_if_that_is_plausible(given, seconds):
    assert timed().send("x", {"v": 1, "t": given}) == [("a", 1, seconds, REPORTED)]


def test_a_backlog_keeps_its_times_and_is_not_live_however_long_it_takes():
    wire = timed()
    flushed = [wire.send("x", {"v": 1, "t": EPOCH - 7200 + 5 * second}, at=second) for second in range(200)]
    assert flushed == [[("a", 1, -7200 + 5 * second, BACKLOG)] for second in range(200)]


def test_a_device_whose_clock_is_an_hour_behind_becomes_live():
    wire = timed()
    heard = [wire.send("x", {"v": 1, "t": EPOCH - 3600 + second}, at=second)[0][2:] for second in (0, 30, 60, 90)]
    assert heard == [(-3600, BACKLOG), (-3570, BACKLOG), (60, REPORTED), (90, REPORTED)]


def test_a_cache_that_is_replayed_again_and_again_never_becomes_live():
    wire = timed()
    assert {wire.send("x", {"v": 1, "t": EPOCH - 3600}, at=100 * turn)[0][3] for turn in range(5)} == {BACKLOG}


def test_motion_that_a_bridge_ends_by_its_own_timer_ends():
    wire = timed("state")
    wire.send("x", {"v": True, "t": EPOCH - 1})
    assert wire.send("x", {"v": False, "t": EPOCH - 1}, at=90) == [("a", 0, 90, REPORTED)]


def test_an_old_retained_value_sets_a_state_but_not_a_sensor_that_would_have_expired():
    old = {"v": 1, "t": EPOCH - 3600}
    assert timed("state").send("x", old, retained=True) == [("a", 1, 0, RETAINED)]
    assert timed(max_age=600).send("x", old, retained=True) == [("a", 1, -3600, BACKLOG)]


def test_a_reading_never_falls_behind_the_outage_that_it_ends():
    wire = timed(availability=("up",))
    wire.send("up", "offline")
    assert wire.send("x", {"v": 1, "t": EPOCH - 5}, at=1) == [("a", 1, 0, REPORTED)]


def home():
    signals = {"availability": ("bridge", "device")}
    kinds = {"door": "state", "heat": "measurement", "press": "event"}
    return Wire(*(sensor(name, "x", kind, field=name, **signals) for name, kind in kinds.items()))


@pytest.mark.parametrize(
    "word", ["offline", "Offline", "false", {"state": "offline"}, {"value": False, "status": "Dead"}]
)
def test_offline_makes_sensors_missing_and_online_brings_back_what_they_held(word):
    wire = home()
    wire.send("x", {"door": True, "heat": 20, "press": "single"})
    assert wire.values("bridge", word) == {"door": None, "heat": None, "press": None}
    assert wire.decoder.offline() == ["bridge"]
    assert wire.send("bridge", "online", at=9) == [
        ("door", 1, 9, RETAINED),
        ("heat", 20, 9, RETAINED),
        ("press", 0, 9, RETAINED),
    ]


def test_a_measurement_from_before_a_long_outage_stays_missing():
    wire = home()
    wire.send("x", {"door": True, "heat": 20})
    wire.send("bridge", "offline")
    assert "heat" not in wire.values("bridge", "online", at=3600)


def test_a_sensor_is_back_only_when_its_bridge_and_its_device_both_are():
    wire = home()
    wire.send("bridge", "offline", retained=True)
    wire.send("device", "offline", retained=True)
    assert wire.send("x", {"door": True}, retained=True) == []
    assert wire.send("bridge", "online") == []
    assert wire.values("device", "online")["door"] == 1


def test_a_new_bundle_knows_who_is_offline_and_what_they_held():
    old, new = home(), home()
    old.send("x", {"door": True})
    old.send("bridge", "offline")
    new.decoder.inherit(old.decoder)
    assert new.values("bridge", "online")["door"] == 1


def test_asleep_is_no_failure_and_nonsense_changes_nothing():
    wire = home()
    assert wire.send("device", {"value": True, "status": "Asleep"}) == []
    with pytest.raises(PayloadError, match="online or offline"):
        wire.send("device", "rebooting")
    assert wire.taken() == []
