"""A simulated Zigbee2MQTT home is set up in a real browser, from an empty folder to a notified limit."""

import json
import math
import os
import subprocess
import time
import zipfile

import pytest

from edge_runtime.bundle.bundle import Bundle
from edge_runtime.times import HOUR, MINUTE, iso
from tests.support.browser import NARROW, expect, overflows
from tests.support.live import needs_mosquitto, wait_for
from tests.support.webhook import SECRET
from tests.support.wire import expose, zigbee_device

PASSWORD = "br0ker p@ss"
PASSPHRASE = "correct horse battery"
MARKUP = "<img src=x onerror=alert(1)>"
BY_HAND = "# The freezer is in the cellar, behind the skis.\n"
LEAK_RULE = {"name": "cellar/water_leak", "sensor": "cellar/water_leak", "severity": "critical"}
SHOTS = os.environ.get("KITH_SCREENSHOTS")


@pytest.fixture
def bridge(live, tmp_path):
    """Gives a function that publishes a device's state, on a broker that needs a login."""
    subprocess.run(["mosquitto_passwd", "-b", "-c", tmp_path / "passwords", "kith", PASSWORD], check=True)
    (tmp_path / "password").write_text(PASSWORD)
    live.new_broker("allow_anonymous false", f"password_file {tmp_path / 'passwords'}")
    listener = live.listen(username="kith", password_file=tmp_path / "password")
    thermometer = expose("temperature", unit="°C")
    motion = expose("occupancy", "binary", value_on=True, value_off=False)
    devices = {"freezer": thermometer, "study": thermometer, MARKUP: thermometer, "bedroom": motion, "pir 2": motion}
    devices["cellar"] = expose("water_leak", "binary", value_on=True, value_off=False)
    listed = [zigbee_device(name, exposed) for name, exposed in devices.items()]
    listener.publish("zigbee2mqtt/bridge/devices", json.dumps(listed), retain=True)

    def publish(device, **state):
        listener.publish(f"zigbee2mqtt/{device}", json.dumps(state), retain=True)

    publish("freezer", temperature=-19.0)
    publish("study", temperature=20.5)
    return publish


def export(path):
    """Up to now, as Home Assistant names things. The freezer is open for a while. It is too short for a network."""
    end = time.time_ns() // 1000 // HOUR * HOUR
    rows = ["entity_id,state,last_changed"]
    for step in range(60):
        when = iso(end - (60 - step) * 10 * MINUTE)
        freezer = -9 if 40 <= step < 44 else -19 + math.sin(step / 3)
        rows.append(f"sensor.freezer_temperature,{freezer:.1f},{when}")
        rows.append(f"sensor.th_0x5a,{20 + math.sin(step / 20):.2f},{when}")
    path.write_text("\n".join(rows))
    return path


class Visitor:
    """Clicks through the pages, and keeps all that they were sent. KITH_SCREENSHOTS names a folder for pictures."""

    def __init__(self, page):
        self.page = page
        self.seen = []

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def type(self, label, text):
        self.page.get_by_label(label, exact=True).locator("visible=true").fill(text)

    def sees(self, text):
        expect(self.page.get_by_text(text).locator("visible=true").first).to_be_visible(timeout=120_000)
        assert not overflows(self.page)
        self.seen.append(self.page.content())
        for width in (1100, NARROW["viewport"]["width"]) if SHOTS else ():
            self.page.set_viewport_size({"width": width, "height": 740})
            self.page.screenshot(path=f"{SHOTS}/{len(self.seen):02}-{width}.png", full_page=True)


@needs_mosquitto
def test_from_an_empty_folder_to_a_watched_site_and_its_settings(live, bridge, owner, webhook, visit, tmp_path, caplog):
    page = visit(owner.address, timezone_id="Europe/Berlin", **NARROW)
    visitor = Visitor(page)
    connect_to_the_broker(visitor, live)
    find_the_sensors(visitor, owner)
    add_an_export(visitor, owner, export(tmp_path / "history.csv"))
    train(visitor, owner)
    notify(visitor, webhook)
    start_the_gateway(visitor, owner)
    set_a_limit_and_a_rule(visitor, owner)

    bridge("freezer", temperature=-5.0)
    webhook.wait("freezer/temperature is above -12")
    bridge("cellar", water_leak=True)
    webhook.wait("cellar/water_leak")
    assert BY_HAND in owner.folder.config.read_text()
    routes = ("broker", "notifications", "keys", "settings", "job")
    bundles = [zipfile.ZipFile(path).read("manifest.json") for path in owner.folder.root.rglob("*.kith")]
    files = [path.read_bytes() for path in [owner.folder.config, *owner.folder.state.glob("*.log")]]
    shown = repr([visitor.seen, [owner.get(route) for route in routes], caplog.text, bundles, files])
    assert not [secret for secret in (PASSWORD, PASSPHRASE, SECRET) if secret in shown]


