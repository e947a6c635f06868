import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge_runtime.alerts.policy import AlertPolicy
from edge_runtime.alerts.state import PolicyState
from edge_runtime.data.readings import Readings
from edge_runtime.data.sensors import Sensor
from edge_runtime.engine.engine import Engine
from edge_runtime.errors import KithError
from edge_runtime.tasks.results import Concern
from edge_runtime.times import SECOND, to_instant
from tests.support.sites import recording_bundle
from tests.support.streams import run_in_pieces

END = 10_000 * SECOND


def concern(second, active, key="anomaly/site", **more):
    return Concern(
        key=key, time=second * SECOND, active=active, open_after=10 * SECOND, clear_after=30 * SECOND, **more
    )


def news(changes):
    return [(change.alert.state, to_instant(change.alert.time) // SECOND) for change in changes if change.is_news]


def opened(policy):
    return policy.feed([concern(0, True)], 20 * SECOND)[0].alert.id


def test_a_blip_opens_nothing():
    assert AlertPolicy("m").feed([concern(0, True), concern(9, False)], END) == []


def test_a_dip_does_not_split_an_episode():
    changes = AlertPolicy("m").feed([concern(0, True), concern(50, False), concern(70, True), concern(90, False)], END)
    assert news(changes) == [("open", 10), ("cleared", 120)]
    assert changes[0].alert.id == changes[1].alert.id
    assert (to_instant(changes[0].alert.start), changes[0].alert.model) == (0, "m")


def test_getting_worse_is_told_again_under_the_same_id():
    policy = AlertPolicy("m")
    alert_id = opened(policy)
    policy.acknowledge(alert_id)
    (change,) = policy.feed([concern(30, True, severity="critical", message="worse")], END)
    assert (change.is_news, change.alert.id, change.alert.message, change.alert.acknowledged) == (
        True,
        alert_id,
        "worse",
        False,
    )


def test_a_snooze_holds_back_new_episodes_until_it_expires():
    policy = AlertPolicy("m")
    policy.snooze(opened(policy), 1000 * SECOND)
    later = [concern(30, False), concern(200, True), concern(300, False), concern(900, True)]
    assert news(policy.feed(later, END)) == [("cleared", 60), ("open", 1000)]


def test_an_alert_that_outlasts_its_snooze_is_told_again():
    policy = AlertPolicy("m")
    policy.snooze(opened(policy), 1000 * SECOND)
    assert news(policy.feed([], END)) == [("open", 1000)]
    assert policy.open_alerts[0].snoozed_until is None


def test_maintenance_opens_only_what_outlasts_it():
    policy = AlertPolicy("m")
    policy.maintain(500 * SECOND)
    changes = policy.feed([concern(0, True), concern(100, False), concern(200, True, key="faults/t")], END)
    assert news(changes) == [("open", 500)]
    assert changes[0].alert.key == "faults/t"


def test_state_survives_as_json():
    policy = AlertPolicy("m")
    alert_id = opened(policy)
    policy.acknowledge(alert_id)
    restarted = AlertPolicy("n", msgspec.json.decode(msgspec.json.encode(policy.state), type=PolicyState))
    assert restarted.feed([concern(100, True)], 200 * SECOND) == []
    (cleared,) = restarted.feed([concern(300, False)], END)
    assert (cleared.alert.id, cleared.alert.acknowledged, cleared.alert.model) == (alert_id, True, "m")


def test_an_unknown_alert_is_refused():
    with pytest.raises(KithError, match="no alert 'x' is open"):
        AlertPolicy("m").acknowledge("x")


@settings(max_examples=200)
@given(st.lists(st.tuples(st.integers(0, 40), st.booleans(), st.sampled_from("ab"), st.booleans()), max_size=30))
def test_alerts_do_not_depend_on_batching(rows):
    seconds = np.cumsum([row[0] for row in rows]).tolist()
    concerns = [concern(second, active, key) for second, (_, active, key, _) in zip(seconds, rows, strict=True)]
    policy, waiting, changes = AlertPolicy("m"), [], []
    for each, row in zip(concerns, rows, strict=True):
        waiting.append(each)
        if row[3]:
            changes, waiting = changes + policy.feed(waiting, each.time), []
    changes += policy.feed(waiting, END)

    def told(found):
        return sorted((change.alert.key, change.alert.time, change.alert.state, change.alert.id) for change in found)

    assert told(changes) == told(AlertPolicy("m").feed(concerns, END))


def silences(sensors, rows):
    engine, policy, changes = Engine(recording_bundle(*sensors)), AlertPolicy("m"), []
    for second, sensor, value in sorted(rows):
        out = engine.feed(Readings.of([second * SECOND], [sensor], [value]))
        changes += policy.feed(out.concerns, out.now)
    return changes, policy


def test_a_bridge_outage_is_one_alert_and_a_later_failure_is_another():
    sensors = [Sensor(name=f"s{n}", period=10 * n, max_age=40 * n) for n in range(1, 7)]
    rows = [
        (second, n, 1.0)
        for n, sensor in enumerate(sensors)
        for second in range(0, 6000, int(sensor.period))
        if not 1000 < second < 2000 and not (n == 2 and second > 4000)
    ]
    changes, policy = silences(sensors, rows)
    assert [state for state, _ in news(changes)] == ["open", "cleared", "open"]
    assert max(len(change.alert.sensors) for change in changes) == 6
    assert [alert.sensors for alert in policy.open_alerts] == [("s3",)]


def test_a_link_that_flaps_every_two_seconds_is_one_alert():
    sensors = [Sensor(name=f"s{n}", kind="state") for n in range(5)]
    flaps = [(second, n, np.nan if second % 4 else 1.0) for second in range(0, 602, 2) for n in range(5)]
    changes, _ = silences(sensors, [*flaps, (2000, 0, 0.0)])
    assert [state for state, _ in news(changes)] == ["open", "cleared"]


def test_a_sensor_that_reports_on_change_is_never_silent():
    assert silences([Sensor(name="door", kind="state")], [(0, 0, 1.0), (9000, 0, 0.0)])[0] == []


def test_an_alert_saved_before_a_boot_in_1970_still_clears_once_the_clock_is_set():
    policy = AlertPolicy("m")
    policy.feed([concern(5000, True), concern(5100, False)], 5110 * SECOND)
    policy.clock_jumped(6000 * SECOND, now=6010 * SECOND)
    assert news(policy.feed([], 6100 * SECOND)) == [("cleared", 6040)]


@settings(max_examples=100)
@given(st.lists(st.tuples(st.integers(0, 1), st.sampled_from([1.0, np.nan]), st.integers(0, 1)), min_size=1), st.data())
def test_silences_do_not_depend_on_batching(rows, data):
    bundle = recording_bundle(Sensor(name="t", period=1, max_age=3), Sensor(name="door", kind="state"))
    readings = Readings.of(np.arange(len(rows)) * SECOND, *zip(*rows, strict=True))
    cuts = data.draw(st.lists(st.integers(0, len(rows))))
    assert run_in_pieces(bundle, readings, cuts) == run_in_pieces(bundle, readings)


def test_the_mutes_of_the_first_release_still_hold():
    saved = {
        "conditions": {},
        "episodes": {},
        "snoozed": {"anomaly/site": 900 * SECOND},
        "maintenance_until": 500 * SECOND,
    }
    state = msgspec.json.decode(msgspec.json.encode(msgspec.convert(saved, PolicyState)), type=PolicyState)
    changes = AlertPolicy("m", state).feed([concern(0, True), concern(0, True, key="faults/t")], END)
    assert news(changes) == [("open", 500), ("open", 900)]


def test_an_unsigned_snooze_ends_for_a_condition_that_turns_critical():
    policy = AlertPolicy("m")
    policy.snooze(opened(policy), END, signed=False)
    later = [concern(30, False), concern(200, True), concern(300, True, severity="critical")]
    assert news(policy.feed(later, 1000 * SECOND)) == [("cleared", 60), ("open", 300)]
