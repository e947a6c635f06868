import json
import os
import subprocess
from pathlib import Path

import pytest

from edge_runtime.data.sensors import Sensor
from edge_runtime.data.source import Source
from tests.support.live import flooding, needs_mosquitto, wait_for
from tests.support.sites import recording_bundle, saved

pytestmark = needs_mosquitto
DYNAMIC_SECURITY = next(Path("/usr/lib").glob("*/mosquitto_dynamic_security.so"), None)


def test_the_broker_is_absent_at_boot_and_later_restarts(live, plain):
    broker = live.new_broker(start=False)
    agent = live.agent(plain, wait=False)
    wait_for(lambda: "cannot reach the broker" in agent.log)
    for round_number in (1, 2):
        broker.start()
        listener = live.listen()
        listener.wait("kith/gw/availability", lambda state: state == "online")
        listener.send("t", "{")
        listener.wait("kith/gw/status", lambda status, n=round_number: status["counters"]["bad_payloads"] == n)
        listener.connection.close()
        broker.stop()


def test_alerts_raised_with_the_broker_down_come_later_in_order_even_after_a_kill(live, tmp_path):
    """The sensor is on a second broker, which stays up. One that cannot be heard is never called silent."""
    probe = Sensor(name="a", period=0.2, max_age=1, source=Source(topic="lora/a", broker="lora"))
    bundle = saved(recording_bundle(probe, Sensor(name="b", period=0.2, max_age=1)), tmp_path / "site.kith")
    broker, other = live.new_broker(start=False), live.new_broker()
    second = "--set", f"brokers.lora.url={other.url}"
    agent = live.agent(bundle, *second, wait=False)
    wait_for(lambda: " open: " in agent.log)
    agent.kill()
    broker.start()
    live.agent(saved(recording_bundle(probe), tmp_path / "site.kith"), *second)
    alert = live.listener.wait("kith/gw/alerts")
    assert f"alert {alert['id']} open" in agent.log
    assert alert["sensors"] == ["a"]
    assert alert["time"] < live.listener.wait("kith/gw/status")["time"]
    order = [message.topic for message in live.listener.messages]
    assert order.index("kith/gw/availability") < order.index("kith/gw/alerts")
    sender = live.listen(url=other.url)
    wait_for(lambda: sender.publish("lora/a", "1") or len(live.listener.heard("kith/gw/alerts")) > 1)
    assert [(each["id"], each["state"]) for each in live.listener.heard("kith/gw/alerts")][:2] == [
        (alert["id"], "open"),
        (alert["id"], "cleared"),
    ]


@pytest.fixture
def guarded(live, tmp_path):
    subprocess.run(["mosquitto_passwd", "-b", "-c", tmp_path / "passwords", "gw", "s3 cret"], check=True)
    return live.new_broker("allow_anonymous false", f"password_file {tmp_path / 'passwords'}")


@pytest.mark.parametrize("protocol", ["3.1.1", "5"])
def test_a_refused_login_is_said_in_plain_words(live, guarded, plain, protocol):
    environment = os.environ | {"KITH_BROKER_PASSWORD": "wrong"}
    options = "--set", "broker.username=gw", "--set", f"broker.protocol={protocol}"
    agent = live.agent(plain, *options, wait=False, env=environment)
    wait_for(lambda: "refused the login" in agent.log)
    assert "wrong" not in agent.log


def test_a_further_brokers_refusal_of_the_login_is_in_the_status(live, plain):
    live.listen()
    closed = live.new_broker("allow_anonymous false")
    live.agent(plain, "--set", f"brokers.lora.url={closed.url}")
    (problem,) = live.listener.wait("kith/gw/status", lambda status: status["problems"])["problems"]
    assert f"{closed.port} refused the login" in problem


def test_the_password_comes_from_a_file_or_the_environment(live, guarded, plain, tmp_path):
    (secret := tmp_path / "secret").write_text("s3 cret\n")
    live.listen(username="gw", password_file=secret)
    live.agent(plain, "--set", "broker.username=gw", "--set", f"broker.password_file={secret}", gateway="one")
    environment = os.environ | {"KITH_BROKER_PASSWORD": "s3 cret"}
    live.agent(plain, "--set", "broker.username=gw", "--set", "broker.protocol=5", gateway="two", env=environment)
    assert live.listener.heard("kith/+/availability") == ["online", "online"]


@pytest.mark.skipif(not DYNAMIC_SECURITY, reason="needs mosquitto's dynamic security plugin")
def test_a_refused_subscription_is_in_the_status(live, plain, tmp_path):
    """mosquitto's ACL file grants every subscription and withholds the messages; this plugin refuses."""
    role = {"rolename": "own", "acls": [{"acltype": "subscribePattern", "topic": "kith/#", "allow": True}]}
    rules = {
        "defaultACLAccess": {"publishClientSend": True, "publishClientReceive": True, "subscribe": False},
        "roles": [role],
        "groups": [{"groupname": "all", "roles": [{"rolename": "own"}]}],
        "anonymousGroup": "all",
    }
    (path := tmp_path / "security.json").write_text(json.dumps(rules))
    live.new_broker(f"plugin {DYNAMIC_SECURITY}", f"plugin_opt_config_file {path}")
    agent = live.agent(plain)
    problems = live.listener.wait("kith/gw/status", lambda status: status["problems"])["problems"]
    assert "refused the subscription to homeassistant/status, sensors/#" in problems[0]
    assert problems[0] in agent.log


def test_a_cloned_gateway_id_is_named_as_the_cause(live, plain, tmp_path):
    first = live.agent(plain)
    live.agent(plain, "--state", tmp_path / "clone")
    wait_for(lambda: "another gateway with the same id" in first.log)


def test_a_flood_is_told_of_and_then_recovered_from(live, home):
    live.new_broker("max_queued_messages 1000")
    agent = live.agent(home.bundle("activity"))
    with flooding(live.broker, "sensors/hall/door") as send:
        wait_for(lambda: send() and "faster than this gateway can read" in agent.log, "the warning")
    live.listener.wait("kith/gw/status", lambda status: status["counters"]["seconds_behind"] and not status["problems"])