def connect_to_the_broker(visitor, live):
    visitor.sees("Where do your sensors publish?")
    visitor.type("Address", live.broker.url)
    visitor.type("User name", "kith")
    visitor.type("Password", "wrong")
    visitor.press("Connect")
    visitor.sees("refused the login")
    visitor.type("Password", PASSWORD)
    visitor.press("Connect")


def find_the_sensors(visitor, owner):
    visitor.sees("Find your sensors")
    visitor.press("Listen")
    expect(visitor.page.get_by_role("progressbar")).to_be_visible()
    visitor.press("That is enough")
    visitor.sees("6 sensors found")
    visitor.type("Room of pir 2/occupancy", "kitchen")
    visitor.page.get_by_label(f"Watch {MARKUP}/temperature").uncheck()
    visitor.press("Apply")
    visitor.sees("Check each one's room")  # a bedroom and a kitchen make it a home
    visitor.press("Continue")
    visitor.sees("Do you have their history?")
    assert owner.table["site"] == {"name": "Home", "timezone": "Europe/Berlin"}
    assert owner.table["sensors"]["pir 2/occupancy"]["place"] == "kitchen"
    owner.folder.config.write_text(BY_HAND + owner.folder.config.read_text())


def add_an_export(visitor, owner, path):
    visitor.page.get_by_label("Add files").set_input_files(path)
    visitor.sees("The files have a history for 1 of 5 sensors")
    visitor.type("study/temperature in the files", "sensor.th_0x5a")
    visitor.press("Continue")
    visitor.sees("Learn what is normal")
    assert owner.table["sensors"]["study/temperature"]["history_name"] == "sensor.th_0x5a"
    assert "sensor.th_0x5a" not in owner.table["sensors"]


def train(visitor, owner):
    visitor.press("Train")
    wait_for(lambda: owner.get("job")["kind"] == "training", "training to start")
    visitor.page.reload()  # it goes on, and the page finds it again
    visitor.sees("It learned from 9.8 h of 2 sensors")
    assert Bundle.read(owner.folder.first_bundle).manifest.trained_on
    visitor.sees("It needs 100 steps")
    visitor.press("Continue")


def notify(visitor, webhook):
    visitor.sees("How should alerts reach you?")
    visitor.type("Notification URL", webhook.url)
    visitor.press("Send a test and add")
    visitor.sees("JSON (URL 1)")
    assert webhook.titles == ["A test from Kithwatch"]
    visitor.press("Continue")


def start_the_gateway(visitor, owner):
    visitor.sees("Protect your site")
    visitor.type("Passphrase", PASSPHRASE)
    visitor.type("The same again", PASSPHRASE)
    visitor.press("Make the keys")
    visitor.sees("Where should the gateway run?")
    visitor.page.get_by_label("On a Raspberry Pi").check()
    visitor.sees("The broker, as the gateway reaches it")
    visitor.page.get_by_label("On this machine").check()
    visitor.press("Start the gateway")
    visitor.sees("is online, and watches 5 sensors")
    with visitor.page.expect_download() as download:
        visitor.page.get_by_role("link", name="Download the backup").click()
    assert any("root-" in name for name in zipfile.ZipFile(download.value.path()).namelist())
    visitor.press("I have it: remove the root key here")
    expect(visitor.page.get_by_text("Back up your keys")).to_be_hidden()
    assert not list(owner.folder.keys.glob("root-*"))
    visitor.press("Finish")
    visitor.sees("No alert is open.")


def set_a_limit_and_a_rule(visitor, owner):
    page = visitor.page
    page.get_by_role("link", name="Settings").click()
    visitor.sees("Sensitivity")
    expect(page.get_by_role("button", name="Review")).to_be_hidden()
    page.get_by_label("False alarms that you would put up with").select_option("3")
    visitor.press("Add a rule")
    visitor.type("Name", MARKUP)
    visitor.type("Sensor", "studio/temperature")
    visitor.press("Keep")
    visitor.sees("which the site does not have")
    visitor.type("Sensor", "study/temperature")
    visitor.type("Above", "30")
    visitor.press("Keep")
    visitor.sees("study/temperature is above 30")
    page.get_by_role("link", name="Limits").click()
    visitor.type("Alert above: freezer/temperature", "-12")
    visitor.sees("3 unsaved changes")

    before = owner.folder.config.read_text()
    visitor.press("Review")
    visitor.sees("It would have raised")
    expect(page.locator(".replayed .line", has_text="freezer/temperature").filter(has_text="-12")).to_contain_text(
        "new"
    )
    assert owner.folder.config.read_text() == before
    visitor.press("Save and deploy")
    visitor.sees("Saved and deployed.")
    assert owner.table["alerts"] == {
        "false_alarms_per_week": 3,
        "rules": [LEAK_RULE, {"name": MARKUP, "sensor": "study/temperature", "above": 30}],
    }
    assert owner.get("settings")["undeployed"] == []
    page.get_by_role("link", name="Notifications").click()
    visitor.sees("Where alerts go")
    page.get_by_role("link", name="Site", exact=True).click()
    visitor.sees("None is waiting.")
