"""One alert for one cause, and an alert of its own for any other."""

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge_runtime.alerts.policy import AlertPolicy
from edge_runtime.alerts.state import PolicyState
from edge_runtime.bundle.bundle import Bundle
from edge_runtime.data.readings import Readings
from edge_runtime.data.sensors import Sensor
from edge_runtime.engine.engine import Engine
from edge_runtime.tasks.results import ACCEPTED, Concern
from edge_runtime.times import DAY, HOUR, MINUTE, to_instant
from tests.support.sites import recording_bundle

END = 30 * DAY


def found(key, hour, *sensors, **more):
    """By default it is about the sensor that its key ends with."""
    source = key.partition("/")[0]
    given = {"message": f"{key}.", "severity": "critical" if source == "limit" else "warning"}
    given |= {"strength": 1.2} if source in ("anomaly", "faults") else {}
    sensors = sensors or (key.rpartition("/")[2],)
    return Concern(key=key, time=round(hour * HOUR), active=True, sensors=sensors, clear_after=HOUR, **given | more)


def over(key, hour, **more):
    return Concern(key=key, time=round(hour * HOUR), active=False, **more)


def news(changes):
    told = [change.alert for change in changes if change.is_news]
    return [(each.state, to_instant(each.time) / HOUR, each.severity, each.source) for each in told]


def with_one_alert(concern):
    policy = AlertPolicy("m")
    return policy, policy.feed([concern], concern.time + MINUTE)[0].alert.id


FREEZER = [
    found("anomaly/freezer", 1, expected={"freezer": -18}),
    found("forecast/freezer", 2, expected={"freezer": -11}),
    found("limit/freezer", 3, seen={"freezer": -11.9}),
    found("faults/freezer", 4),
]


def test_a_freezer_is_one_alert_that_is_told_again_only_when_it_grows():
    policy = AlertPolicy("m")
    assert news(policy.feed(FREEZER, 5 * HOUR)) == [("open", 1, "warning", "anomaly"), ("open", 3, "critical", "limit")]
    (alert,) = policy.open_alerts
    assert set(alert.sources) == {"anomaly", "forecast", "limit", "faults"}
    assert alert.message == "limit/freezer. About -18 was expected. It began at 01:00 on 1 Jan."
    assert (alert.seen, alert.expected) == ({"freezer": -11.9}, {"freezer": -18})


def test_it_lasts_as_long_as_any_of_its_conditions_and_its_clearing_says_all_that_it_was():
    policy = AlertPolicy("m")
    policy.feed(FREEZER, 5 * HOUR)
    assert news(policy.feed([over(each.key, 6) for each in FREEZER[1:]], 8 * HOUR)) == []
    assert [(each.severity, each.sources) for each in policy.open_alerts] == [("warning", ("anomaly",))]
    assert news(policy.feed([found("limit/freezer", 9)], 10 * HOUR)) == [("open", 9, "critical", "limit")]
    ending = policy.feed([over("limit/freezer", 11), over("anomaly/freezer", 13)], END)
    assert news(ending) == [("cleared", 14, "critical", "limit")]
    assert len(ending[-1].alert.sources) == 4


@pytest.mark.parametrize("put_aside", ["open", "acknowledged", "snoozed", "settled"])
@pytest.mark.parametrize(
    "other",
    [
        found("anomaly/freezer", 30),
        found("limit/freezer", 30),
        found("anomaly/site", 30, "hall", "bed", "bath"),
        found("faults/hall/invalid", 30, "hall", strength=0),
        found("rule/hall", 30),
        found("silent/hall", 30, outage=(0, 1)),
    ],
    ids=lambda concern: concern.key,
)
def test_another_cause_gets_its_own_alert_at_once(put_aside, other):
    policy, first = with_one_alert(found("faults/hall", 0 if put_aside == "settled" else 20))
    if put_aside == "acknowledged":
        policy.acknowledge(first)
    if put_aside == "snoozed":
        policy.snooze(first, END)
    (opened,) = (change.alert for change in policy.feed([other], 31 * HOUR) if change.is_news)
    assert (opened.key, to_instant(opened.time), opened.acknowledged) == (other.key, other.time, False)
    assert opened.id != first


def test_each_crossed_limit_of_one_shared_change_is_told():
    policy, _ = with_one_alert(found("anomaly/site", 0, "hall", "bed"))
    assert len(news(policy.feed([found("limit/hall", 1), found("limit/bed", 2)], END))) == 2


def test_a_snooze_covers_its_sensors_in_any_task_but_not_its_key_on_others():
    policy, first = with_one_alert(found("anomaly/site", 0, "hall", "bed"))
    policy.snooze(first, END)
    later = [over("anomaly/site", 1), found("faults/hall", 3), found("anomaly/site", 5, "cellar", "attic")]
    assert [state for state, *_ in news(policy.feed(later, 6 * HOUR))] == ["cleared", "open"]
    assert [alert.sensors for alert in policy.open_alerts] == [("cellar", "attic")]
    assert [concern.key for concern in policy.held_back(6 * HOUR)] == ["faults/hall"]


