"""What a year of restarts, reconnections and worn storage does to alerts. The agent is turned by hand here."""

import json
import sqlite3
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from paho.mqtt.client import MQTTMessage

from edge_runtime.agent.agent import Agent
from edge_runtime.agent.config import load_config
from edge_runtime.agent.parts.service import Service
from edge_runtime.agent.services import no_data
from edge_runtime.data.history import History
from edge_runtime.data.readings import BACKLOG, NO_READINGS, Readings
from edge_runtime.data.sensors import Sensor
from edge_runtime.engine.crossed_limits import CrossedLimits
from edge_runtime.storage.example_shelf import Shelf
from edge_runtime.storage.recording import Recording
from edge_runtime.stream.stream import Stream
from edge_runtime.tasks.results import Concern
from edge_runtime.teaching.examples import Example
from edge_runtime.teaching.messages import Lesson, pack_example
from edge_runtime.times import DAY, HOUR, MINUTE, NEVER, iso, to_instant
from tests.support.sites import recording_bundle
from tests.support.wire import sensor

DOOR, PROBE = Sensor(name="door", kind="state"), Sensor(name="t", period=60, max_age=300)


class Gateway:
    def __init__(self, folder):
        self.folder, self.agent, self.told = folder, None, []

    def start(self, *sensors):
        self.stop()
        self.agent = Agent(load_config(None, state=self.folder), recording_bundle(*sensors, step=60))
        self.agent.parts.services.listed.append(listener := Service())
        listener.on_alert = lambda change: change.is_news and self.told.append(change.alert)
        return self.agent

    def stop(self):
        if self.agent:
            self.agent._close()
            self.agent = None

    def hear(self, topic, payload, retained=False):
        message = MQTTMessage(topic=topic.encode())
        message.payload, message.retain = payload.encode(), retained
        self.agent.parts.brokers.links[""].on_message(None, None, message)
        self.agent._run_engine(self.agent.parts.intake.take())

    def wait(self, span):
        self.agent.parts.clock.now += span
        self.agent._run_engine(NO_READINGS)

    def news(self):
        return [(alert.key, alert.state) for alert in self.told]


@pytest.fixture
def gateway(tmp_path):
    yield (gateway := Gateway(tmp_path))
    gateway.stop()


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
    for _ in range(4):
        agent = gateway.start(sensor("hall", "z/hall", "state", field="occupancy"))
        gateway.hear("z/hall", '{"occupancy": true}', retained=True)
        assert agent.parts.running.engine.stream.value.tolist() == [1]
    gateway.hear("z/hall", '{"occupancy": false}')
    assert events == [0]


def test_a_battery_report_that_repeats_the_contact_is_no_second_opening(gateway, events):
    gateway.start(sensor("door", "z/door", "state", field="contact", invert=True))
    for contact, battery in (("true", 99), ("false", 99), ("false", 98), ("false", 97), ("true", 97)):
        gateway.hear("z/door", f'{{"contact": {contact}, "battery": {battery}}}')
        gateway.wait(MINUTE)
    assert events == [0, 1, 0]


def test_a_flushed_backlog_is_recorded_and_raises_no_alarm(gateway):
    agent = gateway.start(freezer := Sensor(name="t", high=5))
    gateway.hear("sensors/t", "1")
    for hours in (3, 2, 1):
        gateway.hear("sensors/t", json.dumps({"value": 9, "time": iso(agent.parts.running.now - hours * HOUR)}))
    gateway.wait(HOUR)
    assert gateway.news() == []
    agent.parts.recorder.flush()
    agent.parts.recorder.wait()
    recorded = agent.parts.recording.read(0, NEVER, (freezer,)).readings
    assert recorded.value[recorded.origin == BACKLOG].tolist() == [9, 9, 9]
    gateway.hear("sensors/t", "9")
    gateway.wait(HOUR)
    assert gateway.news() == [("limit/t/above", "open")]


def test_what_a_gateway_published_never_reaches_a_decoder(gateway, monkeypatch):
    monkeypatch.setattr(gateway.start(PROBE).parts.intake.decoders[""], "decode", decode := Mock())
    for topic in (gateway.agent.parts.brokers.topic("alerts", "3f2a"), "kith/other/fill", "sensors/t"):
        gateway.hear(topic, '{"value": 1}')
    assert [call.args[0] for call in decode.call_args_list] == ["sensors/t"]


