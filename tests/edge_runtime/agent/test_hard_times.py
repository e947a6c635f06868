"""Clock jumps, full disks and restarts. The agent runs on a thread here, so that its surroundings can be changed."""

import sqlite3
import threading
import time
from types import SimpleNamespace

import pytest

from edge_runtime.agent.agent import Agent
from edge_runtime.agent.config import load_config
from edge_runtime.agent.parts import clock, outbox
from edge_runtime.data.sensors import Sensor
from edge_runtime.tasks.results import Concern
from edge_runtime.times import DAY, HOUR
from tests.support.live import wait_for
from tests.support.sites import recording_bundle

PROBES = tuple(Sensor(name=f"t{n}", period=60, max_age=300) for n in range(3))


@pytest.fixture
def start(live):
    running = []

    def started(bundle, *overrides, before=lambda agent: None):
        listener = live.listener or live.listen()
        agent = Agent(load_config(None, overrides, live.broker.url, gateway="gw", state=live.folder), bundle)
        before(agent)
        running.append((agent, thread := threading.Thread(target=agent.run)))
        thread.start()
        listener.wait("kith/gw/availability")
        return agent

    yield started
    for agent, thread in running:
        agent.stop()
        thread.join()
        assert not agent.parts.failures.count


def hears(live, agent, sensor, value):
    live.listener.send(sensor, value)
    wait_for(lambda: value in agent.parts.running.engine.stream.value)


def test_the_clock_steps_back_an_hour_then_forward_three_days(live, start, monkeypatch):
    offset = 0
    wall = SimpleNamespace(time_ns=lambda: time.time_ns() + 1000 * offset, monotonic_ns=time.monotonic_ns)
    monkeypatch.setattr(clock, "time", wall)
    agent = start(recording_bundle(*PROBES))
    for number, sensor in enumerate(PROBES):
        hears(live, agent, sensor.name, number + 1)
    for jump, value in ((-HOUR, 10), (3 * DAY, 20)):
        offset += jump
        hears(live, agent, "t0", value)
        assert agent.parts.running.engine.stream.value.tolist() == [value, 2, 3]
        assert abs(agent.parts.running.engine.stream.now - time.time_ns() // 1000 - offset) < HOUR / 2
    assert not agent.parts.alerts.policy.state.conditions


def test_with_the_disk_full_it_keeps_alerting_and_says_what_is_lost(live, start):
    def fill_the_disk(agent):
        for database in (agent.parts.store.db, agent.parts.recording._db):
            database.set_authorizer(lambda action, *_: sqlite3.SQLITE_DENY if action == sqlite3.SQLITE_INSERT else 0)

    agent = start(recording_bundle(Sensor(name="t", period=0.5, max_age=2)), "recording.flush=0", before=fill_the_disk)
    hears(live, agent, "t", 5)
    assert live.listener.wait("kith/gw/alerts", lambda alert: alert["source"] == "silent")["sensors"] == ["t"]
    assert "disk" in live.listener.wait("kith/gw/alerts", lambda alert: alert["key"] == "gateway/disk")["message"]
    status = live.listener.wait("kith/gw/status", lambda status: status["counters"]["unrecorded"] == 1)
    assert len(status["problems"]) == 2
    agent.parts.store.db.set_authorizer(None)
    wait_for(lambda: not agent.parts.alerts.problems())


def test_the_outbox_is_bounded_and_keeps_the_newest(live, start, monkeypatch):
    monkeypatch.setattr(outbox, "MAX_OUTBOX", 5)

    def raise_eight(agent):
        for number in range(8):
            agent.parts.alerts.take([Concern(key=f"gateway/{number}", time=agent.parts.running.now, active=True)])

    start(recording_bundle(*PROBES), before=raise_eight)
    assert live.listener.wait("kith/gw/status")["alerts_dropped"] == 3
    live.listener.wait("kith/gw/alerts", lambda alert: alert["key"] == "gateway/7")
    assert [alert["key"] for alert in live.listener.heard("kith/gw/alerts")] == [f"gateway/{n}" for n in range(3, 8)]
