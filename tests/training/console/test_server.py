"""Who may talk to the console, and what it makes of bad input. Every request goes to the test's own console."""

import json
import signal
import subprocess
import sys
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from edge_runtime.data.sensors import Sensor
from edge_runtime.mqtt.broker import BrokerSettings
from edge_runtime.times import MINUTE
from tests.support.commands import kith
from tests.support.live import Live, wait_for
from tests.support.sites import recording_bundle, saved
from training.console.server import serving
from training.demo.home import FIRST_MONDAY

OWN_PAGE = {"x-kithwatch": "1"}
ACK = "/api/gateways/gw/ack"


def ask(address, path, headers=OWN_PAGE, body=None):
    connection = HTTPConnection("127.0.0.1", urlsplit(address).port, timeout=90)
    connection.request("GET" if body is None else "POST", path, body, headers)
    response = connection.getresponse()
    response.body = response.read()
    connection.close()
    return response


def fleet(address):
    return json.loads(ask(address, "/api/fleet").body)


@pytest.fixture(scope="module")
def gateway(keys, tmp_path_factory):
    """With one open alert."""
    live = Live(tmp_path_factory.mktemp("site"))
    try:
        bundle = saved(recording_bundle(Sensor(name="t", high=1), step=60), live.folder / "site.kith")
        live.agent(bundle, "--set", "clock=data", "--trust", keys.folder / "trust.json")
        for minute in range(3):
            live.listener.send("t", 1234.5678, FIRST_MONDAY + minute * MINUTE)
        live.listener.wait("kith/gw/alerts/+")
        yield live
    finally:
        live.close()


@pytest.fixture(scope="module")
def address(gateway, keys):
    with serving(BrokerSettings(url=gateway.broker.url), keys) as found:
        yield found


@pytest.mark.parametrize(
    "headers",
    [
        {},
        {"content-type": "text/plain", "origin": "http://other.test"},
        OWN_PAGE | {"origin": "http://other.test"},
        OWN_PAGE | {"origin": "http://127.0.0.1"},
        OWN_PAGE | {"origin": "null"},
        OWN_PAGE | {"host": "other.test", "origin": "http://other.test"},
        OWN_PAGE | {"host": "localhost.other.test"},
        OWN_PAGE | {"host": "127.0.0.1.other.test"},
    ],
)
def test_only_its_own_page_may_read_or_command(gateway, address, headers):
    commands = len(gateway.listener.heard("kith/gw/command/ack"))
    assert ask(address, ACK, headers, '{"alert": "all"}').status == 403
    assert ask(address, "/api/fleet", headers).status == 403
    assert ask(address, ACK, OWN_PAGE | {"origin": address.rstrip("/")}, '{"alert": "all"}').status == 200
    assert wait_for(lambda: len(gateway.listener.heard("kith/gw/command/ack")) - commands) == 1


def test_it_listens_on_loopback_and_its_page_may_load_nothing_from_elsewhere(address):
    assert urlsplit(address).hostname == "127.0.0.1"
    page = ask(address, "/", {"host": "localhost:8000"})  # as through an SSH tunnel
    policy = page.getheader("content-security-policy")
    assert page.status == 200
    assert "default-src 'none'" in policy
    assert "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy


def test_any_other_address_needs_the_token(gateway):
    with serving(BrokerSettings(url=gateway.broker.url), None, host="0.0.0.0") as address:
        token = urlsplit(address).query.removeprefix("token=")
        assert len(token) >= 32
        for path in ("/", "/?token=", f"/?token={token[:-1]}", "/?token=%C3%A9", "/api/fleet", "/assets/app.js"):
            assert ask(address, path).status == 401, path
        welcome = ask(address, f"/?token={token}")
        assert welcome.status == 303
        assert "HttpOnly" in welcome.getheader("set-cookie")
        headers = OWN_PAGE | {"cookie": welcome.getheader("set-cookie").partition(";")[0], "host": "desk.test"}
        assert ask(address, "/api/fleet", headers).status == 200
        assert ask(address, ACK, headers | {"origin": "http://other.test"}, '{"alert": "all"}').status == 403