def test_a_payload_that_breaks_the_decoder_is_counted_and_told_and_the_next_is_read(gateway, monkeypatch, caplog):
    agent = gateway.start(PROBE)
    with monkeypatch.context() as patch:
        patch.setattr(agent.parts.intake.decoders[""], "decode", Mock(side_effect=OverflowError("unforeseen")))
        gateway.hear("sensors/t", "1")
    gateway.hear("sensors/t", "2")
    status = agent.parts.status.fields()
    assert (status["counters"]["bad_payloads"], status["last_bad_payload"]) == (1, "sensors/t: unforeseen")
    assert "unforeseen" in caplog.text and agent.parts.running.engine.stream.value.tolist() == [2]


def test_a_dead_sensors_retained_value_does_not_clear_its_alert(gateway):
    gateway.start(PROBE)
    gateway.wait(HOUR)
    for _ in range(2):
        gateway.hear("sensors/t", "20", retained=True)
        gateway.wait(HOUR)
        gateway.start(PROBE)
    gateway.hear("sensors/t", "20", retained=True)
    gateway.wait(2 * MINUTE)
    assert gateway.news() == [("silent/t", "open")]
    gateway.hear("sensors/t", "20")
    gateway.wait(2 * MINUTE)
    assert gateway.news() == [("silent/t", "open"), ("silent/t", "cleared")]


def test_nightly_reconnections_do_not_keep_a_dead_sensor_alive(gateway):
    gateway.start(sensor("battery", "z/battery", max_age=25 * 3600))
    gateway.hear("z/battery", "20")
    for _ in range(2):
        gateway.wait(DAY)
        gateway.hear("z/battery", "20", retained=True)
    assert gateway.news() == [("silent/battery", "open")]


def test_after_a_restart_a_quiet_sensor_comes_back_with_its_bridge(gateway):
    leak = sensor("leak", "z/leak", "state", availability=("z/bridge",))
    gateway.start(leak)
    gateway.hear("z/leak", "off")
    gateway.start(leak)
    for word in ("offline", "online"):
        gateway.hear("z/bridge", word)
        gateway.wait(HOUR)
    assert gateway.news() == [("silent/leak", "open"), ("silent/leak", "cleared")]


def test_a_button_is_back_if_its_bridge_returned_while_the_agent_was_off(gateway):
    button = sensor("button", "z/button", "event", field="action", availability=("z/bridge",))
    gateway.start(button)
    gateway.hear("z/bridge", "offline")
    gateway.start(button)
    gateway.hear("z/bridge", "online", retained=True)
    gateway.wait(HOUR)
    assert gateway.news() == []


def test_a_blip_that_a_restart_interrupts_opens_nothing(gateway):
    agent = gateway.start(PROBE)
    agent.parts.alerts.take([Concern(key="silent/t", time=agent.parts.running.now, active=True, open_after=MINUTE)])
    gateway.start(PROBE)
    gateway.wait(2 * MINUTE)
    assert gateway.news() == []


def test_what_a_new_engine_finds_in_the_recording_is_news_of_now(gateway, monkeypatch):
    monkeypatch.setattr("edge_runtime.bundle.bundle.Bundle.lookback", 86400.0)
    agent = gateway.start(a := Sensor(name="a", high=5), b := Sensor(name="b", high=5))
    began = agent.parts.running.now
    agent.parts.recorder.add((a, b), Readings.of([began - 5 * HOUR] * 2, [0, 1], [1, 9]))
    agent.parts.alerts.take([Concern(key="limit/a/above", time=began - MINUTE, active=True, clear_after=MINUTE)])
    agent.parts.recorder.flush()
    agent.parts.switcher.start(agent.parts.running.engine.bundle)
    gateway.wait(HOUR)
    _, opened, cleared = gateway.told
    assert (opened.key, cleared.key, cleared.state) == ("limit/b/above", "limit/a/above", "cleared")
    assert to_instant(opened.start) < began - 4 * HOUR
    assert min(to_instant(opened.time), to_instant(cleared.time)) >= began


