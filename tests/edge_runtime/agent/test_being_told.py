"""Whoever must know is told, and whatever keeps an alert back can be seen and ended."""

import json
import os
import stat

import pytest

from edge_runtime.agent.parts.state_folder import owning
from edge_runtime.alerts.commands import Maintenance, Snooze
from edge_runtime.data.sensors import Sensor
from edge_runtime.storage import database
from edge_runtime.times import HOUR, MINUTE, SECOND, iso

LEAK = Sensor(name="leak", kind="state", high=0.5)
PROBE = Sensor(name="t", period=5, max_age=20)


def keep_reporting(gateway, names, seconds):
    for _ in range(seconds // 4):
        for name in names:
            gateway.send(name, "1")
        gateway.wait(4 * SECOND)


def signed(gateway, kind, arguments):
    gateway.parts.services.commands()[kind].handle(arguments)
    gateway.turn()


@pytest.mark.parametrize("period", [4, None])
@pytest.mark.parametrize("put_aside", [None, "ack", "snooze"])
def test_a_second_death_is_announced(gateway, period, put_aside):
    gateway.start(*(Sensor(name=name, period=period, max_age=60) for name in ("garden", "freezer")))
    gateway.send("garden", "5")
    keep_reporting(gateway, ["freezer"], 48)
    gateway.wait(20 * SECOND)
    if put_aside:
        assert gateway.command(put_aside, alert="all")["result"]["alerts"]
    gateway.wait(MINUTE)
    last = gateway.published("kith/gw/alerts")[-1]
    assert "freezer" in last["sensors"]
    assert not (last["acknowledged"] or last["snoozed_until"])


def test_a_sensor_stamped_long_ago_counts_unless_it_has_said_something_newer(gateway):
    gateway.start(LEAK, step=1)
    gateway.send("leak", {"value": "on", "time": iso(gateway.now - 5 * HOUR)})
    gateway.wait(10 * SECOND)
    gateway.start()
    gateway.send("leak", {"value": "off", "time": iso(gateway.now - 6 * HOUR)})
    gateway.wait(2 * MINUTE)
    assert gateway.news() == [("limit/leak/above", "open")]
    gateway.send("leak", {"value": "off", "time": iso(gateway.now - 4 * HOUR)})
    gateway.wait(2 * MINUTE)
    assert gateway.news()[1:] == [("limit/leak/above", "cleared")]


def test_a_bridge_that_repeats_its_cache_does_not_revive_a_dead_sensor(gateway):
    gateway.start(Sensor(name="t", max_age=600))
    cached = {"value": 20, "time": iso(gateway.now - SECOND)}
    for _ in range(5):
        gateway.send("t", cached)
        gateway.wait(4 * MINUTE)
    assert gateway.news() == [("silent/t", "open")]


def test_an_unsigned_snooze_hides_nothing_critical_and_a_signed_one_shows_what_it_holds_back(gateway):
    gateway.start(LEAK, step=1)
    gateway.send("leak", "on")
    (alert,) = gateway.retained_alerts()
    assert "critical" in gateway.command("snooze", alert=alert["id"])["error"]
    assert gateway.command("snooze", alert="all")["result"]["need_keys"] == [alert["id"]]

    signed(gateway, "snooze", Snooze(alert="all", seconds=86400))
    for value in ("off", "on"):
        gateway.send("leak", value)
        gateway.wait(2 * MINUTE)
    gateway.start()
    assert [snooze["alert"] for snooze in gateway.status["snoozes"]] == [alert["id"]]
    assert [each["key"] for each in gateway.status["held_back"]] == ["limit/leak/above"]
    assert len(gateway.news()) == 2

    assert gateway.command("snooze", alert=alert["id"], seconds=0)["ok"]
    gateway.wait(4 * SECOND)
    assert gateway.news()[2:] == [("limit/leak/above", "open")]
    assert gateway.status["snoozes"] == gateway.status["held_back"] == []


def test_maintenance_outlasts_a_boot_in_the_past_and_then_leaves_the_status(gateway):
    gateway.start(LEAK)
    gateway.send("leak", "off")
    signed(gateway, "maintenance", Maintenance(seconds=600))
    until = gateway.status["maintenance_until"]
    gateway.stop()
    gateway.clock.error = -10_000 * HOUR
    gateway.start()
    gateway.step_clock(10_000 * HOUR)
    assert gateway.status["maintenance_until"] == until
    gateway.wait(604 * SECOND)
    assert gateway.status["maintenance_until"] is None


def test_a_twins_retained_alert_stays_for_as_long_as_the_twin_does(gateway):
    gateway.start(LEAK)
    gateway.send("leak", "on")
    (own,) = gateway.retained_alerts()
    gateway.broker.retained["kith/gw/alerts/twins"] = json.dumps(own | {"id": "twins"}).encode()
    gateway.parts.brokers.main.has_twin = True
    for _ in range(10):
        gateway.cut()
        gateway.mend()
        gateway.wait(16 * SECOND)
    assert len(gateway.retained_alerts()) == 3
    gateway.parts.brokers.main.has_twin = False
    gateway.wait(3 * MINUTE)
    assert gateway.retained_alerts() == [own]
    assert gateway.news("gateway") == [("gateway/twin", "open"), ("gateway/twin", "cleared")]


def test_a_long_outage_of_the_only_broker_is_told_afterwards(gateway):
    gateway.start(PROBE)
    gateway.send("t", "1")
    gateway.cut()
    gateway.wait(10 * MINUTE)
    gateway.mend()
    keep_reporting(gateway, ["t"], 180)
    assert gateway.news() == [("gateway/broker/main", "open"), ("gateway/broker/main", "cleared")]


def test_home_assistant_gets_the_alert_that_opened_while_it_was_away(gateway):
    gateway.start(LEAK, Sensor(name="b", high=5))
    gateway.wait(6 * MINUTE)
    gateway.send("b", "9")
    gateway.publish("homeassistant/status", "offline")
    gateway.send("leak", "on")
    for _ in range(2):
        gateway.publish("homeassistant/status", "online")
        gateway.wait(MINUTE)
    assert [alert["sensors"] for alert in gateway.published("kith/gw/alerts")] == [["b"], ["leak"], ["leak"]]


def test_on_a_read_only_disk_it_starts_with_its_alerts_says_so_and_saves_again_once_it_can(gateway, monkeypatch):
    gateway.start(LEAK, Sensor(name="b", high=5))
    gateway.send("leak", "on")
    gateway.stop()

    def refuse(*_):
        raise OSError(30, "Read-only file system")

    with monkeypatch.context() as read_only:
        read_only.setattr(database, "_open", refuse)
        gateway.start()
        gateway.send("b", "9")
        gateway.wait(8 * SECOND)
    assert sorted(alert["key"] for alert in gateway.retained_alerts()) == [
        "gateway/disk",
        "limit/b/above",
        "limit/leak/above",
    ]
    gateway.wait(3 * MINUTE)
    gateway.kill()
    gateway.start()
    assert sorted(alert.key for alert in gateway.parts.alerts.policy.open_alerts) == [
        "limit/b/above",
        "limit/leak/above",
    ]


def test_a_result_that_the_bundle_no_longer_gives_is_withdrawn_also_after_a_restart(gateway):
    gateway.start(LEAK)
    gateway.parts.store.put("result_topics", ["kith/gw/faults/old"])
    gateway.broker.retained["kith/gw/faults/old"] = b'{"label": "bias"}'
    gateway.start()
    assert gateway.broker.retained["kith/gw/faults/old"] == b""


def test_only_its_owner_can_read_the_state_even_in_an_open_folder_from_an_earlier_version(gateway):
    gateway.start(LEAK)
    gateway.stop()
    (gateway.folder / "recording.db").chmod(0o644)
    gateway.folder.chmod(0o755)
    umask = os.umask(0o022)
    try:
        with owning(gateway.folder):
            gateway.start()
            gateway.send("leak", "on")
            gateway.wait(MINUTE)
    finally:
        os.umask(umask)
    assert {stat.S_IMODE(path.stat().st_mode) for path in gateway.folder.iterdir()} == {0o600}


def test_a_leak_that_the_disk_failed_to_keep_is_taken_up_from_the_broker_and_an_old_one_is_not(gateway):
    gateway.start(LEAK, step=1)
    gateway.send("leak", "on")
    old = dict(gateway.broker.retained)
    gateway.send("leak", "off")
    gateway.wait(2 * MINUTE)
    gateway.stop()
    gateway.broker.retained = old  # as after the broker's own power cut
    gateway.start()
    gateway.wait(2 * MINUTE)
    assert gateway.retained_alerts() == []

    for each in (gateway.parts.store.db, gateway.parts.recording._db):
        each.execute("PRAGMA query_only=ON")
    gateway.send("leak", "on")
    gateway.wait(8 * SECOND)
    gateway.start()
    gateway.wait(5 * MINUTE)
    assert [alert["key"] for alert in gateway.retained_alerts()] == ["limit/leak/above"]
    gateway.send("leak", "off")
    gateway.wait(2 * MINUTE)
    assert [state for _, state in gateway.news("limit")] == ["open", "cleared"] * 2
