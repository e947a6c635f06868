"""What a year of restarts, reconnections and worn storage does to alerts."""

import json
import sqlite3
from unittest.mock import Mock

import pytest
from paho.mqtt.client import MQTTMessage

from edge_runtime.data.history import History
from edge_runtime.data.readings import BACKLOG, NO_READINGS
from edge_runtime.data.sensors import Sensor
from edge_runtime.engine.crossed_limits import CrossedLimits
from edge_runtime.storage.example_shelf import Shelf
from edge_runtime.storage.recording import Recording
from edge_runtime.stream.stream import Stream
from edge_runtime.tasks.results import Concern
from edge_runtime.teaching.examples import Example
from edge_runtime.teaching.messages import Lesson, pack_example
from edge_runtime.times import HOUR, MINUTE, NEVER, SECOND, iso
from tests.support.wire import sensor

DOOR, PROBE = Sensor(name="door", kind="state"), Sensor(name="t", period=60, max_age=300)


@pytest.fixture
def events(monkeypatch):
    """The value of each event that any engine sees."""
    seen, feed = [], Stream.feed

    def watched(*arguments):
        batch = feed(*arguments)
        seen.extend(batch.readings.value[batch.is_event].tolist())
        return batch

    monkeypatch.setattr(Stream, "feed", watched)
    return seen


def test_a_retained_occupancy_sets_the_state_and_is_no_event_at_any_restart(gateway, events):
    gateway.publish("z/hall", '{"occupancy": true}', retain=True)
    for _ in range(4):
        gateway.start(sensor("hall", "z/hall", "state", field="occupancy"))
        assert gateway.engine.stream.value.tolist() == [1]
    gateway.publish("z/hall", '{"occupancy": false}')
    assert events == [0]


def test_a_battery_report_that_repeats_the_contact_is_no_second_opening(gateway, events):
    gateway.start(sensor("door", "z/door", "state", field="contact", invert=True))
    for contact, battery in (("true", 99), ("false", 99), ("false", 98), ("false", 97), ("true", 97)):
        gateway.publish("z/door", f'{{"contact": {contact}, "battery": {battery}}}')
        gateway.wait(MINUTE)
    assert events == [0, 1, 0]


def test_a_flushed_backlog_is_recorded_and_raises_no_alarm(gateway):
    gateway.start(freezer := Sensor(name="t", high=5))
    gateway.publish("sensors/t", "1")
    for hours in (3, 2, 1):
        gateway.publish("sensors/t", json.dumps({"value": 9, "time": iso(gateway.now - hours * HOUR)}))
    gateway.wait(HOUR, every=5 * MINUTE)
    assert gateway.news() == []
    gateway.parts.recorder.flush()
    gateway.parts.recorder.wait()
    recorded = gateway.parts.recording.read(0, NEVER, (freezer,)).readings
    assert recorded.value[recorded.origin == BACKLOG].tolist() == [9, 9, 9]
    gateway.publish("sensors/t", "9")
    gateway.wait(HOUR, every=5 * MINUTE)
    assert gateway.news() == [("limit/t/above", "open")]


def test_what_a_gateway_published_never_reaches_a_decoder(gateway, monkeypatch):
    gateway.start(PROBE)
    monkeypatch.setattr(gateway.parts.intake.decoders[""], "decode", decode := Mock())
    for topic in (gateway.parts.brokers.topic("alerts", "3f2a"), "kith/other/fill", "sensors/t"):
        gateway.parts.brokers.main.on_message(None, None, MQTTMessage(topic=topic.encode()))
    assert [call.args[0] for call in decode.call_args_list] == ["sensors/t"]


