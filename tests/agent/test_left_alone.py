"""What a year of restarts, reconnections and worn storage does to alerts. The agent is turned by hand here."""

import sqlite3
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from edge_runtime.agent.agent import Agent
from edge_runtime.agent.config import load_config
from edge_runtime.agent.service import Service
from edge_runtime.agent.services import no_data
from edge_runtime.limits import CrossedLimits
from edge_runtime.readings import NO_READINGS, Readings
from edge_runtime.recording import Recording
from edge_runtime.results import Concern
from edge_runtime.sensors import Sensor
from edge_runtime.times import DAY, HOUR, MINUTE, to_instant
from tests.support.sites import recording_bundle
from tests.support.wire import sensor

DOOR, PROBE = Sensor(name="door", kind="state"), Sensor(name="t", period=60, max_age=300)


class Gateway:
    def __init__(self, folder):
        self.folder, self.agent, self.told = folder, None, []

    def start(self, *sensors):
        self.stop()
        self.agent = Agent(load_config(None, state=self.folder), recording_bundle(*sensors, step=60))
        self.agent.services.append(listener := Service(self.agent))
        listener.on_alert = lambda change: change.is_news and self.told.append(change.alert)
        return self.agent

    def stop(self):
        if self.agent:
            self.agent._close()
            self.agent = None

    def hear(self, topic, payload, retained=False):
        self.agent.intake.decoders[""].decode(topic, payload.encode(), retained, self.agent.clock.now)
        self.agent._run_engine(self.agent.intake.take())

    def wait(self, span):
        self.agent.clock.now += span
        self.agent._run_engine(NO_READINGS)

    def news(self):
        return [(alert.key, alert.state) for alert in self.told]


@pytest.fixture
def gateway(tmp_path):
    yield (gateway := Gateway(tmp_path))
    gateway.stop()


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
    agent.alerts.take([Concern(key="silent/t", time=agent.now, active=True, open_after=MINUTE)])
    gateway.start(PROBE)
    gateway.wait(2 * MINUTE)
    assert gateway.news() == []


def test_what_a_new_engine_finds_in_the_recording_is_news_of_now(gateway, monkeypatch):
    monkeypatch.setattr("edge_runtime.bundle.Bundle.lookback", 86400.0)
    agent = gateway.start(a := Sensor(name="a", high=5), b := Sensor(name="b", high=5))
    began = agent.now
    agent.recorder.add((a, b), Readings.of([began - 5 * HOUR] * 2, [0, 1], [1, 9]))
    agent.alerts.take([Concern(key="limit/a/above", time=began - MINUTE, active=True, clear_after=MINUTE)])
    agent.recorder.flush()
    agent.switcher.start(agent.engine.bundle)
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
    assert (gateway.news(), agent.failures.count["engine"]) == ([("silent/t", "open")], 1)


def test_readings_still_count_after_a_clock_jump_that_the_recording_cannot_follow(gateway, monkeypatch):
    agent = gateway.start(DOOR)
    monkeypatch.setattr(Recording, "start_within", Mock(side_effect=sqlite3.OperationalError("disk I/O error")))
    agent.clock.now -= HOUR
    agent._guarded(agent.switcher.follow_clock, -HOUR)
    gateway.hear("sensors/door", "on")
    assert agent.engine.stream.value.tolist() == [1]


@pytest.mark.parametrize("damage", [b'{"conditions": {"a', b'{"conditions": {"\xff": 1}}', b"[]", 7])
def test_a_damaged_record_in_a_healthy_database_does_not_stop_the_start(gateway, damage, caplog):
    gateway.start(DOOR)
    gateway.stop()
    with (database := sqlite3.connect(gateway.folder / "state.db")):
        database.execute("UPDATE records SET json = ?", (damage,))
    database.close()
    assert gateway.start(DOOR).alerts.policy.open_alerts == []
    assert "the record 'alerts' is damaged" in caplog.text


@pytest.fixture
def quiet_for(gateway, monkeypatch):
    """Lets hours pass for the service that misses data, with the broker there or not."""
    clock = SimpleNamespace(seconds=0.0)
    monkeypatch.setattr(no_data, "time", SimpleNamespace(monotonic=lambda: clock.seconds))

    def passing(hours, connected=True):
        gateway.agent.links[""].connected = connected
        for span in (0, hours):
            clock.seconds += span * 3600
            gateway.wait(span * HOUR)
            next(each for each in gateway.agent.services if isinstance(each, no_data.NoData)).tick()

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
