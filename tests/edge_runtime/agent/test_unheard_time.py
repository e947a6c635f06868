"""Time in which the gateway could not hear is unknown: it opens no alert, clears none, and is recorded as such."""

from datetime import datetime

import numpy as np
import pytest
from msgspec.structs import replace

from edge_runtime.data.readings import LATE, RECONNECTED, REPORTED, RESUMED, UNHEARD
from edge_runtime.data.sensors import Sensor
from edge_runtime.data.source import Source
from edge_runtime.engine.engine import Engine
from edge_runtime.tasks.results import Concern
from edge_runtime.times import DAY, HOUR, MINUTE, NEVER, SECOND, to_instant
from tests.support.sites import recording_bundle
from training.config.site import Site
from training.history.read import read_history
from training.history.write import write_long

LEAK = Sensor(name="leak", kind="state", high=0.5)
PROBE = Sensor(name="t", period=5, max_age=20)
OPEN, CLEARED = ("limit/leak/above", "open"), ("limit/leak/above", "cleared")


def away(gateway, how, span, meanwhile=lambda: None):
    """Every way in which a gateway can miss a while."""
    if how == "frozen":
        meanwhile()
        gateway.clock.true += span
        gateway.turn()
        return
    if how in ("stopped", "killed", "killed, clock behind"):
        gateway.stop() if how == "stopped" else gateway.kill()
    else:
        gateway.cut(silently=how == "cut silently")
    gateway.wait(span // 2)
    meanwhile()
    gateway.wait(span // 2)
    gateway.clock.error -= 5 * HOUR * (how == "killed, clock behind")
    gateway.mend(keep_session=how != "session lost") if gateway.agent else gateway.start()


WAYS = ["stopped", "killed", "killed, clock behind", "cut", "cut silently", "session lost", "frozen"]


def recorded(gateway):
    gateway.parts.recorder.flush()
    gateway.parts.recorder.wait()
    return gateway.parts.recording.read(0, NEVER, gateway.bundle.manifest.sensors)


@pytest.mark.parametrize("how", WAYS)
def test_no_silence_is_invented_and_a_real_one_is_still_noticed(gateway, how):
    gateway.start(PROBE)
    gateway.send("t", "20")
    gateway.wait(4 * SECOND)
    away(gateway, how, 4 * MINUTE)
    gateway.wait(8 * SECOND)
    assert gateway.news() == []
    gateway.wait(20 * SECOND)
    assert gateway.news() == [("silent/t", "open")]


@pytest.mark.parametrize("how", WAYS)
def test_a_leak_that_is_still_on_is_not_cleared(gateway, how):
    gateway.send("leak", "off", retain=True)
    gateway.start(LEAK, step=1)
    gateway.wait(5 * MINUTE)
    gateway.send("leak", "on")
    away(gateway, how, MINUTE)
    gateway.step_clock(-gateway.clock.error)
    gateway.wait(5 * MINUTE)
    assert gateway.news() == [OPEN]
    gateway.send("leak", "off")
    gateway.wait(2 * MINUTE)
    assert gateway.news() == [OPEN, CLEARED]


@pytest.mark.parametrize("how", ["stopped", "killed", "cut"])
def test_a_leak_that_came_back_during_a_gap_was_never_clear(gateway, how):
    gateway.start(LEAK, step=1)
    for value in ("on", "off"):
        gateway.send("leak", value)
        gateway.wait(10 * SECOND)
    away(gateway, how, 4 * MINUTE, lambda: gateway.send("leak", "on"))
    gateway.wait(5 * MINUTE)
    assert gateway.news() == [OPEN]


@pytest.mark.parametrize("how", ["stopped", "killed", "cut"])
def test_a_pulse_that_the_broker_queued_raises_its_alert(gateway, how):
    gateway.start(LEAK, Sensor(name="smoke", kind="event", high=0), Sensor(name="bell", kind="event", high=3), step=10)
    gateway.send("leak", "off")
    sent = [("leak", "on"), ("leak", "off"), ("smoke", "1"), *[("bell", "1")] * 9]
    away(gateway, how, 4 * MINUTE, lambda: [gateway.send(*each) for each in sent])
    gateway.wait(3 * MINUTE)
    assert sorted(gateway.news()) == sorted(
        [OPEN, CLEARED, ("limit/smoke/above", "open"), ("limit/smoke/above", "cleared")]
    )


def test_a_retained_value_that_is_known_to_have_changed_does_clear(gateway):
    gateway.send("leak", "off", retain=True, qos=0)
    gateway.start(LEAK, step=1)
    gateway.send("leak", "on", retain=True, qos=0)
    gateway.wait(5 * SECOND)
    away(gateway, "stopped", MINUTE, lambda: gateway.send("leak", "off", retain=True, qos=0))
    gateway.wait(2 * MINUTE)
    assert gateway.news() == [OPEN, CLEARED]


def test_a_tasks_all_clear_after_a_gap_waits_for_one_of_its_sensors(gateway):
    gateway.start(LEAK, Sensor(name="door"))
    concern = Concern(key="anomaly/site", time=gateway.now, active=True, sensors=("door",))
    gateway.parts.alerts.take([concern])
    away(gateway, "cut", MINUTE)
    gateway.parts.alerts.take([replace(concern, time=gateway.now, active=False, sensors=())])
    gateway.send("leak", "off")
    gateway.wait(MINUTE)
    assert gateway.news() == [("anomaly/site", "open")]
    gateway.send("door", "1")
    gateway.wait(8 * SECOND)
    assert gateway.news() == [("anomaly/site", "open"), ("anomaly/site", "cleared")]


@pytest.mark.parametrize("how", ["stopped", "killed", "cut"])
def test_lasting_adds_up_the_heard_time_and_no_other(gateway, how):
    gateway.start(replace(LEAK, lasting=300))
    gateway.send("leak", "on")
    for _ in range(2):
        gateway.wait(2 * MINUTE)
        away(gateway, how, 4 * MINUTE)
    assert gateway.news() == []
    gateway.wait(2 * MINUTE)
    assert gateway.news() == [OPEN]


@pytest.mark.parametrize("period", [None, 10])
@pytest.mark.parametrize("qos", [0, 1])
@pytest.mark.parametrize("how", ["stopped", "killed", "cut", "deployed"])
@pytest.mark.parametrize("tens_of_seconds", [3, 20])
def test_a_counters_steady_pace_crosses_no_limit_after_a_gap(gateway, period, qos, how, tens_of_seconds):
    gateway.start(
        meter := Sensor(name="water", kind="counter", period=period, high=15, low=5 if period else None), step=10
    )

    def flow(reports):
        for _ in range(reports):
            gateway.send("water", str((gateway.clock.true // SECOND) % 10**6), qos=qos)
            gateway.wait(10 * SECOND)

    flow(5)
    if how == "deployed":
        gateway.deploy(meter, step=10)
    else:
        away(gateway, how, 2 * SECOND, lambda: flow(tens_of_seconds))
    flow(5)
    assert gateway.news() == []
    gateway.send("water", str((gateway.clock.true // SECOND) % 10**6 + 100))
    gateway.wait(20 * SECOND)
    assert gateway.news() == [("limit/water/above", "open")]


def test_a_second_broker_that_is_away_is_one_alert_and_the_first_ones_sensors_are_still_watched(gateway):
    soil = replace(PROBE, name="soil", source=Source(topic="lora/soil", broker="lora"))
    gateway.start(PROBE, soil, overrides=["brokers.lora.url=mqtt://127.0.0.1:1"])
    gateway.publish("lora/soil", "3", broker="lora")
    gateway.cut("lora")
    gateway.wait(6 * MINUTE)
    assert gateway.news() == [("silent/t", "open"), ("gateway/broker/lora", "open")]


@pytest.mark.parametrize(("how", "back"), [("stopped", RESUMED), ("session lost", RECONNECTED)])
def test_the_recording_marks_the_gap_and_a_pulled_file_replays_it(gateway, tmp_path, how, back):
    mode = Sensor(name="mode", kind="category", categories=("auto", "off"))
    gateway.start(PROBE, mode)
    gateway.send("mode", "off")
    gateway.send("t", "20")
    began = gateway.now
    away(gateway, how, 4 * MINUTE, lambda: gateway.send("t", "21"))
    history = recorded(gateway)
    readings = history.readings
    assert readings.origin[readings.sensor == 1].tolist() == [REPORTED, UNHEARD, back]
    assert (LATE in readings.origin) == (back == RESUMED)
    assert readings.time[readings.origin == UNHEARD].tolist() == [began] * 2

    last = gateway.parts.recording.newest_before(NEVER, history.sensors)
    assert last.time[last.sensor == 1] < began

    write_long(path := tmp_path / "pulled.csv", history)
    again = read_history([path], Site.load(), history.sensors).history.readings
    for column in ("time", "sensor", "value", "origin"):
        np.testing.assert_array_equal(getattr(again, column), getattr(readings, column))
    out = Engine(recording_bundle(PROBE, mode)).feed(again)
    assert not any(concern.active for concern in out.concerns)
    assert [contact.kind for contact in out.contacts][:2] == ["lost", "back"]


def test_what_the_disk_refused_is_marked_as_unheard(gateway, monkeypatch):
    gateway.start(LEAK)
    gateway.send("leak", "off")
    gateway.wait(MINUTE)
    with monkeypatch.context() as full:
        full.setattr(gateway.parts.recording, "append", lambda *_: 1 / 0)
        gateway.send("leak", "on")
        gateway.wait(MINUTE)
        gateway.deploy(LEAK)
    assert gateway.engine.stream.value.tolist() == [1]
    gateway.wait(5 * MINUTE)
    readings = recorded(gateway).readings
    assert list(zip(readings.origin.tolist(), map(str, readings.value), strict=True)) == [
        (REPORTED, "0.0"),
        (UNHEARD, "nan"),
        (RECONNECTED, "1.0"),
    ]
    assert gateway.news("gateway") == [("gateway/disk", "open"), ("gateway/disk", "cleared")]


def test_a_change_survives_a_power_cut_a_moment_later_and_a_year_off(gateway):
    gateway.start(Sensor(name="door", kind="state"))
    gateway.wait(HOUR, every=5 * MINUTE)
    gateway.send("door", "on")
    gateway.wait(SECOND)
    away(gateway, "killed", 365 * DAY)
    assert gateway.engine.stream.value.tolist() == [1]


def test_a_restless_switch_costs_the_card_no_more_writes_than_steady_readings(gateway, monkeypatch):
    def toggle_for(seconds):
        for second in range(seconds):
            gateway.send("door", str(second % 2))
            gateway.wait(SECOND)

    gateway.start(Sensor(name="door", kind="state"))
    toggle_for(150)  # a young agent writes more often, and the first changes are written at once
    writes = []
    monkeypatch.setattr(gateway.parts.recording, "append", lambda *what: writes.append(what))
    toggle_for(120)
    assert 4 <= len(writes) <= 5


def test_an_update_judges_the_held_values_by_its_own_limits_and_not_in_the_past(gateway):
    a, b = Sensor(name="a", high=5), Sensor(name="b", high=50)
    gateway.start(a, b, Sensor(name="c", high=5), step=1)
    for name in "abc":
        gateway.send(name, "9")
    gateway.wait(HOUR, every=5 * MINUTE)
    began = gateway.now
    gateway.deploy(replace(a, high=50), replace(b, high=5), step=1)
    gateway.wait(2 * MINUTE)
    assert gateway.news()[2:] == [("limit/c/above", "cleared"), ("limit/b/above", "open"), ("limit/a/above", "cleared")]
    gone, *judged = gateway.published("kith/gw/alerts")[2:]
    assert gone["message"].startswith("No longer watched")
    assert all(to_instant(datetime.fromisoformat(each["time"])) >= began for each in judged)