def test_a_snoozed_alert_takes_in_a_second_opinion_and_wakes_for_a_limit():
    policy, first = with_one_alert(FREEZER[0])
    policy.snooze(first, END)
    assert news(policy.feed([found("faults/freezer", 2), over("anomaly/freezer", 2.5)], 4 * HOUR)) == []
    assert news(policy.feed([found("limit/freezer", 5)], 6 * HOUR)) == [("open", 5, "critical", "limit")]


def test_a_dead_boiler_keeps_its_words_when_two_rooms_seem_faulty():
    policy, _ = with_one_alert(found("anomaly/site", 0, "hall", "bed", shared=True, message="All have cooled."))
    policy.feed([found(f"faults/{room}", 3, diagnosis="has become noisy") for room in ("hall", "bed")], 4 * HOUR)
    assert [alert.message for alert in policy.open_alerts] == ["All have cooled."]


def test_a_lone_sensor_that_is_stuck_is_said_to_be():
    policy, _ = with_one_alert(found("anomaly/hall", 0, message="It is odd."))
    policy.feed([found("faults/hall", 3, diagnosis="may be stuck")], 4 * HOUR)
    assert [alert.message for alert in policy.open_alerts] == ["It is odd. The sensor itself may be stuck."]


def test_a_change_settles_after_a_day_and_stays_open_with_no_reminder():
    policy, first = with_one_alert(found("anomaly/hall", 0))
    policy.snooze(first, 2 * DAY)
    assert news(policy.feed([], END)) == []
    (alert,) = policy.open_alerts
    assert (to_instant(alert.settled), alert.snoozed_until) == (DAY, None)


@pytest.mark.parametrize(
    "concern", [found("anomaly/hall", 0, severity="critical"), found("limit/hall", 0), found("rule/hall", 0)]
)
def test_what_is_critical_or_was_asked_for_never_settles(concern):
    policy, _ = with_one_alert(concern)
    policy.feed([], END)
    assert [alert.settled for alert in policy.open_alerts] == [None]


def test_a_settled_change_masks_nothing():
    policy, first = with_one_alert(found("anomaly/hall", 0))
    assert news(policy.feed([found("anomaly/hall", 30, strength=1.3)], 31 * HOUR)) == []
    (change,) = policy.feed([found("anomaly/hall", 40, strength=2.5)], 41 * HOUR)
    assert (change.is_news, change.alert.id, change.alert.settled) == (True, first, None)
    policy.feed([found("limit/hall", 100)], END)
    assert len(policy.open_alerts) == 2


def test_what_a_person_dismisses_clears_at_once_and_says_so():
    policy, _ = with_one_alert(found("anomaly/hall", 0))
    (change,) = policy.feed([over("anomaly/hall", 2, dismissed=ACCEPTED)], 2 * HOUR)
    assert (change.alert.state, change.alert.accepted) == ("cleared", True)
    assert change.alert.message == "Accepted: anomaly/hall."


def test_a_limit_s_words_follow_the_reading_in_local_time():
    manifest = recording_bundle(Sensor(name="freezer", unit="°C", high=-12)).manifest
    bundle = Bundle(msgspec.structs.replace(manifest, timezone="Asia/Tokyo"))
    engine, policy, said = Engine(bundle), AlertPolicy.of(bundle), []
    for minute, value in enumerate([-18, -11.9, -8.4, -13]):
        out = engine.feed(Readings.of([minute * MINUTE], [0], [value]))
        said += [(change.is_news, change.alert.message) for change in policy.feed(out.concerns, out.now)]
    assert said == [
        (True, "freezer is above -12 °C, at -11.9 °C. It began at 09:01 on 1 Jan."),
        (False, "freezer is above -12 °C, at -8.4 °C. It began at 09:01 on 1 Jan."),
        (False, "freezer is no longer above -12 °C, at -13 °C. It began at 09:01 on 1 Jan."),
    ]


KEYS = [f"{source}/{sensor}" for source in ("anomaly", "faults", "forecast", "limit") for sensor in "ab"]
STEPS = st.tuples(st.integers(1, 20), st.sampled_from(KEYS), st.sampled_from([0, 0, 1.1, 1.5, 3]), st.booleans())


@settings(max_examples=100)
@given(st.lists(STEPS, max_size=40))
def test_incidents_depend_neither_on_batching_nor_on_restarts(rows):
    def policy_with(state=None):
        policy = AlertPolicy("m", state and msgspec.json.decode(msgspec.json.encode(state), type=PolicyState))
        policy.budget.set(1.0, None)
        return policy

    hour, concerns, cut, changes = 0, [], policy_with(), []
    for wait, key, strength, restarts in rows:
        hour += wait
        more = {"strength": strength} if key.startswith(("anomaly", "faults")) else {}
        more |= {"open_after": 5 * HOUR} if key.startswith("faults") else {}
        concerns.append(found(key, hour, **more) if strength else over(key, hour))
        changes += cut.feed(concerns[-1:], hour * HOUR + MINUTE)
        cut = policy_with(cut.state) if restarts else cut
    whole = policy_with()
    assert sorted(news(changes + cut.feed([], 3 * END))) == sorted(news(whole.feed(concerns, 3 * END)))
    assert cut.open_alerts == whole.open_alerts