@pytest.mark.parametrize(
    ("path", "body", "status", "said"),
    [
        ("gw/ack", "{", 400, "truncated"),
        ("gw/ack", '{"alert": "%s"}' % ("x" * 20_000), 400, "16 KiB"),
        ("gw/snooze", '{"alert": "all", "seconds": -1}', 400, "seconds"),
        ("gw/ack", '{"alert": "gone"}', 409, "gone"),
        ("gw/teach", '{"label": "bias", "sensor": "t"}', 409, "no task faults"),
        ("gw/chart?sensor=u", None, 409, "no sensor 'u'"),
        ("gw/chart?sensor=t&span=0", None, 400, "span"),
        ("gw/trends?end=soon", None, 400, "end"),
        ("%23/sensors", None, 409, "no gateway '#'"),
    ],
    ids=lambda given: str(given)[:24],
)
def test_bad_input_gets_its_reason(address, path, body, status, said):
    response = ask(address, f"/api/gateways/{path}", body=body)
    assert (response.status, said in json.loads(response.body)["error"]) == (status, True)


def test_readings_leave_the_gateway_only_sealed_and_for_a_signed_command(gateway, address):
    assert json.loads(ask(address, "/api/gateways/gw/sensors").body)["sensors"][0]["value"] == 1234.5678
    assert ask(address, "/api/gateways/gw/chart?sensor=t").status == 200
    for kind in ("glance", "summary", "journal"):
        topic = f"kith/gw/reply/{kind}"
        gateway.listener.publish(f"kith/gw/command/{kind}", '{"request": "mine"}')
        assert "unsigned" in gateway.listener.wait(topic, lambda reply: reply["request"] == "mine")["error"]
        answers = [reply for reply in gateway.listener.heard(topic) if reply["ok"]]
        assert answers
        assert all(reply["sealed"] and "result" not in reply for reply in answers)


def test_malformed_messages_on_the_broker_change_nothing(gateway, address):
    naive = '{"task": "anomaly", "time": "2026-01-01T00:00:00", "score": 1, "alarm": true, "sensors": []}'
    for leaf in ("alerts", "alerts/x", "activity", "anomaly", "faults/t", "fill", "forecast"):
        for payload in (b"\xff", b"[]", b"[" * 50_000, naive):
            gateway.listener.publish(f"kith/gw/{leaf}", payload)
    said = {"task": "activity", "time": "2026-01-05T00:01:00Z", "label": "Last", "confidence": 1}
    gateway.listener.publish("kith/gw/activity", json.dumps(said))
    wait_for(lambda: fleet(address)["gateways"][0]["activity"])
    (shown,) = fleet(address)["gateways"]
    assert (len(shown["alerts"]), shown["anomaly"]) == (1, None)
    assert ask(address, "/api/gateways/gw/timeline").status == 200


def test_the_command_prints_its_address_and_ends_on_ctrl_c(gateway):
    words = ["console", "--broker", gateway.broker.url, "--port", "0"]
    command = [sys.executable, "-c", "from training.cli import main; main()", *words]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            (shown,) = fleet(process.stdout.readline().strip())["gateways"]
            assert "--keys" in shown["closed"]
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 0
        finally:
            process.kill()


def test_the_command_explains_what_stops_it(gateway, address, monkeypatch):
    words = "console", "--broker", gateway.broker.url, "--port"
    assert "choose another --port" in kith(*words, urlsplit(address).port, exits=2).stderr
    monkeypatch.setenv("KITH_CONSOLE_TOKEN", "short")
    assert "16 to 200" in kith(*words, 0, exits=2).stderr
    monkeypatch.setattr("training.console.find_spec", lambda name: None)
    assert ".[console]" in kith(*words, 0, exits=2).stderr
