import hashlib

import pytest

from edge_runtime.data.sensors import Sensor
from edge_runtime.data.source import Source
from tests.support.live import needs_mosquitto, wait_for
from tests.support.sites import recorded, recording_bundle, saved


def settled_status(live, agent, bad_payloads):
    """Stops the agent once it has read up to the last bad payload, and gives its final status."""
    live.listener.connection.flush()
    live.listener.wait("kith/gw/status", lambda status: status["counters"]["bad_payloads"] == bad_payloads)
    assert agent.stop() == 0
    return live.listener.heard("kith/gw/status")[-1]


def test_a_periodic_sensor_that_goes_silent_opens_an_alert_and_clears_it_on_return(live, tmp_path):
    live.agent(saved(recording_bundle(Sensor(name="t", period=0.2, max_age=2)), tmp_path / "site.kith"))
    live.listener.send("t", 20)
    opened = live.listener.wait("kith/gw/alerts")
    assert (opened["state"], opened["sensors"]) == ("open", ["t"])
    assert opened["message"].startswith("t has sent nothing for 2 s. It began at ")
    assert live.listen().wait(f"kith/gw/alerts/{opened['id']}") == opened
    live.listener.send("t", 21)
    assert live.listener.wait("kith/gw/alerts", lambda alert: alert["state"] == "cleared")["id"] == opened["id"]
    live.listener.wait(f"kith/gw/alerts/{opened['id']}", lambda payload: payload == "")


def test_sigterm_stops_cleanly_and_a_kill_leaves_the_will(live, plain):
    assert live.agent(plain).stop() == 0
    live.listener.wait("kith/gw/availability", lambda state: state == "offline")
    live.agent(plain).kill()
    wait_for(lambda: live.listener.heard("kith/gw/availability") == ["online", "offline"] * 2)


def test_status_names_the_running_bundle(live, plain):
    live.agent(plain)
    assert live.listen().wait("kith/gw/status")["bundle"] == hashlib.sha256(plain.read_bytes()).hexdigest()


@needs_mosquitto
def test_bad_payloads_are_counted_and_skipped(live, plain):
    agent = live.agent(plain, "--set", "recording.flush=0")
    bad = [b"\xff\xfe", b"{", b'{"value": [1]}', b"[" * 100_000, b"9" * 20_000_000]
    for payload in bad:
        live.listener.publish("sensors/t", payload)
    live.listener.send("t", 21.5)
    live.listener.send("door", "banana")
    status = settled_status(live, agent, bad_payloads=len(bad) + 1)
    assert "sensors/door" in status["last_bad_payload"]
    assert 21.5 in recorded(live).value


def test_its_own_output_is_never_input(live, plain):
    agent = live.agent(plain)
    live.listener.publish("kith/gw/fill", '{"value": 1}')
    live.listener.send("t", 2)
    live.listener.send("door", "banana")
    settled_status(live, agent, bad_payloads=1)
    assert 1 not in recorded(live).value


def test_a_replaced_device_is_bound_to_the_old_name(live, plain):
    agent = live.agent(plain, "--set", 'sources.t={topic="zigbee2mqtt/new probe", field="temperature"}')
    live.listener.publish("zigbee2mqtt/new probe", '{"temperature": 7.5}')
    live.listener.send("door", "banana")
    settled_status(live, agent, bad_payloads=1)
    assert 7.5 in recorded(live).value


def test_sensors_on_a_second_broker_are_read(live, tmp_path):
    live.listen()
    other = live.new_broker()
    sensor = Sensor(name="soil", source=Source(topic="v3/soil/up", broker="lora"))
    live.listen(url=other.url).publish("v3/soil/up", "31", retain=True)
    agent = live.agent(saved(recording_bundle(sensor), tmp_path / "b.kith"), "--set", f"brokers.lora.url={other.url}")
    wait_for(lambda: agent.log.count("connected to the broker") == 2)
    live.listen(url=other.url).publish("v3/soil/up", "{")
    settled_status(live, agent, bad_payloads=1)
    assert 31 in recorded(live).value


def test_a_connected_gateway_that_hears_nothing_says_so(live, plain):
    live.agent(plain, "--set", "no_data_after=1s")
    assert live.listener.wait("kith/gw/alerts")["key"] == "gateway/no_data"
    live.listener.wait("kith/gw/status", lambda status: any("no reading came" in line for line in status["problems"]))
    live.listener.send("t", 1)
    live.listener.wait("kith/gw/alerts", lambda alert: alert["state"] == "cleared")


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--set", "publsh=every"], "unknown key `publsh`"),
        (["--gateway", "a/b"], "is no id"),
        (["--broker", "http://x"], "must look like mqtt://"),
    ],
)
def test_a_mistake_exits_2_with_its_remedy(live, plain, arguments, complaint):
    agent = live.agent(plain, *arguments, wait=False)
    assert agent.process.wait(60) == 2
    assert complaint in agent.log


def test_a_damaged_bundle_is_refused_with_its_reason(live, plain):
    plain.write_bytes(plain.read_bytes()[:-40])
    agent = live.agent(plain, wait=False)
    assert agent.process.wait(60) == 2
    assert "site.kith: the bundle is damaged" in agent.log


def test_two_agents_cannot_share_a_state_folder(live, plain):
    live.agent(plain)
    second = live.agent(plain, wait=False)
    assert second.process.wait(60) == 2
    assert "another agent is running" in second.log
