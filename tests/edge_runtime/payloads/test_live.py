import time

from edge_runtime.data.sensors import Sensor
from edge_runtime.payloads import sparkplug_schema as schema
from edge_runtime.times import MINUTE
from tests.support.commands import kith
from tests.support.live import needs_mosquitto, wait_for
from tests.support.sites import recording_bundle, saved
from tests.support.wire import NOW, encoded, sensor, session, sparkplug

pytestmark = needs_mosquitto
DDATA = "spBv1.0/P/DDATA/Edge/Pump"


def test_a_gateway_waits_for_a_birth_and_asks_only_if_allowed_and_only_once(live, tmp_path):
    bundle = saved(recording_bundle(sensor("flow", DDATA, field="Flow")), tmp_path / "1.kith")
    listener = live.listen()
    listener.connection.subscribe("spBv1.0/P/NCMD/#")
    live.agent(bundle, gateway="quiet")
    live.agent(bundle, "--set", "sparkplug.rebirth=true", gateway="asks")
    listener.wait("spBv1.0/P/NCMD/Edge")
    listener.publish(DDATA, sparkplug({"alias": 1, "float_value": 2}, seq=9))
    for gateway, remedy in ("quiet", "sparkplug.rebirth = true"), ("asks", "publish NCMD"):
        status = listener.wait(f"kith/{gateway}/status", lambda status: status["problems"])
        assert "waiting for birth" in status["problems"][0]
        assert remedy in status["problems"][0]
    listener.publish("spBv1.0/P/NBIRTH/Edge", sparkplug(session(0), seq=0))
    flow = {"name": "Flow", "alias": 1, "datatype": schema.FLOAT, "float_value": 2}
    listener.publish("spBv1.0/P/DBIRTH/Edge/Pump", sparkplug(flow, seq=1))
    for gateway in ("quiet", "asks"):
        listener.wait(f"kith/{gateway}/status", lambda status: not status["sensors_missing"] and not status["problems"])
    assert len(listener.heard("spBv1.0/P/NCMD/#")) == 1


def test_aliases_are_not_trusted_after_the_broker_was_away(live, tmp_path):
    live.agent(saved(recording_bundle(sensor("flow", DDATA, field="Flow")), tmp_path / "1.kith"))
    live.listener.publish("spBv1.0/P/NBIRTH/Edge", sparkplug(session(0), seq=0))
    flow = {"name": "Flow", "alias": 1, "datatype": schema.FLOAT, "float_value": 2}
    live.listener.publish("spBv1.0/P/DBIRTH/Edge/Pump", sparkplug(flow, seq=1))
    live.listener.wait("kith/gw/status", lambda status: status.get("sparkplug", {}).get("waiting_for_birth") == [])
    live.broker.stop()
    live.broker.start()
    listener = live.listen()
    listener.wait("kith/gw/availability")
    listener.publish(DDATA, sparkplug({"alias": 1, "float_value": 900}, seq=2))  # as after an unheard birth
    status = listener.wait("kith/gw/status", lambda status: "waiting for birth" in str(status["problems"]))
    assert status["missing"] == ["flow"]


def test_a_late_gateway_reads_aliases_by_the_births_that_the_broker_kept(live, tmp_path):
    flow = sparkplug({"name": "Flow", "alias": 1, "datatype": schema.FLOAT, "float_value": 2}, seq=1)
    live.listen().publish("$sparkplug/certificates/spBv1.0/P/DBIRTH/Edge/Pump", flow, retain=True)
    live.agent(saved(recording_bundle(sensor("flow", DDATA, field="Flow")), tmp_path / "1.kith"))
    live.listener.publish(DDATA, sparkplug({"alias": 1, "float_value": 3}, seq=9, timestamp=None))
    assert not live.listener.wait("kith/gw/status", lambda status: not status["sensors_missing"])["problems"]


def test_the_status_follows_a_new_gateway_s_first_readings(live, tmp_path):
    live.agent(saved(recording_bundle(Sensor(name="room")), tmp_path / "site.kith"))
    first = live.listener.wait("kith/gw/status")
    live.listener.send("room", 21)
    status = live.listener.wait("kith/gw/status", lambda status: not status["sensors_missing"])
    assert status["uptime_s"] - first["uptime_s"] < 59  # not the status of each minute


def test_a_sensor_in_another_unit_is_reported_until_a_new_bundle_mends_it(live, tmp_path):
    def bundle(usual):
        return saved(recording_bundle(Sensor(name="room", unit="°C", usual=usual)), tmp_path / "site.kith")

    agent, times = live.agent(bundle((19, 21, 23)), "--set", "clock=data"), iter(range(NOW, 2 * NOW, MINUTE))

    def alerts(state):
        live.listener.send("room", 70, next(times))
        time.sleep(0.25)
        return [alert for alert in live.listener.heard("kith/gw/alerts") if alert["state"] == state]

    (alert,) = wait_for(lambda: alerts("open"), "the report")
    assert (alert["sensors"], "(°F to °C)" in alert["message"]) == (["room"], True)
    agent.stop()
    live.agent(bundle((66, 70, 74)), "--set", "clock=data")
    assert wait_for(lambda: alerts("cleared"), "its end")[0]["id"] == alert["id"]


def test_a_drafted_config_tells_senders_apart_and_follows_their_units(live, tmp_path):
    def send(serial, value, unit):
        live.listener.publish("plant/data", encoded({"serial": serial, "temp": value, "unit": unit}))

    capture = [{"serial": serial, "temp": 4.5, "unit": "C"} for serial in ("A1", "B2")]
    (tmp_path / "heard").write_text(
        "".join(f"{NOW // 10**6}\t0\tplant/data\t{encoded(each).hex()}\n" for each in capture)
    )
    kith("init", tmp_path / "heard", "-o", tmp_path / "site.toml")
    limits = [f'--set=sensors."plant/{serial}/temp".high=30' for serial in ("A1", "B2")]
    kith("train", "--config", tmp_path / "site.toml", *limits, "--no-report", "-o", tmp_path / "site.kith")
    live.agent(tmp_path / "site.kith")
    send("A1", 68, "F")
    send("C3", 99, "C")
    send("B2", 31, "C")
    assert live.listener.wait("kith/gw/alerts")["sensors"] == ["plant/B2/temp"]