def test_a_task_that_fails_takes_no_other_alert_with_it(gateway, monkeypatch):
    agent = gateway.start(Sensor(name="t", period=60, max_age=300, high=5))
    gateway.hear("sensors/t", "1")
    monkeypatch.setattr(CrossedLimits, "on_steps", lambda *_: 1 / 0)
    gateway.wait(HOUR)
    assert (gateway.news(), agent.parts.failures.count["engine"]) == ([("silent/t", "open")], 1)


def test_readings_still_count_after_a_clock_jump_that_the_recording_cannot_follow(gateway, monkeypatch):
    agent = gateway.start(DOOR)
    monkeypatch.setattr(Recording, "start_within", Mock(side_effect=sqlite3.OperationalError("disk I/O error")))
    agent.parts.clock.now -= HOUR
    agent._guarded(agent.parts.switcher.follow_clock, -HOUR)
    gateway.hear("sensors/door", "on")
    assert agent.parts.running.engine.stream.value.tolist() == [1]


@pytest.mark.parametrize("damage", [b'{"conditions": {"a', b'{"conditions": {"\xff": 1}}', b"[]", 7])
def test_a_damaged_record_in_a_healthy_database_does_not_stop_the_start(gateway, damage, caplog):
    gateway.start(DOOR)
    gateway.stop()
    with (database := sqlite3.connect(gateway.folder / "state.db")):
        database.execute("UPDATE records SET json = ?", (damage,))
    database.close()
    assert gateway.start(DOOR).parts.alerts.policy.open_alerts == []
    assert "the record 'alerts' is damaged" in caplog.text


@pytest.mark.parametrize("damage", [b'{"id": "a', b'{"id": "\xff"}', 7])
def test_a_damaged_example_stops_neither_the_start_nor_the_others(gateway, damage, caplog):
    shelf = Shelf(gateway.folder)
    for name in ("a", "b"):
        example = Example(name, "faults", "bias", 0, 1, "t", History((PROBE,), NO_READINGS))
        shelf.put(Lesson.of(example), pack_example(example))
    shelf._run("UPDATE examples SET lesson = ? WHERE id = 'a'", damage)
    shelf.close()
    assert gateway.start(PROBE).parts.status.fields()["examples"]["kept"] == 1
    assert "example number 1 is damaged" in caplog.text


def test_an_anomaly_that_clears_with_the_disk_full_is_no_internal_error(gateway):
    agent = gateway.start(DOOR)
    agent.parts.store.db.set_authorizer(lambda action, *_: sqlite3.SQLITE_DENY * (action == sqlite3.SQLITE_INSERT))
    for active in (True, False):
        agent.parts.alerts.take([Concern(key="anomaly/site", time=agent.parts.running.now, active=active)])
    assert gateway.news() == [("anomaly/site", "open"), ("anomaly/site", "cleared")]
    assert not agent.parts.failures.count


@pytest.fixture
def quiet_for(gateway, monkeypatch):
    """Lets hours pass for the service that misses data, with the broker there or not."""
    clock = SimpleNamespace(seconds=0.0)
    monkeypatch.setattr(no_data, "time", SimpleNamespace(monotonic=lambda: clock.seconds))

    def passing(hours, connected=True):
        gateway.agent.parts.brokers.links[""].connected = connected
        for span in (0, hours):
            clock.seconds += span * 3600
            gateway.wait(span * HOUR)
            next(each for each in gateway.agent.parts.services.listed if isinstance(each, no_data.NoData)).tick()

    return passing


def test_no_data_is_noticed_though_the_broker_restarts_every_night(gateway, quiet_for):
    gateway.start(DOOR)
    gateway.hear("sensors/door", "on")
    for _ in range(3):
        quiet_for(23)
        quiet_for(1, connected=False)
        gateway.hear("sensors/door", "on", retained=True)
    assert gateway.news() == [("gateway/no_data", "open")]


@pytest.mark.parametrize(("door_goes_on", "more"), [(True, [("gateway/no_data", "open")]), (False, [])])
def test_only_a_silence_that_began_with_it_stands_in_for_no_data(gateway, quiet_for, door_goes_on, more):
    gateway.start(DOOR, PROBE)
    gateway.hear("sensors/t", "20")
    quiet_for(1)
    if door_goes_on:
        gateway.hear("sensors/door", "on")
    quiet_for(25)
    assert gateway.news() == [("silent/t", "open"), *more]
