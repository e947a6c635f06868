import shutil
import socket
import threading

import pytest
from click.testing import CliRunner

from edge_runtime.agent.cli import kith_agent
from edge_runtime.agent.doctor import machine
from edge_runtime.data.sensors import Sensor
from edge_runtime.data.source import Source
from edge_runtime.times import DAY
from tests.support.live import needs_mosquitto
from tests.support.sites import recording_bundle, saved
from tests.support.wire import sparkplug

SENSORS = (
    Sensor(name="temperature", unit="°C", usual=(18, 21, 24)),
    Sensor(name="door", kind="state", source=Source(topic="zigbee2mqtt/Front door", field="contact")),
    Sensor(name="power", source=Source(topic="zigbee2mqtt/Plug", field="power")),
)


@pytest.fixture
def doctor(live, monkeypatch):
    bundle = saved(recording_bundle(*SENSORS), live.folder / "site.kith")

    def run(*more, exits, url=None, runtime=False):
        if not runtime:  # half a second each time
            monkeypatch.setattr(machine, "_TRY_RUNTIME", "print('any')")
        words = ["doctor", "--broker", url or live.broker.url, "--gateway", "gw", "--state", live.folder / "gw"]
        words += ["--set", f"bundle={bundle}", "--listen", "2s", *more]
        result = CliRunner().invoke(kith_agent, [*map(str, words)], catch_exceptions=False)
        assert result.exit_code == exits, result.output
        return " ".join(result.stdout.split())

    return run


def test_last_values_come_from_the_recording_beside_a_running_agent_and_after_it(live, doctor):
    agent = live.agent("--set", f"bundle={live.folder / 'site.kith'}")
    live.listener.send("temperature", 21.5)
    live.listener.publish("zigbee2mqtt/Front door", '{"contact": true}')
    live.listener.publish("kith/gw/command/ack", '{"alert": "all"}')
    live.listener.wait("kith/gw/reply/ack")
    report = doctor(exits=0, runtime=True)
    assert "passes the bundle's self-tests" in report and "ok agent gw is online" in report
    assert live.listener.heard("kith/gw/availability") == ["online"]
    agent.stop()
    for said in (report, doctor(exits=0)):
        assert "ok sensor temperature: 21.5 °C, " in said and "ok sensor door: on, " in said and " s ago" in said
        assert "power: never heard on zigbee2mqtt/Plug" in said


def test_it_explains_a_wrong_topic_field_and_unit(live, doctor):
    for topic, payload in {
        "sensors/temperature": "70.7",
        "zigbee2mqtt/Front Door": '{"contact": true}',
        "zigbee2mqtt/Plug": '{"watts": 3}',
    }.items():
        (live.listener or live.listen()).publish(topic, payload, retain=True)
    live.listener.connection.flush()
    report = doctor("--listen", "4s", exits=0)
    assert "70.7 °C, retained, of unknown age" in report and "°F to °C" in report
    assert "Messages do come on zigbee2mqtt/Front Door" in report
    assert """without the field power, such as b'{"watts": 3}'""" in report
    assert not (live.folder / "gw").exists()


def test_sparkplug_data_whose_birth_only_the_doctor_missed_is_no_failure(live, doctor):
    data = "spBv1.0/P/NDATA/Edge"
    live.listen().publish("sensors/temperature", "21", retain=True)
    live.listener.publish(data, sparkplug({"alias": 1, "float_value": 2}), retain=True)
    live.listener.connection.flush()
    report = doctor("--set", f'sources.power={{topic="{data}", field="Power"}}', exits=0)
    assert "warn device no birth of P/Edge came" in report


def test_it_shows_an_undecodable_payload_harmlessly(live, doctor):
    live.listen().publish("sensors/temperature", "\x1b[2Jwarm", retain=True)
    live.listener.connection.flush()
    report = doctor(exits=1)
    assert "FAIL payload sensors/temperature: 1 not read" in report and "\x1b" not in report


def test_it_fails_when_no_sensor_is_heard(live, doctor):
    live.new_broker()
    assert "FAIL sensors no sensor was heard" in doctor(exits=1)


def test_it_says_that_the_broker_is_away_and_blames_no_sensor(live, doctor):
    live.new_broker(start=False)
    report = doctor(exits=1)
    assert "FAIL broker cannot reach the broker" in report and "never heard" not in report


@needs_mosquitto
def test_it_says_that_the_login_is_refused(live, doctor):
    live.new_broker("allow_anonymous false")
    assert "refused the login" in doctor(exits=1)


def test_it_names_a_refused_subscription(doctor):
    """mosquitto's ACL file never refuses one, so this broker is three packets long."""

    def refuse_all(server):
        with server.accept()[0] as client, client.makefile("rb") as stream:
            stream.read(stream.read(2)[1])
            client.sendall(b"\x20\x02\x00\x00")
            length = stream.read(2)[1]
            packet = stream.read(length if length < 128 else length - 128 + 128 * stream.read(1)[0])
            count = packet.count(b"kith/") + packet.count(b"zigbee2mqtt/") + 1
            client.sendall(bytes([0x90, 2 + count]) + packet[:2] + b"\x80" * count)
            stream.read()

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=refuse_all, args=(server,), daemon=True).start()
        assert "refused the subscription to" in doctor(url=f"127.0.0.1:{server.getsockname()[1]}", exits=1)


def test_a_crash_of_onnxruntime_is_a_finding(live, doctor, monkeypatch):
    monkeypatch.setattr(machine, "_TRY_RUNTIME", "import os; os.kill(os.getpid(), 9)")
    assert "FAIL runtime onnxruntime crashes here" in doctor(
        url=live.new_broker(start=False).url, exits=1, runtime=True
    )


def test_a_clock_before_the_training_and_a_full_disk_fail(live, doctor, monkeypatch):
    assert machine.check_clock(machine.time.time_ns() // 1000 + 2 * DAY).level == "FAIL"
    assert machine.check_clock().level != "FAIL"
    usage = shutil.disk_usage(live.folder)
    for free, finding in ((10, "FAIL disk 10 MiB free"), (500, "warn disk 500 MiB free")):
        monkeypatch.setattr(shutil, "disk_usage", lambda _, free=free: usage._replace(free=free << 20))
        assert finding in doctor(url=live.new_broker(start=False).url, exits=1)