def test_a_payload_that_breaks_the_decoder_is_counted_and_told_and_the_next_is_read(gateway, monkeypatch, caplog):
    gateway.start(PROBE)
    with monkeypatch.context() as patch:
        patch.setattr(gateway.parts.intake.decoders[""], "decode", Mock(side_effect=OverflowError("unforeseen")))
        gateway.publish("sensors/t", "1")
    gateway.publish("sensors/t", "2")
    status = gateway.parts.status.fields()
    assert (status["counters"]["bad_payloads"], status["last_bad_payload"]) == (1, "sensors/t: unforeseen")
    assert "unforeseen" in caplog.text and gateway.engine.stream.value.tolist() == [2]


def test_a_dead_sensors_retained_value_does_not_clear_its_alert(gateway):
    gateway.start(PROBE)
    gateway.wait(HOUR, every=5 * MINUTE)
    gateway.broker.retained["sensors/t"] = b"20"
    for _ in range(3):
        gateway.wait(HOUR, every=5 * MINUTE)
        gateway.start(PROBE)
    gateway.wait(2 * MINUTE)
    assert gateway.news() == [("silent/t", "open")]
    gateway.publish("sensors/t", "20")
    gateway.wait(2 * MINUTE)
    assert gateway.news() == [("silent/t", "open"), ("silent/t", "cleared")]


@pytest.mark.parametrize(
    "battery", [sensor("battery", "z/battery", max_age=90_000), Sensor(name="battery", max_age=90_000)]
)
@pytest.mark.parametrize("nightly", ["broker", "stop", "kill", "deploy"])
def test_nothing_that_happens_every_night_keeps_a_dead_sensor_alive(gateway, battery, nightly):
    gateway.start(battery)
    for value in ("19", "20"):
        gateway.publish("z/battery" if battery.source else "sensors/battery", value, retain=True)
    for _ in range(2):
        gateway.wait(20 * HOUR, every=30 * MINUTE)
        if nightly == "deploy":
            gateway.deploy(battery)
        else:
            {"broker": gateway.cut, "stop": gateway.stop, "kill": gateway.kill}[nightly]()
            gateway.mend() if nightly == "broker" else gateway.start()
    assert gateway.news("silent") == [("silent/battery", "open")]


def test_after_a_restart_a_quiet_sensor_comes_back_with_its_bridge(gateway):
    leak = sensor("leak", "z/leak", "state", availability=("z/bridge",))
    gateway.start(leak)
    gateway.publish("z/leak", "off")
    gateway.start(leak)
    for word in ("offline", "online"):
        gateway.publish("z/bridge", word)
        gateway.wait(HOUR, every=5 * MINUTE)
    assert gateway.news() == [("silent/leak", "open"), ("silent/leak", "cleared")]


def test_a_button_is_back_if_its_bridge_returned_while_the_agent_was_off(gateway):
    button = sensor("button", "z/button", "event", field="action", availability=("z/bridge",))
    gateway.start(button)
    gateway.publish("z/bridge", "offline")
    gateway.stop()
    gateway.publish("z/bridge", "online", retain=True, qos=0)
    gateway.start(button)
    gateway.wait(HOUR, every=5 * MINUTE)
    assert gateway.news() == []


def test_a_blip_that_a_restart_interrupts_opens_nothing(gateway):
    gateway.start(DOOR)
    gateway.send("door", "unavailable")
    gateway.stop()
    gateway.wait(HOUR, every=5 * MINUTE)
    gateway.start()
    gateway.wait(30 * SECOND)
    gateway.send("door", "off")
    gateway.wait(5 * MINUTE)
    assert gateway.news() == []


def test_a_task_that_fails_takes_no_other_alert_with_it(gateway, monkeypatch):
    gateway.start(Sensor(name="t", period=60, max_age=300, high=5))
    gateway.publish("sensors/t", "1")
    monkeypatch.setattr(CrossedLimits, "on_readings", lambda *_: 1 / 0)
    gateway.wait(HOUR, every=5 * MINUTE)
    assert sorted(gateway.news()) == [("gateway/engine", "open"), ("silent/t", "open")]


def test_readings_still_count_after_a_clock_jump_that_the_recording_cannot_follow(gateway, monkeypatch):
    gateway.start(DOOR)
    monkeypatch.setattr(Recording, "start_within", Mock(side_effect=sqlite3.OperationalError("disk I/O error")))
    gateway.step_clock(-HOUR)
    gateway.publish("sensors/door", "on")
    assert gateway.engine.stream.value.tolist() == [1]


@pytest.mark.parametrize("damage", [b'{"conditions": {"a', b'{"conditions": {"\xff": 1}}', b"[]", 7])
def test_a_damaged_record_in_a_healthy_database_does_not_stop_the_start(gateway, damage, caplog):
    gateway.start(DOOR)
    gateway.stop()
    with (database := sqlite3.connect(gateway.folder / "state.db")):
        database.execute("UPDATE records SET json = ?", (damage,))
    database.close()
    gateway.start(DOOR)
    assert gateway.parts.alerts.policy.open_alerts == []
    assert "the record 'alerts' is damaged" in caplog.text


@pytest.mark.parametrize("damage", [b'{"id": "a', b'{"id": "\xff"}', 7])
def test_a_damaged_example_stops_neither_the_start_nor_the_others(gateway, damage, caplog):
    shelf = Shelf(gateway.folder)
    for name in ("a", "b"):
        example = Example(name, "faults", "bias", 0, 1, "t", History((PROBE,), NO_READINGS))
        shelf.put(Lesson.of(example), pack_example(example))
    shelf._run("UPDATE examples SET lesson = ? WHERE id = 'a'", damage)
    shelf.close()
    gateway.start(PROBE)
    assert gateway.parts.status.fields()["examples"]["kept"] == 1
    assert "example number 1 is damaged" in caplog.text


def test_an_anomaly_that_clears_with_the_disk_full_is_no_internal_error(gateway):
    gateway.start(DOOR)
    gateway.send("door", "on")
    gateway.parts.store.db.set_authorizer(lambda action, *_: sqlite3.SQLITE_DENY * (action == sqlite3.SQLITE_INSERT))
    for active in (True, False):
        gateway.parts.alerts.take([Concern(key="anomaly/site", time=gateway.now, active=active)])
    assert gateway.news("anomaly") == [("anomaly/site", "open"), ("anomaly/site", "cleared")]
    assert not gateway.parts.failures.count


@pytest.mark.parametrize("nightly", ["broker", "stop", "kill"])
def test_no_data_is_noticed_though_something_restarts_every_night(gateway, nightly):
    gateway.start(DOOR)
    gateway.send("door", "on", retain=True)
    for _ in range(2):
        gateway.wait(23 * HOUR, every=30 * MINUTE)
        {"broker": gateway.cut, "stop": gateway.stop, "kill": gateway.kill}[nightly]()
        gateway.wait(MINUTE)
        gateway.mend() if nightly == "broker" else gateway.start()
    assert gateway.news() == [("gateway/no_data", "open")]


@pytest.mark.parametrize(("door_goes_on", "more"), [(True, [("gateway/no_data", "open")]), (False, [])])
def test_only_a_silence_that_began_with_it_stands_in_for_no_data(gateway, door_goes_on, more):
    gateway.start(DOOR, PROBE)
    gateway.send("t", "20")
    gateway.wait(HOUR, every=5 * MINUTE)
    if door_goes_on:
        gateway.send("door", "on")
    gateway.wait(25 * HOUR, every=30 * MINUTE)
    assert gateway.news() == [("silent/t", "open"), *more]


def test_an_old_retained_value_does_not_bring_back_a_sensor_that_said_it_was_gone(gateway):
    gateway.send("door", "off", retain=True)
    gateway.start(DOOR)
    gateway.send("door", "unavailable")
    for _ in range(2):
        gateway.start()
        gateway.wait(2 * MINUTE)
    assert gateway.news() == [("silent/door", "open")]
